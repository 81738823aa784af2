"""Runs that edit files, on three workers that share no disk and are killed and frozen."""

import itertools
import random
import signal
import subprocess
import time

import pytest

from tests.support.postgres import query
from tests.support.recipes import command, parallel
from tests.support.scratch import until
from tests.worker.team import HEARTBEAT_TIMEOUT

# Done twice, or on top of half of itself, each of these gives another tree.
EDITS = (
    "echo {n} >>a.txt",
    "mkdir -p 'd {n}/é' && printf 'crlf\\r\\n\\0{n}' >>'d {n}/é/f'",
    "echo {n} >>run.sh && chmod +x run.sh",
    "ln -s a.txt link{n} && echo {n} >>link{n}",
    "echo {n} >>old.txt && mv old.txt moved{n}.txt",
    "echo {n} >>private && chmod 600 private",
    "echo {n} >>a.txt && git add -A && git commit -qm {n}",
)
NOTE = 'echo "$WFC_RUN_ID $WFC_NODE_ID $HOME" >>"$BOARD/turns"'


def job(dice):
    """A recipe's nodes, and the same as lines for a shell."""
    first, second, last = ([dice.choice(EDITS).format(n=dice.getrandbits(32)) for _ in range(2)] for _ in range(3))
    left, right = ([f"echo {dice.random()} >>{side}.txt"] * 2 for side in ("left", "right"))

    def node(name, edits):
        return command(name, f"{NOTE} && {edits[0]} && sleep 0.3 && {edits[1]}")

    nodes = [node("first", first), node("second", second), node("last", last)]
    if dice.random() < 0.3:
        nodes.insert(2, parallel("both", "all", node("left", left), node("right", right)) | {"isolate": True})
        second = [*second, *left, *right]
    return nodes, [*first, *second, *last]


def strike(far, blow, dice):
    """The victim is in the middle of a turn."""
    alive = {str(worker.disk): worker for worker in far.workers if worker.poll() is None}
    seen = len(far.noted("turns").splitlines())
    deadline = time.monotonic() + 2
    until(lambda: len(far.noted("turns").splitlines()) > seen or time.monotonic() > deadline)
    victim = alive.get(far.noted("turns").splitlines()[-1].split(" ", 2)[2]) or dice.choice(list(alive.values()))
    time.sleep(dice.uniform(0, 0.6))
    if blow == "freeze":
        victim.send_signal(signal.SIGSTOP)
        time.sleep(HEARTBEAT_TIMEOUT + dice.uniform(-0.5, 2))
        victim.send_signal(signal.SIGCONT)
    else:
        victim.kill()
        victim.wait()
        far.hire("--concurrency", 2, disk=victim.disk if blow == "restart" else None)


@pytest.mark.parametrize("count", [pytest.param(6, marks=pytest.mark.slow), pytest.param(100, marks=pytest.mark.sweep)])
def test_every_run_applies_to_exactly_the_right_tree(far, scratch, count):
    dice, scripts = random.Random(count), {}
    for worker in [far.hire("--concurrency", 2, wait=False) for _ in range(3)]:
        far.wait_for(worker)
    blows = list(itertools.islice(itertools.cycle(("kill", "freeze", "restart", "freeze")), max(2, count // 5)))
    for blow in blows:
        for _ in range(count // len(blows)):
            nodes, lines = job(dice)
            scripts[far.launch(*nodes)] = lines
        strike(far, blow, dice)
    until(lambda: time.sleep(0.5) or all(run.status != "running" for run in far.runs.listing()), 900)

    assert {run.id: run.status for run in far.runs.listing()} == dict.fromkeys(scripts, "completed")
    fourth, expected = far.clone("fourth"), far.clone("expected")
    expected.git("config", "user.name", "t")
    expected.git("config", "user.email", "t@example.invalid")
    for run, lines in scripts.items():
        for clone in (fourth, expected):
            clone.git("reset", "-q", "--hard", "origin/main")
            clone.git("clean", "-qdfx")
        subprocess.run(["sh", "-ec", "\n".join(lines)], cwd=expected.top, check=True)
        assert scratch.wfc("apply", run, cwd=fourth.top).returncode == 0
        assert (fourth.state()[:2], fourth.subjects()) == (expected.state()[:2], expected.subjects()), lines
    until(lambda: query(far.url, "SELECT count(*) FROM procrastinate_jobs") == [(0,)])
    turns = [line.split(" ", 2) for line in far.noted("turns").splitlines()]
    again = len(turns) - len({(run, node) for run, node, _ in turns})
    moved = sum(len({disk for each, _, disk in turns if each == run}) > 1 for run in scripts)
    print(f"\n{count} runs, {len(blows)} blows, {again} turns taken again, {moved} runs on more than one disk")
    assert again or moved
