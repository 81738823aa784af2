import asyncio
import random

import pytest

from tests.support.recipes import parallel, recipe, step
from tests.support.rig import Rig
from tests.support.script import ASK, HANG, Script, after
from tests.support.stage import reasons
from wfc_runtime.core.events import Cancel
from wfc_runtime.testing.scenarios.clock import run_virtually


async def give_up_on(call, *waits):
    task = asyncio.create_task(call)
    for seconds in waits:
        await asyncio.sleep(seconds)
    task.cancel()
    await asyncio.wait([task])


@pytest.mark.parametrize("turns_of_the_loop", range(8))
def test_cancel_against_completion_has_exactly_one_winner(runs, tmp_path, turns_of_the_loop):
    async def race():
        with Rig(runs, tmp_path, Script({"a": [after(0)]})) as rig:
            await rig.start(recipe(step("a")))
            for _ in range(turns_of_the_loop):
                await asyncio.sleep(0)
            accepted = await rig.send(Cancel())
            view = await rig.rest()
            return accepted, view.status, view.nodes[0].status

    expected = (True, "aborted", "aborted") if turns_of_the_loop == 0 else (False, "completed", "completed")
    assert run_virtually(race()) == expected


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.sweep) for seed in range(1, 20))])
def test_cancel_against_completion_between_processes(stage, seed):
    driver = stage.start("run", stage.recipe(step("a", f"sleep {random.Random(seed).uniform(0.3, 1.2)}")), "--json")
    cancelled = stage.wfc("cancel", stage.reached("a")).returncode
    code, run = stage.report(driver)
    assert (cancelled, code, run["status"]) in [(0, 4, "aborted"), (2, 0, "completed")]


def test_two_resumes_run_the_work_once(stage):
    run = stage.json("run", stage.recipe(step("a"), step("b", "sleep 0.5")), "--max-turns", "1")
    assert reasons(run) == ["budget"]
    rivals = [stage.start("resume", run["id"], "--max-turns", "0") for _ in range(2)]
    assert sorted(stage.collect(rival).returncode for rival in rivals) in ([0, 0], [0, 2]) and stage.order() == "a b"


def test_the_same_reply_twice_is_delivered_once(stage):
    run = stage.json("run", stage.recipe(step("a", "ask Which?")))
    rivals = [stage.start("reply", run["id"], "sleep 0.5") for _ in range(2)]
    assert sorted(stage.collect(rival).returncode for rival in rivals) == [0, 2] and stage.order() == "a a"


def test_eight_runs_start_together_on_a_new_database(stage):
    file = stage.recipe(step("a"))
    assert [stage.collect(run).returncode for run in [stage.start("run", file) for _ in range(8)]] == [0] * 8
    assert [run["status"] for run in stage.json("list")["runs"]] == ["completed"] * 8


@pytest.mark.parametrize("turns_of_the_loop", range(1, 6))
def test_a_control_whose_caller_gives_up_is_taken_whole_or_not_at_all(runs, tmp_path, turns_of_the_loop):
    async def race():
        errors = []
        asyncio.get_running_loop().set_exception_handler(lambda _, context: errors.append(context))
        with Rig(runs, tmp_path, Script({"a": [ASK]})) as rig:
            await rig.start(recipe(step("a")))
            await rig.rest()
            await give_up_on(rig.send(Cancel()), *[0] * turns_of_the_loop)
            return (await rig.rest()).status, errors

    assert run_virtually(race()) == ("aborted", [])


def test_giving_up_on_the_cancel_of_a_crashed_run_does_not_set_it_going(runs, tmp_path):
    async def race():
        with Rig(runs, tmp_path, Script({"a": [after(1)], "b": [HANG]}), {2: "before"}) as rig:
            await rig.start(recipe(parallel("p", "all", step("a"), step("b"))))
            await rig.rest()
            await give_up_on(rig.send(Cancel()), 0.01)  # While it ends the processes that the crash left.
            pauses = (await rig.rest()).pauses
            assert ([pause.reason for pause in pauses], len(rig.turns)) == (["interrupted"], 2)
            assert await rig.send(Cancel()) and (await rig.rest()).status == "aborted" and not rig.processes

    run_virtually(race())
