"""Times the compiler's commands, as whole processes."""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import yaml

from benchmarks.measure import WFC, compare, peer_bin, print_table, process

MANY = 200


def fifty_steps(name: str) -> dict[str, object]:
    """Ten times: a plan, a loop of two steps with a stop condition, and two parallel checks."""

    def step(id: str, prompt: str) -> dict[str, object]:
        return {"type": "step", "id": id, "agent": "wf-coder", "prompt": prompt}

    def stage(n: int) -> Iterator[dict[str, object]]:
        yield step(f"plan{n}", "Plan part of this: {{task}}")
        body = [step(f"code{n}", f"Carry out {{{{plan{n}.output}}}}"), step(f"test{n}", "Say GREEN if the tests pass.")]
        cap = {"maxIterations": 5, "onMaxIterations": "pause", "stopWhen": f"{{{{test{n}.output}}}} contains GREEN"}
        yield {"type": "repeat", "id": f"loop{n}", "steps": body, **cap}
        checks = [step(f"{kind}{n}", f"Check the {kind} of the change.") for kind in ("style", "safety")]
        yield {"type": "parallel", "id": f"checks{n}", "joinPolicy": "all", "branches": checks}

    return {"name": name, "inputs": {"task": "prompt"}, "steps": [node for n in range(10) for node in stage(n)]}


def past_the_limits() -> dict[str, str]:
    node = '{"type": "sequence", "id": "s", "steps": []}'
    texts = {
        "6 MB": f'{{"name": "{"x" * 6_000_000}"}}',
        "100,000 nodes": f'{{"name": "r", "steps": [{", ".join([node] * 100_000)}]}}',
        "4 million levels": "[" * 4_000_000,
        "2 million values": f"[{'1,' * 2_000_000}1]",
    }
    bomb = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
    return {f"{name}.{kind}": text for name, text in texts.items() for kind in ("json", "yaml")} | {
        "aliases.yaml": bomb
    }


def rows(folder: Path) -> Iterator[list[str]]:
    python = [sys.executable, "-c"]
    (folder / "schema.json").write_text(process([WFC, "schema"], folder)[1])
    for kind in ("json", "yaml"):
        (folder / kind).mkdir()
        for number in range(MANY):
            recipe = fifty_steps(f"r{number}")
            text = json.dumps(recipe, indent=2) if kind == "json" else yaml.safe_dump(recipe)
            (folder / kind / f"r{number}.workflow.{kind}").write_text(text)
        one, check = f"{kind}/r0.workflow.{kind}", [WFC, "compile", "--check", "-o", kind]
        process([WFC, "compile", kind, "-o", kind], folder)
        title, validate = f"`validate`, 50 steps, {kind.upper()}", [WFC, "validate", one]
        yield compare(folder, title, validate, "`import lark, yaml, typer`", [*python, "import lark, yaml, typer"])
        rival = [peer_bin("check-jsonschema") / "check-jsonschema", "--schemafile", "schema.json", one]
        yield compare(folder, title, validate, "check-jsonschema", rival)
        title = f"`compile --check`, {MANY} such recipes"
        yield compare(folder, title, [*check, kind], "one recipe", [*check, one], rounds=5)
    typer = "`import typer`", [*python, "import typer"]
    yield compare(folder, "`--help`", [WFC, "--help"], *typer)
    for what, words in (("a command", "wfc r"), ("a flag of `run`", "wfc run --")):
        completing = [
            "env",
            "_WFC_COMPLETE=complete_bash",
            f"COMP_WORDS={words}",
            f"COMP_CWORD={words.count(' ')}",
            WFC,
        ]
        yield compare(folder, f"Completing {what}", completing, *typer)


def refusals(folder: Path) -> Iterator[list[str]]:
    for name, text in past_the_limits().items():
        (folder / name).write_text(text)
        figures, _ = process([WFC, "validate", name], folder, codes=[1])
        yield [name, f"{figures['wall']:.0f} ms", f"{figures['memory']:.0f} MB"]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        print_table("The compiler's commands", ["Command", "Time", "Beside", "Its time", "Ratio"], rows(Path(scratch)))
        print_table("Refusing a file past a limit", ["File", "Time", "Peak memory"], refusals(Path(scratch)))


if __name__ == "__main__":
    main()
