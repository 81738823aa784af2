"""Steps per second for one, two and three workers, beside DBOS on the same Postgres: `python -m benchmarks.postgres`.

Runs are queued first. The clock goes from the first step of any worker until the database shows every run as done.
A step returns 1 KB and does nothing else, and the server syncs every commit. A second table has what
parked runs cost, and how long a takeover takes.
"""

import contextlib
import functools
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil
import psycopg

from benchmarks.measure import ROOT, Figures, medians, peer_bin, print_table
from tests.support.postgres import Server, query
from tests.support.recipes import step, watch
from tests.support.scratch import Scratch, until
from tests.worker.team import HEARTBEAT_TIMEOUT, IDLE, Team

ROUNDS = 3
SHAPES = ((96, 50), (480, 5))  # Runs, and steps in each.
PARKED = 5000
UNFINISHED = {
    "wfc": "SELECT EXISTS (SELECT FROM wfc_runs WHERE status != 'completed')",
    "dbos": "SELECT EXISTS (SELECT FROM dbos.workflow_status WHERE status != 'SUCCESS')",
}


def trial(server: Server, engine: str, workers: int, runs: int, steps: int) -> Figures:
    url = server.new_database()
    python = sys.executable if engine == "wfc" else peer_bin(engine) / "python"
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        command = [python, "-m", f"benchmarks.drivers.{engine}_worker", url]
        place = {"cwd": folder, "env": {"PATH": os.defpath, "HOME": folder, "PYTHONPATH": str(ROOT)}}
        subprocess.run([*command, str(runs), str(steps)], check=True, **place)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        team = [stack.enter_context(subprocess.Popen(command, **pipes, **place)) for _ in range(workers)]
        for worker in team:
            stack.callback(worker.kill)
            worker.stdout.readline()
        for worker in team:
            print("go", file=worker.stdin, flush=True)
        with psycopg.connect(url, autocommit=True) as connection:
            while connection.execute(UNFINISHED[engine]).fetchone()[0]:
                assert all(worker.poll() is None for worker in team), "a worker died"
                time.sleep(0.02)
        end = time.time()
        reports = [worker.communicate()[0].split() for worker in team]
    assert sum(int(taken) for taken, _ in reports) == runs * steps, (engine, reports)
    return {"rate": runs * steps / (end - min(float(first) for _, first in reports))}


def row(server: Server, workers: int, runs: int, steps: int) -> list[object]:
    rivals = {engine: functools.partial(trial, server, engine, workers, runs, steps) for engine in UNFINISHED}
    ours, theirs = (figures["rate"] for figures in medians(rivals, ROUNDS).values())
    return [f"{runs} runs of {steps} steps", workers, f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.1f}"]


def sizing(team: Team) -> Iterator[tuple[str, str]]:
    team.hire(count=3)
    team.launch(watch("w", IDLE, {"pollIntervalSec": 3600}), count=PARKED)
    scheduled = "SELECT count(*) FROM procrastinate_jobs WHERE scheduled_at > now()"
    until(lambda: time.sleep(1) or query(team.url, scheduled) == [(PARKED,)], 900)
    worker = psutil.Process(team.workers[0].pid)
    yield "An idle worker's CPU", f"{worker.cpu_percent(interval=5):.1f}% of a core"
    yield "A worker's memory, without its agents", f"{worker.memory_info().rss / 2**20:.0f} MB"
    [(connections,)] = query(team.url, "SELECT count(*) FROM pg_stat_activity WHERE application_name ~ 'wfc worker'")
    yield "A worker's connections", f"{connections / 3:.0f}"
    for flags in ([], ["--json"]):
        start = time.monotonic()
        assert team.box.wfc("list", *flags).returncode == 0
        yield f"`{' '.join(['wfc list', *flags])}`, whole process", f"{time.monotonic() - start:.2f} s"
    team.launch(step("held", agent="held"))
    for attempt, (blow, word) in enumerate([(signal.SIGKILL, "killed"), (signal.SIGSTOP, "frozen")], 1):
        team.turn_at("held", attempt)[1].send_signal(blow)
        start = time.monotonic()
        team.turn_at("held", attempt + 1)
        yield f"Takeover from a {word} worker, at a {HEARTBEAT_TIMEOUT} s timeout", f"{time.monotonic() - start:.1f} s"


def main() -> None:
    subprocess.run([Path(ROOT, ".ci/install-postgres")], check=True)
    with contextlib.closing(Server(fsync=True)) as server:
        rows = (row(server, workers, *shape) for shape in SHAPES for workers in (1, 2, 3))
        print_table("Steps per second on Postgres", ["Load", "Workers", "wfc", "DBOS", "Ratio"], rows)
        with tempfile.TemporaryDirectory() as folder, contextlib.closing(Team(Scratch(Path(folder)), server)) as team:
            print_table(f"Three workers and {PARKED:,} parked runs", ["Measure", "Value"], sizing(team))


if __name__ == "__main__":
    main()
