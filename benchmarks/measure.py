"""Runs programs and measures them. Rivals take turns, so that a machine whose speed drifts slows them alike."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

ROOT = Path(__file__).parent.parent
WFC = str(Path(sys.executable).with_name("wfc"))
PEERS = {
    "langgraph": ["langgraph==1.3.6", "langgraph-checkpoint-sqlite==3.2.0"],
    "dbos": ["dbos==3.9.0"],
    "burr": ["apache-burr==0.43.0", "pydantic"],
    "check-jsonschema": ["check-jsonschema==0.40.0"],
}
QUIET = {"BURR_TELEMETRY_ENABLED": "false", "LANGSMITH_TRACING": "false"}

Figures = dict[str, float]


def peer_bin(name: str) -> Path:
    """The programs of a peer's own environment, which is made on first use."""
    home = ROOT / ".tools" / "peers" / name
    if not (done := home / " ".join(PEERS[name])).exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", *PEERS[name]], check=True)
        done.touch()
    return home / "bin"


def process(argv: Sequence[object], cwd: Path, codes: Sequence[int] = (0,), **env: str) -> tuple[Figures, str]:
    """Its wall and CPU time in ms and its peak memory in MB, and what it printed. Its home is `cwd`."""
    environment = {"PATH": os.defpath, "HOME": str(cwd), "PYTHONPATH": str(ROOT), "WFC_TRUST": "1", **QUIET, **env}
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        start = time.perf_counter()
        child = subprocess.Popen(list(map(str, argv)), cwd=cwd, env=environment, stdout=stdout, stderr=stderr)
        _, status, usage = os.wait4(child.pid, 0)
        wall, child.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        stderr.seek(0)
        assert child.returncode in codes, f"{argv} exited with {child.returncode}: {stderr.read()[-2000:]}"
        memory = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return {"wall": 1000 * wall, "cpu": 1000 * (usage.ru_utime + usage.ru_stime), "memory": memory}, stdout.read()


def medians(rivals: Mapping[str, Callable[[], Figures]], rounds: int) -> dict[str, Figures]:
    samples: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in rivals}
    for _ in range(rounds):
        for name, measure in rivals.items():
            for key, value in measure().items():
                samples[name][key].append(value)
    return {name: {key: statistics.median(each) for key, each in taken.items()} for name, taken in samples.items()}


def compare(
    cwd: Path, title: str, command: Sequence[object], beside: str, rival: Sequence[object], rounds: int = 15
) -> list[str]:
    """A table's row for two whole processes."""
    timed = medians({"ours": lambda: process(command, cwd)[0], "theirs": lambda: process(rival, cwd)[0]}, rounds)
    return ratio_row(title, timed["ours"]["wall"], beside, timed["theirs"]["wall"])


def ratio_row(title: str, ours: float, beside: str, theirs: float) -> list[str]:
    return [title, f"{ours:,.0f} ms", beside, f"{theirs:,.0f} ms", f"**{ours / theirs:.2f}x**"]


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print_row(row)


def print_row(row: Sequence[object]) -> None:
    print(f"| {' | '.join(map(str, row))} |", flush=True)
