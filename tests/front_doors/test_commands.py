"""What `wfc list`, `status`, `logs` and `stats` tell of runs."""

import getpass
import json
import tracemalloc

import pytest

from tests.front_doors.priced import run_priced
from tests.front_doors.recipes import RIVALS, TICKETS, run_recipe
from tests.front_doors.stage import loop, parallel, step
from tests.support.scratch import until
from wfc.cli import report
from wfc.presentation import run_text
from wfc_runtime.core.events import Retry
from wfc_runtime.service.summary import Blocked

pytestmark = pytest.mark.slow

NESTED = loop("outer", loop("inner", step("a", "priced"), at_cap="continue"), at_cap="continue")


def test_a_question_in_a_running_run_is_listed_first_and_notified(stage):
    events = stage.scratch.home / "events"
    stage.scratch.write("../home/.config/wfc/wfc.toml", f"notify = 'cat >> {events}'")
    asking = stage.start(parallel("both", step("work", "slow"), step("ask", "asker", "Which one?")))
    event = json.loads(until(lambda: events.exists() and events.read_text()))
    assert (event["event"], event["status"], event["pauses"][0]["message"]) == ("waiting", "running", "Which one?")
    newer = stage.run(step("a"))
    first, reason = stage.scratch.wfc("list", "--limit", 1).stdout.splitlines()
    assert first.split()[:2] == [asking, "waiting"]
    assert reason == "  Waiting for your answer at ask: Which one?"
    assert [run["id"] for run in stage.scratch.json("list")["runs"]] == [newer, asking]


def test_runs_are_found_by_recipe_and_input_and_caveats_are_marked(stage):
    capped = stage.run(loop("l", step("a"), at_cap="continue"), name="fix", inputs={"ticket": "SHOP-12 is slow"})
    missing = stage.run(step("a", artifacts={"report": "never.md"}), name="fix")
    extended = stage.run(loop("l", step("a", "flaky"), cap=1, at_cap="abort"))

    def listed(*flags):
        return {
            line.split()[0]: "with caveats" in line for line in stage.scratch.wfc("list", *flags).stdout.splitlines()
        }

    assert listed() == {extended: False, missing: True, capped: True}
    assert list(listed("--recipe", "fix", "--search", "slow shop-12")) == [capped]


def test_time_and_cost_add_up_for_each_container_and_iteration(stage):
    run = run_priced(stage, NESTED, failing={"a#2.1@1"}, then=[Retry()])
    view = stage.scratch.json("status", run)
    outer = view["nodes"][0]
    assert outer["usage"] == view["summary"]["usage"] == {"tokens": 500, "cost": 1.25}
    assert [each["usage"]["cost"] for each in outer["by_iteration"]] == [0.5, 0.75]
    steps = [node for node in (*view["nodes"], *view["earlier_attempts"]) if node["id"] == "a"]
    assert outer["seconds"] == pytest.approx(sum(node["seconds"] for node in steps))
    assert (
        "the loop 'inner' hit its cap without meeting its condition, 2 times (inner#1, inner#2)"
        in view["summary"]["caveats"]
    )


def test_any_iteration_and_attempt_is_picked_by_name(stage):
    run = run_priced(stage, NESTED, failing={"a#2.1@1"}, then=[Retry()])

    def said(node):
        return [line["text"] for line in stage.scratch.json("logs", run, node)["log"] if line["kind"] == "output"]

    assert said("a#2.1@1") == ["said in a#2.1@1."]
    assert said("outer#2") == ["said in a#2.1@1.", "said in a#2.1@2.", "said in a#2.2@1."]
    assert "said in a#1.2@1." in stage.scratch.wfc("status", run, "a#1.2").stdout
    first_attempt = stage.scratch.wfc("status", run, "a#2.1@1").stdout
    assert "it went wrong" in first_attempt and "a#2.1@2" in first_attempt
    nodes = stage.scratch.json("status", run, "outer#1")["nodes"]
    assert [node["iterations"] for node in nodes] == [[], [1], [1, 1], [1, 2]]
    for command in ("logs", "status"):
        refused = stage.scratch.wfc(command, run, "a#3")
        assert refused.returncode == 2 and "the latest is a#2.2" in refused.stderr


