import json
import shlex
import signal

import pytest

from tests.support.recipes import repeat, step
from tests.support.scratch import until
from tests.support.stage import is_alive, reasons

GATED, B = step("a", "await gate"), step("b")


def follow_hint(stage, done, choice=0):
    hints = [shlex.split(line) for line in done.stdout.splitlines() if line.startswith("  wfc ")]
    return stage.wfc(*hints[choice][1:], cwd=stage.home)


def test_each_stop_prints_the_command_that_goes_on_from_any_folder(stage):
    nodes = step("-it's a", "ask Which?"), repeat("r", B, times=1, at_cap="pause"), step("z", "need key")
    done = stage.wfc("run", stage.recipe(*nodes), "--max-turns", "2", "--db", stage.home / "other runs.db")
    for reason, choice in [("need_input): Which?", 0), ("budget", 0), ("max_iterations", 1)]:
        assert done.returncode == 3 and reason in done.stdout
        done = follow_hint(stage, done, choice)
    assert done.returncode == 1 and "z failed" in done.stdout
    stage.write("key", "")
    done = follow_hint(stage, done)
    assert "max_turns of 4" in done.stdout and follow_hint(stage, done).returncode == 0
    assert stage.order() == "-it's a -it's a b z z"


def test_controls_reach_a_run_that_another_process_drives(stage):
    driver = stage.start("run", stage.recipe(GATED, B), "--json")
    run_id = stage.reached("a")
    assert stage.wfc("resume", run_id).returncode == stage.wfc("delete", run_id).returncode == 2
    assert stage.wfc("reply", run_id, "say more").returncode == 0
    bad = stage.wfc(
        "revise", run_id, stage.write("new.yaml", "steps: [{type: step, id: a, agent: scripted, prompt: x}]")
    )
    assert bad.returncode == 2 and "new.yaml:1" in bad.stderr
    good = stage.wfc("revise", run_id, stage.write("new.json", {"steps": [step("c", "{{tsak}}")]}))
    assert good.returncode == 0 and "warning: " in good.stderr and "tsak" in good.stderr
    assert stage.json("pause", run_id)["status"] == "running"
    stage.write("gate", "")
    code, run = stage.report(driver)
    assert (code, reasons(run), stage.order()) == (3, ["requested"], "a a")
    assert stage.wfc("resume", run_id).returncode == 0 and stage.order() == "a a c"


def test_cancel_returns_once_every_process_is_gone(stage):
    driver = stage.start("run", stage.recipe(step("a", "daemon pid\nawait never")), "--json")
    child = stage.pid_in("pid")
    assert stage.json("cancel", stage.reached("a"))["status"] == "aborted"
    assert not is_alive(child) and not is_alive(stage.calls()[0]["pid"]) and stage.report(driver)[0] == 4


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_the_work_and_leaves_the_run_paused(stage, number):
    driver = stage.start("run", stage.recipe(GATED))
    run_id = stage.reached("a")
    driver.send_signal(number)
    done = stage.collect(driver)
    assert done.returncode == 3 and "(interrupted)" in done.stdout and f"wfc resume {run_id}" in done.stdout
    assert not is_alive(stage.calls()[0]["pid"])


@pytest.mark.slow
def test_a_detached_run_is_waited_for_followed_and_notifies(stage):
    events = stage.home / "events"
    stage.write("../home/.config/wfc/wfc.toml", f"notify = 'cat >> {events}'")
    run_id = stage.wfc("run", stage.recipe(GATED, step("b", "ask Now what?")), "--detach").stdout.strip()
    assert stage.json("status", run_id)["status"] == "running"
    waiter, follower = stage.start("wait", run_id, "--json"), stage.start("logs", run_id, "-f")
    stage.reached("a")
    stage.write("gate", "")
    assert stage.report(waiter)[0] == 3 and "warning: Now what?" in stage.collect(follower).stdout
    assert stage.wfc("reply", run_id, "say fine", "--detach").returncode == stage.wfc("wait", run_id).returncode == 0
    until(lambda: events.read_text().count("\n") == 2)
    paused, completed = map(json.loads, events.read_text().splitlines())
    assert (paused["id"], paused["pauses"][0]["message"], completed["event"]) == (run_id, "Now what?", "completed")
    assert stage.json("delete", "--older-than", "1h")["deleted"] == []
    assert stage.wfc("delete", run_id).returncode == 0 and stage.wfc("status", run_id).returncode == 2


def test_a_workspace_cannot_set_the_notify_command(stage):
    stage.write("wfc.toml", "notify = 'touch pwned'")
    done = stage.wfc("run", stage.recipe())
    assert done.returncode == 2 and "personal setting" in done.stderr


def test_a_turn_that_times_out_is_killed_and_can_be_given_longer(stage):
    run = stage.json("run", stage.recipe(step("a", "sleep 2")), "--turn-timeout", "0.01s")
    assert reasons(run) == ["timeout"] and not any(is_alive(call["pid"]) for call in stage.calls())
    assert stage.json("resume", run["id"], "--turn-timeout", "1m")["status"] == "completed"
