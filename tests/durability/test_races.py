import asyncio
import random

import pytest

from tests.support.recipes import recipe, step
from tests.support.rig import Rig
from tests.support.script import Script, after
from tests.support.stage import reasons
from wfc_runtime.core.events import Cancel
from wfc_runtime.scripted.clock import run_virtually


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
