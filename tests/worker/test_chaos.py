"""Many runs on three workers, while workers and the database are struck at random."""

import asyncio
import itertools
import random
import signal
import time
from collections import defaultdict

import pytest

from tests.support.postgres import query
from tests.support.recipes import parallel, repeat, step, watch
from tests.support.scratch import until
from tests.worker.team import HEARTBEAT_TIMEOUT, IDLE
from wfc_runtime.core.events import Cancel

pytestmark = pytest.mark.slow

STEPS = (
    step("first", agent="slow"),
    parallel(
        "fan",
        "all",
        step("left", agent="slow"),
        repeat("loop", step("right", agent="slow"), times=1, at_cap="continue"),
    ),
    step("last", agent="slow"),
)
NAMES = {"first", "left", "right", "last"}
BLOWS = ("kill", "freeze", "drain", "crash the database", "restart the database")


class Witness:
    """Notes each step's output as soon as it is seen committed, and how many turns had started by then."""

    def __init__(self, team):
        self.team, self.seen, self.ended = team, {}, set()

    def look(self):
        outputs = {}
        for listing in self.team.runs.listing():
            if listing.id not in self.ended and listing.lines > 3:
                nodes = self.team.runs.view(listing.id).nodes
                outputs |= {(listing.id, n.id): n.output for n in nodes if n.id in NAMES and n.status == "completed"}
            if listing.status != "running":
                self.ended.add(listing.id)
        turns = len(self.team.turns())
        for key, output in outputs.items():
            assert self.seen.setdefault(key, (output, turns))[0] == output

    def look_for(self, seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self.look()
            time.sleep(0.2)


def strike(team, witness, blow, dice):
    victim = dice.choice([worker for worker in team.workers if worker.poll() is None])
    if blow == "freeze":
        victim.send_signal(signal.SIGSTOP)
        witness.look_for(HEARTBEAT_TIMEOUT + dice.uniform(-0.5, 2))
        victim.send_signal(signal.SIGCONT)
    elif blow in ("kill", "drain"):
        victim.send_signal(signal.SIGKILL if blow == "kill" else signal.SIGTERM)
        assert victim.wait(60) == (-signal.SIGKILL if blow == "kill" else 0)
        team.hire("--concurrency", 3)
    else:
        team.server.stop("immediate" if blow.startswith("crash") else "fast")
        team.server.start()


@pytest.mark.parametrize("count", [20, pytest.param(500, marks=pytest.mark.sweep)])
def test_no_run_is_lost_and_no_committed_step_runs_again(team, count):
    dice, witness, struck = random.Random(count), Witness(team), []
    team.hire("--concurrency", 3, count=3)
    runs = []
    # In batches, so that every blow lands on work in flight.
    for blow in itertools.islice(itertools.cycle(BLOWS), max(5, count // 20)):
        runs += team.launch(*STEPS, count=min(20, count // 5))
        witness.look_for(dice.uniform(0.1, 0.6))
        strike(team, witness, blow, dice)
        struck.append(blow)
    until(lambda: witness.look_for(0.2) or len(witness.ended) == count, 300)

    assert {listing.id: listing.status for listing in team.runs.listing()} == dict.fromkeys(runs, "completed")
    attempts = defaultdict(list)
    for number, (run, node, pid, _) in enumerate(team.turns()):
        attempts[run, node].append((number, str(pid)))
    assert set(attempts) == set(witness.seen) == set(itertools.product(runs, NAMES))
    for key, (output, turns_by_then) in witness.seen.items():
        assert output in [pid for _, pid in attempts[key]]
        assert attempts[key][-1][0] < turns_by_then, f"{key} ran again"
    for run in runs:
        completions = [line.node for line in team.runs.log(run) if line.text == "completed" and line.node in NAMES]
        assert sorted(completions) == sorted(NAMES)
    until(lambda: team.jobs() == {})
    assert sum(worker.poll() is None for worker in team.workers) == 3
    print(f"\n{count} runs, {len(struck)} blows, {len(team.turns()) - len(attempts)} turns cut short and taken again")


@pytest.mark.sweep
def test_thousands_of_parked_runs_hold_no_slot_lock_or_connection(team, scratch):
    count = 5000
    team.hire(count=3)
    runs = team.launch(watch("w", f"echo >>polls; {IDLE}", {"pollIntervalSec": 3600}), count=count)
    scheduled = "SELECT count(*) FROM procrastinate_jobs WHERE scheduled_at > now()"
    until(lambda: time.sleep(1) or query(team.url, scheduled) == [(count,)], 900)
    until(lambda: team.jobs() == {"todo": count})

    assert (scratch.root / "polls").stat().st_size == count
    assert query(team.url, "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") == [(0,)]
    [(connections,)] = query(team.url, "SELECT count(*) FROM pg_stat_activity WHERE application_name ~ 'wfc worker'")
    assert connections <= 3 * 7
    assert [run["status"] for run in scratch.json("list")["runs"]] == ["running"] * count
    assert team.settled(team.launch(step("a"))[0]).status == "completed"
    asyncio.run(team.runs.send(runs[0], Cancel()))
    until(lambda: team.jobs() == {"todo": count - 1})
    print(f"\n{count} runs parked, with {connections} connections for three workers")
