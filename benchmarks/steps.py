"""What a durable step costs, beside the peers."""

import functools
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import PEERS, Figures, medians, peer_bin, print_table, process

ROUNDS = 7
WORK = ("50 in sequence", "1,000-step loop", "16-way fan", "200 runs at once")
AS_SHIPPED = {"LangGraph": ["langgraph"], "DBOS": ["dbos"], "Burr": ["burr"]}
TUNED = {"DBOS on WAL": ["dbos", "wal"], "Burr on WAL": ["burr", "wal"]}
ENGINES = {"wfc": ["wfc"], **AS_SHIPPED, **TUNED, "One raw commit a step": ["floor", "wal"]}
LOOP = "1,000-step loop"
ONE_STEP_BODIES = ("1,000 iterations", "1,000 items", "1,000 items at once")


def trial(work: str, driver: str, *variant: str) -> Figures:
    python = peer_bin(driver) / "python" if driver in PEERS else sys.executable
    with tempfile.TemporaryDirectory() as folder:
        whole, printed = process([python, "-m", f"benchmarks.drivers.{driver}", work, folder, *variant], Path(folder))
    return json.loads(printed.splitlines()[-1]) | {"memory": whole["memory"], "process": whole["wall"]}


def print_ratios(title: str, trials: dict[str, tuple[str, str]]) -> None:
    taken = medians({name: functools.partial(trial, *how) for name, how in trials.items()}, ROUNDS)
    first = next(iter(taken.values()))["wall"]
    rows = [[name, "{wall:.3f} ({cpu:.3f})".format(**it), f"{it['wall'] / first:.2f}x"] for name, it in taken.items()]
    print_table(title, ["", "Wall ms a step (CPU)", "Of the first"], rows)


def main() -> None:
    taken = {
        work: medians({name: functools.partial(trial, work, *how) for name, how in ENGINES.items()}, ROUNDS)
        for work in WORK
    }

    def cells(name: str) -> list[str]:
        return ["{wall:.3f} ({cpu:.3f}, {memory:.0f} MB)".format(**taken[work][name]) for work in WORK]

    def ratios(rivals: dict[str, list[str]]) -> list[str]:
        return [f"**{each['wfc']['wall'] / min(each[n]['wall'] for n in rivals):.2f}x**" for each in taken.values()]

    rows = [[name, *cells(name), f"{taken[LOOP][name]['bytes']:,.0f}"] for name in ENGINES]
    rows += [["wfc / best as shipped", *ratios(AS_SHIPPED), ""], ["wfc / best tuned", *ratios(AS_SHIPPED | TUNED), ""]]
    print_table("Wall ms a step (CPU ms a step, peak memory)", ["", *WORK, "Extra bytes a step"], rows)

    print_ratios("The loop through `wfc run`", {"LangGraph": (LOOP, "langgraph"), "wfc run": (LOOP, "wfc_run")})
    print_ratios("A forEach beside a repeat", {work: (work, "wfc") for work in ONE_STEP_BODIES})

    (long,) = medians({"wfc": functools.partial(trial, "20,000-step loop", "wfc")}, ROUNDS).values()
    row = f"{long['slowdown']:.2f}x", f"{long['growth']:.2f}x", f"{long['bytes']:,.0f}"
    print_table("A run of 20,000 steps", ["Last thousand / first", "Peak memory, last / first", "Extra bytes"], [row])


if __name__ == "__main__":
    main()
