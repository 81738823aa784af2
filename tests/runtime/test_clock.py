"""The time of day can be set, and a laptop sleeps. Waits keep their length, and sleep is not running time."""

import asyncio

import pytest

from tests.support.recipes import recipe, watch
from tests.support.rig import Rig
from wfc_runtime.core.events import Resume
from wfc_runtime.messages import Polled
from wfc_runtime.testing.scenarios.clock import run_virtually, virtual_time

DAY = 86400


class Polls:
    """Idle twice, and then terminal."""

    def __init__(self, hangs=False):
        self.times, self._hangs = [], hangs

    async def poll(self, poll):
        self.times.append(round(virtual_time() - 10 * DAY))
        if self._hangs:
            await asyncio.Event().wait()
        return Polled("idle" if len(self.times) < 3 else "terminal-state", None)


def watched(runs, folder, polls, act, **limits):
    async def main():
        with Rig(runs, folder, polls) as rig:
            await rig.start(recipe(watch("w", "true", {"pollIntervalSec": 100})), **limits)
            await asyncio.sleep(30)
            await act(rig)
            return await rig.rest()

    return run_virtually(main(), start=10 * DAY)


def move_clock(rig, seconds):
    rig.runs.owner.host.clock = lambda: virtual_time() + seconds
    for driver in rig.runs.owner.drivers.values():
        driver.look_at_clock()


@pytest.mark.parametrize(("jump", "times"), [(-DAY, [0, 100, 200]), (DAY, [0, 30, 130]), (50, [0, 50, 150])])
def test_polls_come_on_time_after_the_clock_jumps(runs, tmp_path, jump, times):
    async def act(rig):
        move_clock(rig, jump)

    view = watched(runs, tmp_path, polls := Polls(), act)
    assert (view.status, polls.times, round(view.summary.seconds)) == ("completed", times, times[-1])


def test_a_clock_put_back_while_the_run_was_stopped_delays_nothing(runs, tmp_path):
    async def act(rig):
        await rig.interrupt()
        move_clock(rig, -DAY)
        await rig.send(Resume())

    view = watched(runs, tmp_path, polls := Polls(), act)
    assert view.status == "completed" and polls.times[-1] <= 200


def test_the_turn_timeout_bounds_a_poll(runs, tmp_path):
    view = watched(runs, tmp_path, Polls(hangs=True), lambda rig: asyncio.sleep(0), turn_timeout=60)
    assert [(pause.reason, pause.message) for pause in view.pauses] == [
        ("timeout", "the poll ran past its timeout of 60 s")
    ]
