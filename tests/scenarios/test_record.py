import json
import shutil
from pathlib import Path

import pytest
import yaml

from tests.durability import simulation
from tests.support.recipes import approval, command, for_each, parallel, recipe, repeat, step, stop_file, try_
from tests.support.repositories import Repo
from wfc_compiler import ir
from wfc_compiler.errors import Refusal
from wfc_runtime.core.log import StatusChanged, TurnEnded
from wfc_runtime.service.reader import RunReader
from wfc_runtime.testing.scenarios.clock import run_virtually
from wfc_runtime.testing.scenarios.recording import LINE_KINDS, LONG_TEXT, record_run

JUDGE = """echo '{"verdict": "'$([ "$WFC_ITERATIONS" = 2.1 ] && echo changes || echo approved)'"}'"""


def pipeline(until='judge.result.verdict == "approved"'):
    tests = command("tests", 'echo "one\n\ttwo"; [ $T != c ] || exit 3', env={"T": "{{item}}"})
    judge = command("judge", JUDGE, result={"verdict": {"enum": ["approved", "changes"]}})
    each = for_each("each", "names", repeat("rounds", tests, judge, until=until), onItemFailure="continue")
    ask = approval("ok", choices=["now", "later"])
    push = command("push", when='ok.choice == "now"')
    inputs = {"names": {"type": "array", "items": "string"}}
    return recipe(try_("t", each, ask, push, cleanup=[command("clean")]), inputs=inputs)


def recorded(runs, run_id):
    record, executions = runs.store.load(run_id, history=True)
    return record.run, executions, runs.store.recorded_lines(record, LINE_KINDS)


@pytest.mark.slow
def test_a_real_run_becomes_a_scenario_that_notices_a_change(scratch):
    scratch.write("p.wfc.json", pipeline())
    run = scratch.json("run", "p.wfc.json", "--names", '["a", "b", "c"]')["id"]
    scratch.wfc("approve", run, "--choice", "later", "--comment", "Monday")
    text = scratch.wfc("test", "--record", run).stdout
    scenario = yaml.safe_load(text)

    assert (scenario["recipe"], scenario["inputs"]) == ("p.wfc.json", {"names": ["a", "b", "c"]})
    assert scenario["steps"]["tests#3"] == [{"output": "one\n\ttwo", "exit_code": 3}]
    assert [turn["result"]["verdict"] for turn in scenario["steps"]["judge#2"]] == ["changes", "approved"]
    assert scenario["approvals"] == {"ok": [{"answer": "approve", "choice": "later", "comment": "Monday"}]}
    assert scenario["expect"] == {"status": "completed", "order": [*["tests", "judge"] * 3, "tests", "ok", "clean"]}
    scratch.write("kept.scenario.yaml", text)
    assert scratch.wfc("test").returncode == 0
    scratch.write("p.wfc.json", pipeline(until="tests.exitCode == 0"))
    assert scratch.wfc("test").returncode == 1
    assert "no longer as the run had it" in scratch.wfc("test", "--record", run).stderr


@pytest.mark.slow
def test_a_rerun_with_isolated_branches_is_recorded_whole(scratch):
    Repo(scratch.root, {"first.txt": "1"})
    both = parallel("both", "all", command("x", "echo x > x.txt; echo made"), command("y", "touch y.txt"))
    scratch.write("p.wfc.json", recipe(both | {"isolate": True}, command("z", "false")))
    failed = scratch.json("run", "p.wfc.json")
    scratch.write("p.wfc.json", recipe(both | {"isolate": True}, command("z", "true")))
    run = scratch.json("rerun", failed["id"])
    assert [node["id"] for node in run["nodes"] if node["reused"] and node["type"] == "run"] == ["x", "y"]
    scenario = scratch.json("test", "--record", run["id"])
    assert scenario["steps"]["x"][0]["output"] == "made"
    assert scenario["expect"] == {"status": "completed", "order": ["x", "y", "z"]}


