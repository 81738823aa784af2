"""SIGKILL at random moments, with real child processes."""

import random
import time

import psutil
import pytest

from tests.support.recipes import parallel, repeat, step, stop_file
from tests.support.scratch import until
from tests.support.stage import is_alive
from wfc_runtime.service.runs import Runs

ITERATIONS = 1000


def ends_committed(runs, run_id):
    nodes = runs.view(run_id, history=True).nodes
    return {(node.id, str(node.iterations[0])) for node in nodes if node.agent and node.status == "completed"}


def kill_repeatedly(stage, seed, kills):
    rng = random.Random(seed)
    race = parallel("race", "any", step("quick", "sleep 0.01"), step("slow", "daemon pid\nawait never"))
    body = step("a"), parallel("p", "all", step("b", "{{a.output}}"), race), step("last", "{{b.output}}")
    file = stage.recipe(repeat("r", *body, times=ITERATIONS, stopCondition=stop_file("enough.json", "$")))
    driver = stage.start("run", file)
    run_id, finished = stage.reached("a"), []
    with Runs(stage.env["WFC_DB"]) as runs:
        for _ in range(kills):
            time.sleep(rng.uniform(0, 0.25))
            driver.kill()
            assert stage.collect(driver).returncode == -9
            # A child that was being spawned has a copy of the run's lock until its program starts.
            assert [pause.reason for pause in until(lambda: runs.view(run_id).pauses)] == ["interrupted"]
            lines = runs.headline(run_id).lines
            finished.append((len(stage.calls()), ends_committed(runs, run_id)))
            driver = stage.start("resume", run_id)
            if rng.random() < 0.8:  # Otherwise it is killed while it starts up or recovers.
                until(lambda lines=lines: runs.headline(run_id).lines > lines)
            else:
                time.sleep(rng.uniform(0.2, 0.6))
        stage.write("enough.json", "true")
        assert stage.collect(driver).returncode == 0
        count = runs.view(run_id).summary.iterations["r"]
        expected = {(node, str(number + 1)) for node in ("a", "b", "quick", "last") for number in range(count)}
        assert ends_committed(runs, run_id) == expected
    calls = stage.calls()
    for position, done in finished:
        assert not done & {(call["node_id"], call["iterations"]) for call in calls[position:]}, "a step ran again"
    assert not [p for p in psutil.process_iter(["environ"]) if f"WFC_WORK_{run_id}" in (p.info["environ"] or ())]


def test_a_few_kills(stage):
    kill_repeatedly(stage, seed=0, kills=4)


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(10))
def test_two_hundred_kills(stage, seed):
    kill_repeatedly(stage, seed, kills=20)


def test_what_an_interrupted_turn_started_is_killed_before_it_runs_again(stage):
    driver = stage.start("run", stage.recipe(step("a", "daemon pid\nawait gate")))
    orphan, run_id = stage.pid_in("pid"), stage.reached("a")
    driver.kill()
    stage.collect(driver)
    assert [run["status"] for run in stage.json("list")["runs"]] == ["paused"] and is_alive(orphan)
    stage.start("resume", run_id)
    first, second = until(lambda: stage.calls()[1:] and stage.calls())
    assert not is_alive(orphan) and not is_alive(first["pid"]) and first["text"] == second["text"]
