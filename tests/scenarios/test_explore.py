import json

import pytest

from tests.scenarios.brute_force import BruteForce
from tests.scenarios.small_recipes import loaded_plan
from tests.support.recipes import parallel, recipe, repeat, sequence, step, stop_file, watch
from wfc_compiler.errors import Refusal
from wfc_runtime.testing.explore import limits
from wfc_runtime.testing.explore.explorer import Explorer
from wfc_runtime.testing.scenarios.expectations import mismatches
from wfc_runtime.testing.scenarios.play import play

OK = {"containsText": "OK"}


def findings(data):
    """Each finding's message, once its witness has been replayed."""
    plan = loaded_plan(data)
    explorer = Explorer(plan)
    for scenario in map(explorer.witness, explorer.findings):
        assert not list(mismatches(scenario.expect, play(plan, scenario))), scenario
    return [finding.message for finding in explorer.findings]


def wide(join, cap):
    loops = (
        repeat(f"loop{n}", *(step(f"s{n}-{m}") for m in range(3)), times=cap, at_cap="continue", stopCondition=OK)
        for n in range(16)
    )
    return recipe(step("first"), parallel("fan", join, *loops), step("last"))


def test_a_loser_may_be_left_half_done():
    data = recipe(
        parallel("race", "any", step("a"), sequence("b", step("b1"), step("b2"))),
        step("reader", "{{a.output}} {{b1.output}}"),
    )
    assert {
        "the run completes",  # Only if `a` wins between `b1` and `b2`.
        "step `reader` finds no value for `{{a.output}}`",
        "step `reader` finds no value for `{{b1.output}}`",
    } <= set(findings(data))


def test_a_watch_may_end_between_two_loops_of_another_branch():
    loops = [repeat(name, step(f"{name}-work"), times=1, at_cap="pause", stopWhen="w.terminal") for name in "xy"]
    plan = loaded_plan(recipe(parallel("both", "all", sequence("s", *loops), watch("w")), step("z")))
    [completes] = [finding for finding in Explorer(plan).findings if finding.outcome is None]
    assert completes.way.length == BruteForce(plan).shortest["completed", None] == 4


def test_a_loop_that_cannot_stop_never_completes_and_one_that_must_never_caps():
    never = repeat("loop", step("a", captureOutput=False), stopCondition=OK)
    assert "the run completes" not in findings(recipe(never))
    done = step("a", completion=OK)
    assert not any("cap" in message for message in findings(recipe(repeat("loop", done, stopCondition=OK))))


def test_a_loop_that_loses_a_race_has_not_met_its_condition():
    data = recipe(parallel("race", "any", repeat("loop", step("a"), stopCondition=OK), step("b")), step("ship"))
    assert "`ship` can run although repeat `loop` never met its condition" in findings(data)


def test_only_a_watch_with_no_timeout_waits_for_ever():
    found = findings(recipe(watch("patient"), watch("hasty", idleTimeoutSec=86400.5)))
    assert [m for m in found if "for ever" in m] == ["watch `patient` stays idle for ever, having no `idleTimeoutSec`"]


def test_inputs_and_outputs_can_decide_conditions_and_name_stop_files():
    by_input = repeat("first", step("a"), stopWhen="{{mode}} contains fast")
    by_path = repeat("second", step("b"), stopCondition=stop_file("{{a.output}}/{{mode}}.json", "$", ["x", "no"]))
    assert {
        "the run completes",
        "the run is aborted when repeat `first` reaches its cap",
        "the run is aborted when repeat `second` reaches its cap",
    } <= set(findings(recipe(by_input, by_path, inputs={"mode": "string"})))


def test_nested_loops_that_share_a_stop_file_see_the_same_one():
    inner = repeat("inner", step("a"), stopCondition=stop_file())
    found = findings(recipe(repeat("outer", inner, stopCondition=stop_file())))
    assert [m for m in found if "cap" in m] == ["the run is aborted when repeat `inner` reaches its cap"]


def test_each_branch_can_find_a_shared_stop_file_stale():
    loops = [repeat(f"loop{n}", step(f"s{n}"), times=50, stopCondition=stop_file()) for n in range(3)]
    found = findings(recipe(parallel("drain", "allSettled", *loops)))
    assert [m for m in found if "stale" in m] == [f"repeat `loop{n}` finds a stale stop file" for n in range(3)]


def test_a_cap_of_a_thousand_is_really_reached():
    plan = loaded_plan(recipe(repeat("loop", step("a"), times=1000, stopCondition=OK)))
    explorer = Explorer(plan)
    [aborted] = [finding for finding in explorer.findings if finding.status == "aborted"]
    assert len(play(plan, explorer.witness(aborted)).prompts["a"]) == aborted.way.length == 1000


@pytest.mark.parametrize("join", ["all", "allSettled", "any"])
def test_fifty_steps_in_sixteen_branches_make_few_states_whatever_the_caps(join):
    large, small = Explorer(loaded_plan(wide(join, 1000))), Explorer(loaded_plan(wide(join, 2)))
    assert [finding.message for finding in large.findings] == [finding.message for finding in small.findings]
    assert len(large.space) == len(small.space) < 250


def test_the_last_of_sixteen_branches_can_win():
    data = recipe(parallel("race", "any", *(step(f"s{n}") for n in range(16))), step("reader", "{{s15.output}}"))
    assert "the run completes" in findings(data)


def test_too_many_cases_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_MOVES", 50)
    with pytest.raises(Refusal, match="too many cases"):
        Explorer(loaded_plan(wide("all", 2))).outcomes()


def test_awkward_names_survive_the_written_suite(cli, here):
    names = ["1e3", "../up", "a: b", "null", "line\nbreak", "日本", "中文", "0o7", "<<", "x" * 1100, "\x1b[2J"]
    loop = repeat("loop", *map(step, names), at_cap="pause", stopCondition={"containsText": "no: 'x'\n\u2028#"})
    (here / "a.workflow.json").write_text(json.dumps(recipe(loop)))
    assert "\x1b" not in cli("explore", "a.workflow.json", "--write-scenarios", "out").output
    done = cli("test", "out", "--fail-under", "100")
    assert done.exit_code == 0, done.output
    assert sorted(path.name for path in here.iterdir()) == ["a.workflow.json", "out"]


def test_a_changed_scenario_is_never_overwritten(cli, here):
    written = json.loads(cli("explore", "investigate", "--write-scenarios", "out", "--json").stdout)["written"]
    assert cli("explore", "investigate", "--write-scenarios", "out").exit_code == 0
    (here / written[0]).unlink()
    (here / written[1]).write_text("mine")
    with pytest.raises(Refusal, match="there already"):
        cli("explore", "investigate", "--write-scenarios", "out")
    assert [path.read_text() for path in (here / "out").iterdir()] == ["mine"]


def test_every_witness_in_the_json_passes(cli, here):
    found = json.loads(cli("explore", "publish-pr", "--json").stdout)["findings"]
    for finding in found:
        (here / f"{finding['number']}.scenario.json").write_text(json.dumps(finding["witness"]))
    assert json.loads(cli("test", "--json").stdout)["passed"] == len(found) > 5