@pytest.fixture
def rehearse(cli, here):
    """Records a dry run of a scenario, and checks that the printed file passes."""

    def rehearse(data, scenario):
        (here / "a.wfc.json").write_text(json.dumps(data))
        (here / "s.yaml").write_text(json.dumps(scenario))
        run = json.loads(cli("run", "a.wfc.json", "--scenario", "s.yaml", "--json").stdout)
        text = cli("test", "--record", run["id"]).stdout
        (here / "kept.scenario.yaml").write_text(text, encoding="utf-8")
        assert cli("test", "kept.scenario.yaml").exit_code == 0
        return yaml.safe_load(text)

    return rehearse


def test_awkward_text_comes_back_as_it_was(rehearse):
    texts = ["a: b\n  c\n", "\x1b[2J\u2028\u202e\x85\r\n" * 30, " lead\n" * 40, "1e3", "{{run.id}}\n\n" * 20]
    data = recipe(repeat("loop", step("a"), times=len(texts), at_cap="continue"))
    assert [turn["output"] for turn in rehearse(data, {"steps": {"a": texts}})["steps"]["a"]] == texts


@pytest.mark.parametrize(("marker", "length"), [("x", LONG_TEXT), ("DONE", LONG_TEXT + 4)])
def test_a_long_output_is_cut_unless_the_path_depends_on_its_end(rehearse, marker, length):
    data = recipe(repeat("loop", step("a"), stopCondition={"containsText": marker}))
    [turn] = rehearse(data, {"steps": {"a": "x" * LONG_TEXT + "DONE"}})["steps"]["a"]
    assert len(turn["output"]) == length


def test_stop_files_and_what_a_person_did_about_them(rehearse):
    old = repeat("old", step("a"), stopCondition=stop_file("v.json"))
    own = repeat("own", step("b"), times=1, at_cap="pause", stopCondition=stop_file("{{run.dir}}/v.json"))
    writes = [{"writes": {"{{run.dir}}/v.json": {"ok": value, "why": "unread"}}} for value in (False, True)]
    controls = [{"do": "resume", "complete_loop": True}, {"do": "resume", "extend": 1}]
    script = {"files": {"v.json": {"ok": True}}, "steps": {"b": writes}, "controls": controls}
    scenario = rehearse(recipe(old, own), script)
    assert (scenario["files"], scenario["controls"]) == (script["files"], controls)
    assert scenario["steps"]["b"][1] == {"writes": {"{{run.dir}}/v.json": {"ok": True}}}


def test_a_run_with_work_under_way_is_refused(rehearse):
    with pytest.raises(Refusal, match="work under way"):
        rehearse(recipe(step("a")), {"steps": {"a": {"fault": "provider"}}})


def test_a_run_from_the_first_release_is_refused(cli, here):
    shutil.copy(Path(__file__).parents[1] / "releases/0.1.0/runs.db", here)
    with RunReader("runs.db") as runs:
        run = runs.listing()[0].id
    with pytest.raises(Refusal, match=r"from wfc 0\.1\.0"):
        cli("test", "--record", run, "--db", "runs.db")


def could_turn_on_timing(run, executions, lines):
    """Pauses, faults and crashes are not replayed. They can decide what a cancel catches, or which branch is first."""
    has_branches = any(isinstance(node, ir.Parallel) for node in run.plan.nodes.values())
    was_held_up = any(
        line.event == TurnEnded("faulted") or (line.node is None and line.event == StatusChanged("paused"))
        for line in lines
    )
    return (has_branches and was_held_up) or any(execution.status == "aborted" for execution in executions)


@pytest.mark.slow
@pytest.mark.parametrize("dialect", ["kiro", "wfc"])
@pytest.mark.parametrize("batch", [0, *(pytest.param(batch, marks=pytest.mark.sweep) for batch in range(1, 20))])
def test_random_runs_with_crashes_and_controls_replay(batch, dialect, runs, tmp_path, monkeypatch):
    stored, refused = [], []
    monkeypatch.setattr(simulation, "delete_runs", lambda _, ids: stored.extend(ids))
    for seed in range(25 * batch, 25 * (batch + 1)):
        run_virtually(simulation.simulate(seed, runs, tmp_path, dialect))
        run, executions, lines = recorded(runs, stored[-1])
        try:
            assert record_run(run, executions, lines).expect.status == run.state.status, seed
        except Refusal:
            assert could_turn_on_timing(run, executions, lines), seed
            refused.append(seed)
    assert len(refused) <= 5
