"""What the workers of `benchmarks.postgres` share. With the arguments RUNS and STEPS, one only fills the queue."""

import math
import sys
import time

CONCURRENCY = 16
URL, LOAD = sys.argv[1], [int(number) for number in sys.argv[2:]]

_starts: list[float] = []


def work() -> str:
    _starts.append(time.time())
    return "x" * 1024


def await_start() -> None:
    print("ready", flush=True)
    sys.stdin.readline()


def await_end() -> None:
    """Then says how many steps this worker took, and when it took the first."""
    sys.stdin.read()
    print(len(_starts), min(_starts, default=math.inf), flush=True)