def test_json_has_every_attempt(stage):
    run = run_priced(stage, NESTED, failing={"a#2.1@1", "a#2.1@2"}, then=[Retry(), Retry()])
    view = stage.scratch.json("status", run)
    tries = [node for node in (*view["earlier_attempts"], *view["nodes"]) if node["iterations"] == [2, 1]]
    assert [(node["attempt"], node["status"]) for node in tries] == [(1, "failed"), (2, "failed"), (3, "completed")]


def test_json_holds_a_runs_outputs_in_memory_once(stage, tmp_path, monkeypatch):
    size, count = 500_000, 30
    run = stage.run(loop("l", step("a", "big"), cap=count, at_cap="continue"), agents={"big": lambda turn: "x" * size})
    with (tmp_path / "out.json").open("w") as file, monkeypatch.context() as patched:
        patched.setattr("sys.stdout", file)
        tracemalloc.start()
        report.print_run(stage.runs, run, as_json=True)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert (
        sum(len(node["output"] or "") for node in json.loads((tmp_path / "out.json").read_text())["nodes"][1:])
        == size * count
    )
    assert peak < 1.4 * size * count


def test_status_tells_of_every_kind_of_node(stage):
    run = run_recipe(stage, TICKETS)
    said = " ".join(stage.scratch.wfc("status", run).stdout.split())
    for words in (
        "! each completed 3 items, 1 failed",
        "land completed SHOP-3: $ echo $T >> notes.txt",
        "celebrate skipped only when each.failed == 0",
        "review completed echo, verdict=fine",
        "release pending case main: include ../../release.wfc.yaml",
        "report pending finally: $ echo reported",
        "each#2 failed SHOP-2",
        f"To see the changes: wfc diff {run}",
    ):
        assert words in said
    assert '"notes": "it reads well"' in stage.scratch.wfc("status", run, "review").stdout


def test_a_pause_in_an_isolated_branch_is_about_that_branchs_changes(stage):
    steps = "[{type: run, id: add, command: echo > new}, {type: approval, id: ok, message: Fine}]"
    asking = f"{RIVALS}      - {{type: sequence, id: third, steps: {steps}}}".replace("echo right >", "cat")
    [pause] = stage.runs.view(run_recipe(stage, asking)).pauses
    changed = stage.scratch.json(*pause.diff.command.split()[1:])["files"]
    assert [file["path"] for file in changed] == ["new"]


def test_the_summary_says_who_did_what_and_what_was_blocked(stage):
    view = stage.runs.view(stage.run(step("a")))
    view.summary.backends = {"code": ["claude", "opencode"], "review": ["opencode"]}
    view.summary.blocked = [Blocked("code", "connecting to example.com", "net:example.com", 1)]
    lines = [line.plain.strip() for line in run_text.closing(view)]
    assert {"claude: code", "opencode: code, review"} < set(lines)
    assert "code: connecting to example.com (to open it: --allow net:example.com)" in lines


def test_a_cancel_says_who_and_when(stage):
    run = stage.run(step("ask", "asker", "Which?"))
    stage.scratch.wfc("cancel", run)
    assert f"Cancelled by {getpass.getuser()} with `wfc cancel`, at 20" in stage.scratch.wfc("status", run).stdout


def test_stats_say_how_runs_end_and_what_each_step_takes(stage):
    steps = step("plan", "priced"), loop("rounds", step("code", "priced"), at_cap="continue")
    run_priced(stage, *steps)
    run_priced(stage, *steps, failing={"code#1@1"})
    stage.run(step("ask", "asker", "Still open?"))
    stage.run(step("a"), name="another")
    (stats,) = stage.scratch.json("stats", "priced.workflow.json")["recipes"]
    assert (stats["recipe"], stats["cost"]) == ("demo", 1.25)
    assert stats["outcomes"] == {"failed": 1, "completed with caveats": 1}
    figures = [(step["id"], step["failures"], step["rounds"], step["cost"]) for step in stats["steps"]]
    assert figures == [("plan", 0, 1, 0.25), ("code", 1, 1.5, 0.375)]
    printed = " ".join(stage.scratch.wfc("stats").stdout.split())
    assert "another, 1 run: 1 completed (100%)" in printed and "code 2 1 of 3 1.5" in printed
    assert "These have runs that ended: another, demo" in stage.scratch.wfc("stats", "nothing").stderr
