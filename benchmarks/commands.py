"""Times the commands that use the database, as whole processes: from cold, and with a great deal stored."""

import asyncio
import json
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

import wfc
from benchmarks.measure import WFC, Figures, compare, medians, print_table, process, ratio_row
from benchmarks.steps import trial

ROUNDS = 9
STORED_RUNS = 10_000
# Only a program that has a run's function agents may drive it.
RESUME = """
import sys, wfc
with wfc.Client("copy.db", agents={"function": str}) as client:
    assert client.resume(sys.argv[1], complete_loop=True, new_env=True).status == "completed"
"""
LONG_RUN_ROUNDS = 1000  # Of 20 steps.


def step(name: str, agent: str = "quick") -> dict[str, object]:
    return {"type": "step", "id": name, "agent": agent, "prompt": "go"}


def looping(rounds: int) -> dict[str, object]:
    """A loop, and then one step for a later `resume` to take."""
    body = [step(f"s{number}", "function") for number in range(20 if rounds > 1 else 1)]
    loop = {"type": "repeat", "id": "loop", "steps": body, "maxIterations": rounds, "onMaxIterations": "pause"}
    return {"name": "stored", "steps": [loop, step("last")]}


async def fill(folder: Path, name: str, runs: int, rounds: int) -> str:
    """Make a database, and return the id of its last run."""

    async def agent(turn: wfc.Turn) -> str:
        return "x" * 1024

    workflow = wfc.compile(looping(rounds), workspace=folder)
    async with wfc.AsyncClient(folder / name, agents={"function": agent}) as client:
        for left in range(runs, 0, -200):
            made = await asyncio.gather(*(client.run(workflow, trust=True) for _ in range(min(left, 200))))
    return made[-1].id


def recover(folder: Path, name: str, run: str) -> Figures:
    for old in folder.glob("copy.db*"):
        shutil.rmtree(old) if old.is_dir() else old.unlink()
    shutil.copy(folder / name, folder / "copy.db")
    process(["sync", "copy.db"], folder)
    return process([sys.executable, "-c", RESUME, run], folder)[0]


def cold_rows(folder: Path) -> Iterator[list[str]]:
    (folder / "small.workflow.json").write_text(json.dumps({"name": "small", "steps": [step("a"), step("b")]}))
    process([WFC, "compile", "small.workflow.json"], folder)

    def run(database: str) -> Figures:
        return process([WFC, "run", "generated/small.plan.json", "--db", database], folder)[0]

    rivals = {
        "a new database": lambda: run(f"{time.time_ns()}.db"),
        "an existing database": lambda: run("existing.db"),
        "LangGraph": lambda: {"wall": trial("two steps", "langgraph")["process"]},
    }
    *ours, theirs = (figures["wall"] for figures in medians(rivals, ROUNDS).values())
    for where, wall in zip(rivals, ours, strict=False):
        yield ratio_row(f"`run` of a two-step plan, {where}", wall, "LangGraph", theirs)


def stored_rows(folder: Path) -> Iterator[list[str]]:
    one = asyncio.run(fill(folder, "one.db", 1, 1))
    for title, runs, rounds in [(f"{STORED_RUNS:,} runs", STORED_RUNS, 1), ("20,000 steps", 1, LONG_RUN_ROUNDS)]:
        name = f"{title}.db"
        run = asyncio.run(fill(folder, name, runs, rounds))
        for words in (["list"], ["list", "--json"], ["status", run], ["logs", run]):
            small = [WFC, *(one if word == run else word for word in words), "--db", "one.db"]
            shown = " ".join(word for word in words if word != run)
            yield compare(folder, f"`{shown}`, {title}", [WFC, *words, "--db", name], "one step", small, ROUNDS)
        rivals = {"big": lambda n=name, r=run: recover(folder, n, r), "small": lambda: recover(folder, "one.db", one)}
        timed = medians(rivals, ROUNDS)
        yield ratio_row(f"Resuming from Python, {title}", timed["big"]["wall"], "one step", timed["small"]["wall"])


async def control_rows(folder: Path) -> list[list[str]]:
    """Another process drives a run whose one step sleeps."""
    (folder / "idle.workflow.json").write_text(json.dumps({"name": "idle", "steps": [step("a", "asleep")]}))
    run = process([WFC, "run", "idle.workflow.json", "--detach", "--db", "idle.db"], folder)[1].strip()
    await asyncio.sleep(3)
    (driver,) = (each for each in psutil.process_iter(["cmdline"]) if (each.info["cmdline"] or [""])[-1] == run)
    driver.cpu_percent()
    await asyncio.sleep(10)
    idle, waits = driver.cpu_percent(), []
    async with wfc.AsyncClient(folder / "idle.db") as client:
        for number in range(50):
            await asyncio.sleep(number % 10 / 100)
            start = time.perf_counter()
            await client.pause(run, wait=False)
            waits.append(1000 * (time.perf_counter() - start))
        await client.cancel(run)
    delay = f"median {statistics.median(waits):.0f} ms, slowest {max(waits):.0f} ms"
    return [["From sending a control to its acceptance, 50 times", delay], ["An idle driver's CPU", f"{idle:.1f}%"]]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "wfc.toml").write_text('[agents.quick]\ncommand = ["true"]\n[agents.asleep]\ncommand = "sleep 60"')
        header = ["Command", "Time", "Beside", "Its time", "Ratio"]
        print_table("Commands on runs", header, (row for rows in (cold_rows, stored_rows) for row in rows(folder)))
        print_table("A live run", ["Measure", "Value"], asyncio.run(control_rows(folder)))


if __name__ == "__main__":
    main()
