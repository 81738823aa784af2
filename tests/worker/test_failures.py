"""Workers that die, freeze or drain, and a database that goes away."""

import asyncio
import contextlib
import signal
import time

import pytest

from tests.support.postgres import query
from tests.support.recipes import recipe, step
from tests.support.scratch import until
from tests.support.stage import is_alive
from tests.worker.team import HEARTBEAT_TIMEOUT
from wfc_runtime.core.events import Cancel
from wfc_runtime.engine.journal import StoreError
from wfc_runtime.service.owner import Owner
from wfc_runtime.store.store import Store
from wfc_runtime.worker.scope import CappedExecutor, WorkerScope

pytestmark = pytest.mark.slow

STEPS = step("before"), step("held", agent="held"), step("after")
ONCE_EACH = {"before": 1, "held": 1, "after": 1}
HELD_TWICE = ONCE_EACH | {"held": 2}


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_another_worker_takes_over_in_time(team, blow):
    team.hire(count=2)
    [run] = team.launch(*STEPS)
    old_turn, victim = team.turn_at("held")
    victim.send_signal(blow)
    struck = time.monotonic()
    assert team.runs.headline(run).status == "running"

    new_turn, heir = team.turn_at("held", 2)
    assert time.monotonic() - struck < HEARTBEAT_TIMEOUT + 5
    assert heir is not victim
    assert not is_alive(old_turn)
    if blow == signal.SIGSTOP:
        victim.send_signal(signal.SIGCONT)
        until(lambda: victim.said().count("serving") == 2)
    team.release_held_turns()
    view = team.settled(run)
    assert (view.status, view.nodes[1].output, team.attempts()) == ("completed", str(new_turn), HELD_TWICE)
    until(lambda: team.jobs() == {})


def test_a_worker_that_loses_its_claim_just_after_a_commit_does_not_start_the_step(team, scratch):
    [run] = team.launch(step("a"))
    store = Store(team.url, "wfc frozen")
    scope = WorkerScope([scratch.root], trust=True)
    owner = Owner(store, {}, executor_for=lambda record: CappedExecutor(record, scope, store))
    cut_off = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = 'wfc frozen'"
    owner.host.subscriptions.subscribe(lambda update: query(team.url, cut_off))

    async def drive():
        await owner.adopt(run, store.lock(run), None, drive=True)
        await owner.drivers[run].rest()

    with contextlib.closing(store), pytest.raises(StoreError):
        asyncio.run(drive())
    assert (team.turns(), team.runs.view(run).nodes[0].status) == ([], "running")


def test_sigterm_lets_turns_finish_and_hands_the_run_over(team):
    draining = team.hire()
    [run] = team.launch(*STEPS)
    [cancelled] = team.launch(step("other", agent="held"))
    team.turn_at("held"), team.turn_at("other")
    draining.terminate()
    heir = team.hire()
    time.sleep(HEARTBEAT_TIMEOUT + 1)  # A draining worker must not pass for a dead one.
    team.send(cancelled, Cancel())
    assert team.settled(cancelled).status == "aborted"

    team.release_held_turns()
    assert draining.wait(30) == 0
    assert (team.settled(run).status, team.attempts()) == ("completed", ONCE_EACH | {"other": 1})
    assert team.turn_at("after")[1] is heir


@pytest.mark.parametrize("signals", [1, 2])
def test_a_drain_is_cut_short_by_its_timeout_or_a_second_signal(team, signals):
    worker = team.hire("--drain-timeout", "0.2s" if signals == 1 else "1h")
    [run] = team.launch(*STEPS)
    turn, _ = team.turn_at("held")
    worker.terminate()
    if signals == 2:
        until(lambda: "draining" in worker.said())
        worker.terminate()
    assert worker.wait(30) == 0
    assert not is_alive(turn)
    assert (team.runs.headline(run).status, team.jobs()) == ("running", {"todo": 1})
    assert "No worker serves" in team.runs.view(run).notes[0]


def test_losing_the_database_stops_agents_and_its_return_loses_nothing(team, scratch):
    team.hire()
    [run] = team.launch(*STEPS)
    foreground = scratch.start("run", scratch.write("own.workflow.json", recipe(step("own", agent="held"))))
    turns = [team.turn_at(node)[0] for node in ("held", "own")]

    team.server.stop("immediate")
    try:
        until(lambda: not any(map(is_alive, turns)))
        ended = scratch.collect(foreground)
    finally:
        team.server.start()
    assert (ended.returncode, "wfc resume" in ended.stderr) == (3, True)
    team.release_held_turns()
    assert (team.settled(run).status, team.attempts()) == ("completed", HELD_TWICE | {"own": 1})
    assert team.runs.view(team.runs.listing()[0].id).pauses[0].reason == "interrupted"


def test_a_foreground_run_that_is_killed_is_left_for_its_user(team, scratch):
    foreground = scratch.start("run", scratch.write("own.workflow.json", recipe(*STEPS)))
    team.turn_at("held")
    [listing] = team.runs.listing()
    assert listing.status == "running"
    foreground.kill()
    assert (team.settled(listing.id).pauses[0].reason, team.jobs()) == ("interrupted", {})
    team.release_held_turns()
    assert (scratch.wfc("resume", listing.id).returncode, team.attempts()) == (0, HELD_TWICE)


def test_a_run_whose_job_is_lost_gets_another(team):
    [run] = team.launch(step("a"))
    query(team.url, "DELETE FROM procrastinate_jobs")
    team.hire()
    assert team.settled(run).status == "completed"
