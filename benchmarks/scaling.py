"""Times unusual work at one size and at ten times that, to find anything that grows faster than its job."""

import asyncio
import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import wfc
from benchmarks.measure import WFC, print_table, process

Node = dict[str, Any]


def step(name: str, prompt: str = "go", agent: str = "echo") -> Node:
    return {"type": "step", "id": name, "agent": agent, "prompt": prompt}


def loop(name: str, times: int, *body: Node) -> Node:
    return {"type": "repeat", "id": name, "steps": body, "maxIterations": times, "onMaxIterations": "continue"}


def fan(name: str, *branches: Node) -> Node:
    return {"type": "parallel", "id": name, "joinPolicy": "all", "branches": branches}


def run(folder: Path, *nodes: Node, inputs: dict[str, str] | None = None) -> float:
    async def echo(turn: wfc.Turn) -> str:
        return turn.text

    recipe = {"name": "scale", "steps": nodes, "inputs": dict.fromkeys(inputs or {}, "text")}
    workflow = wfc.compile(recipe, workspace=folder)
    with wfc.Client(folder / "runs.db", agents={"echo": echo}) as client:
        start = time.perf_counter()
        assert client.run(workflow, inputs, trust=True).status == "completed"
        return time.perf_counter() - start


def nesting(folder: Path, size: int) -> float:
    node = step("leaf")
    for depth in range(6):
        node = fan(f"n{depth}", node) if depth % 2 else loop(f"n{depth}", 1, node)
    return run(folder, loop("outer", size, node))


def branches(folder: Path, size: int) -> float:
    return run(folder, loop("loop", 40, fan("fan", *(step(f"s{number}") for number in range(size)))))


def megabytes(folder: Path, size: int) -> float:
    steps = step("a", "{{text}}"), step("b", "{{a.output}}"), step("c", "{{b.output}}")
    return run(folder, *steps, inputs={"text": "0123456é\n" * (size * 100_000)})


def chatter(folder: Path, size: int) -> float:
    program = f"import sys\nfor n in range({size}): print('line', n, 'x' * 80, file=sys.stderr, flush=True)"
    (folder / "wfc.toml").write_text(f"[agents.chatty]\ncommand = {json.dumps([sys.executable, '-c', program])}")
    return run(folder, step("a", agent="chatty"))


def watches(folder: Path, size: int) -> float:
    """CPU time for each watch's first poll, and for 5 s in which all are idle."""
    config = {"command": """echo '{"outcome": "idle", "cursor": 1}'""", "pollIntervalSec": 600}
    nodes = [{"type": "watch", "id": f"w{number}", "handler": "command", "config": config} for number in range(size)]
    workflow = wfc.compile({"name": "idle", "steps": [fan("fan", *nodes)]}, workspace=folder)

    async def watch() -> float:
        async with wfc.AsyncClient(folder / "runs.db") as client:
            start, started = time.process_time(), await client.start(workflow)
            await asyncio.sleep(5 + size / 200)
            assert (await client.view(started)).status == "running"
            return time.process_time() - start

    return asyncio.run(watch())


def scenarios(folder: Path, size: int) -> float:
    recipe = {"name": "r", "steps": [loop("loop", 3, step("a"), step("b"))]}
    (folder / "r.workflow.json").write_text(json.dumps(recipe))
    for number in range(size):
        (folder / f"{number}.scenario.yaml").write_text("recipe: r.workflow.json\nexpect: {status: completed}")
    return process([WFC, "test", "."], folder)[0]["wall"] / 1000


def explore(folder: Path, size: int) -> float:
    until = {"stopCondition": {"containsText": "OK"}, "onMaxIterations": "pause"}
    wide = fan("fan", *(loop(f"l{n}", 1000, step(f"b{n}")) | until for n in range(size * 16 // 50)))
    nodes = [wide, *(step(f"s{number}") for number in range(size - len(wide["branches"])))]
    (folder / "r.workflow.json").write_text(json.dumps({"name": "r", "steps": nodes}))
    return process([WFC, "explore", "r.workflow.json"], folder)[0]["wall"] / 1000


JOBS: dict[str, tuple[Callable[[Path, int], float], int]] = {
    "Iterations of a step at depth 8": (nesting, 100),
    "Branches, 40 times over": (branches, 5),
    "Megabytes through three steps": (megabytes, 1),
    "Lines of transcript": (chatter, 20_000),
    "Idle watches (CPU time)": (watches, 100),
    "Scenarios in `wfc test`": (scenarios, 100),
    "Steps in `wfc explore`": (explore, 5),
}


def seconds(job: Callable[[Path, int], float], size: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return job(Path(folder), size)


def row(title: str) -> list[str]:
    job, size = JOBS[title]
    small, large = (min(seconds(job, each) for _ in range(2)) for each in (size, 10 * size))
    return [title, f"{size:,}", f"{1000 * small:,.0f} ms", f"{1000 * large:,.0f} ms", f"{large / small:.1f}x"]


def main() -> None:
    print_table("Ten times the work", ["Size in", "Size", "Time", "At ten times", "Growth"], map(row, JOBS))


if __name__ == "__main__":
    main()
