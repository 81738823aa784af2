"""What the drivers share. It runs in each peer's own environment, so it uses the standard library alone."""

import gc
import json
import os
import resource
import sqlite3
import sys
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple


class Shape(NamedTuple):
    """So many runs at once, each going round a body of `width` steps, in order or side by side."""

    width: int
    rounds: int = 1
    side_by_side: bool = False
    runs: int = 1
    items_at_once: int = 0  # If any, the rounds are the items of a forEach. Only wfc has that.


SHAPES = {
    "two steps": Shape(2),
    "50 in sequence": Shape(50),
    "1,000-step loop": Shape(2, rounds=500),
    "16-way fan": Shape(16, rounds=10, side_by_side=True),
    "200 runs at once": Shape(10, runs=200),
    "1,000 iterations": Shape(1, rounds=1000),
    "1,000 items": Shape(1, rounds=1000, items_at_once=1),
    "1,000 items at once": Shape(1, rounds=1000, items_at_once=1000),
    "20,000-step loop": Shape(50, rounds=400),
}
OUTPUT_BYTES = 1024


class Trial:
    def __init__(self) -> None:
        self.shape, self.folder = SHAPES[sys.argv[1]], Path(sys.argv[2])
        self.database = self.folder / "trial.db"
        self.steps = self.shape.width * self.shape.rounds * self.shape.runs
        self.names = [f"step{number}" for number in range(self.shape.width)]
        self._moments: list[float] = []
        self._memory: list[int] = []
        if "wal" in sys.argv[3:]:
            self._ask("PRAGMA journal_mode = WAL")

    def work(self) -> str:
        """A step: it does nothing, and returns a kilobyte that does not compress."""
        self._moments.append(time.perf_counter())
        if len(self._moments) % 1000 == 0:
            self._memory.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
        return os.urandom(OUTPUT_BYTES // 2).hex()

    def measure(self, run_all: Callable[[], object], synchronous: int) -> None:
        """`synchronous` is that setting as read from the engine's own connection."""
        assert synchronous == 2, "every engine must sync each commit in full"
        gc.collect()  # Start-up leaves a full collection owing, of up to 45 ms, which would fall on steps by chance.
        size, wall, cpu = self._size(), time.perf_counter(), time.process_time()
        run_all()
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        assert len(self._moments) == self.steps, f"{len(self._moments)} steps ran, not {self.steps}"
        figures = {
            "wall": 1000 * wall / self.steps,
            "cpu": 1000 * cpu / self.steps,
            "bytes": (self._size() - size) / self.steps - OUTPUT_BYTES,
        }
        if self.steps >= 10_000:
            first, last = self._moments[999] - self._moments[0], self._moments[-1] - self._moments[-1000]
            figures |= {"slowdown": last / first, "growth": self._memory[-1] / self._memory[0]}
        print(json.dumps(figures))

    def _size(self) -> int:
        return int(self._ask("PRAGMA page_count")) * int(self._ask("PRAGMA page_size"))

    def _ask(self, pragma: str) -> str:
        with closing(sqlite3.connect(self.database, timeout=60)) as connection:
            return str(connection.execute(pragma).fetchone()[0])
