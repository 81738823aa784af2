"""Times the compiler as whole processes: `python benchmarks/compiler.py`.

Commands take turns, so that a busy machine slows them alike, and each figure is the best of its runs.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import yaml

WFC = str(Path(sys.executable).with_name("wfc"))
RUNS = 15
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


def measure(command: list[str], folder: Path, status: int = 0) -> tuple[float, float]:
    """Seconds, and the peak memory in MB."""
    environment = {"PATH": os.defpath, "HOME": str(folder)}
    start = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, code, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(code)
    assert process.returncode == status, command
    return time.perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def compare(folder: Path, runs: int, commands: dict[str, list[str]]) -> None:
    rounds = [[measure(command, folder)[0] for command in commands.values()] for _ in range(runs)]
    best = [min(times) for times in zip(*rounds, strict=True)]
    for name, seconds in zip(commands, best, strict=True):
        print(f"{name:40}{seconds * 1000:7.0f} ms{seconds / best[0]:7.2f}x")
    print()


def main(folder: Path) -> None:
    for kind in ("json", "yaml"):
        (folder / kind).mkdir()
        for n in range(MANY):
            recipe = fifty_steps(f"r{n}")
            text = json.dumps(recipe, indent=2) if kind == "json" else yaml.safe_dump(recipe)
            (folder / kind / f"r{n}.workflow.{kind}").write_text(text)
    validations = {
        f"validate, 50 steps, {kind}": [WFC, "validate", f"{kind}/r0.workflow.{kind}"] for kind in ("json", "yaml")
    }
    compare(
        folder, RUNS, {"import lark, yaml, typer": [sys.executable, "-c", "import lark, yaml, typer"]} | validations
    )
    for kind in ("json", "yaml"):
        measure([WFC, "compile", kind, "-o", kind], folder)
        check = [WFC, "compile", "--check", "-o", kind]
        one, many = [*check, f"{kind}/r0.workflow.{kind}"], [*check, kind]
        compare(folder, 3, {f"compile --check, 1 {kind}": one, f"compile --check, {MANY} {kind}": many})
    for name, text in past_the_limits().items():
        (folder / name).write_text(text)
        seconds, megabytes = min(measure([WFC, "validate", name], folder, status=1) for _ in range(3))
        print(f"{'refuse ' + name:40}{seconds * 1000:7.0f} ms{megabytes:6.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
