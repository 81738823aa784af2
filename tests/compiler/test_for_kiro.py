"""`wfc compile --target kiro`."""

import json
from pathlib import Path

import pytest

from tests.compiler.wfc_recipes import STRINGS, attempt, command, each, node
from tests.support.analysis import analysed
from tests.support.recipes import parallel, recipe, repeat, step, watch
from wfc_compiler import ir
from wfc_compiler.analysis.inputs import known_inputs
from wfc_compiler.emit.kiro import dump_for_kiro, for_kiro
from wfc_compiler.errors import Refusal
from wfc_compiler.values.spelling import spell

A, B = step("a"), step("b")
INPUTS = {
    "task": "prompt",
    "parts": STRINGS | {"default": ["x", "y"]},
    "mode": {"enum": ["fast", "full"], "default": "fast"},
    "deep": {"type": "boolean"},
}


def translated(*nodes, **given):
    source = analysed(recipe(*nodes, inputs=INPUTS), name="r.wfc.json")
    return for_kiro(source.outline, known_inputs(source.require(), given))


def in_kiro(*nodes, **given):
    """What Kiro would make of the file."""
    return analysed(dump_for_kiro(translated(*nodes, **given).require()).decode()).require()


def prompts(*nodes, **given):
    return {
        each.id: spell(each.prompt) for each in ir.descendants(in_kiro(*nodes, **given)) if isinstance(each, ir.Step)
    }


def test_known_inputs_are_filled_in_and_the_rest_stay_inputs():
    whole = in_kiro(step("a", "{{task}} {{mode}} {{parts}} {{deep}}"), deep="true")
    assert spell(whole.children[0].prompt) == '{{task}} fast ["x", "y"] true' and whole.inputs == {"task": "prompt"}


def test_each_item_has_its_own_nodes_and_artifacts():
    body = (
        step("b", "{{each.iteration}} {{item}} {{a.output}}", artifacts={"f": "{{item}}"}),
        step("c", "{{previous.output}} {{artifacts.f}}"),
    )
    assert prompts(A, each(*body, items="parts"), step("z", "{{each.completed}}/{{each.failed}}")) == {
        "a": "work",
        "b-1": "1 x {{a.output}}",
        "c-1": "{{b-1.output}} {{artifacts.f-1}}",
        "b-2": "2 y {{a.output}}",
        "c-2": "{{b-2.output}} {{artifacts.f-2}}",
        "z": "2/0",
    }


def test_nested_items_and_a_when_on_each():
    inner = each(step("a", "{{row.name}}{{n}}", when="n != 2"), id="inner", items="row.numbers", as_="n")
    rows = [{"name": "p", "numbers": [1, 2]}, {"name": "q", "numbers": [2, 3]}]
    assert prompts(each(inner, items=rows, as_="row")) == {"a-1-1": "p1", "a-2-2": "q3"}


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("fast", {"b": "work", "z": "none none"}), ("full", {"a": "work", "z": "{{a.output}} {{artifacts.f}}"})],
)
def test_a_default_is_settled_by_what_is_skipped(mode, expected):
    choice = node("switch", "s", on="mode", cases={"fast": [B], "full": [step("a", artifacts={"f": "f"})]})
    assert prompts(choice, step("z", "{{a.output ?? 'none'}} {{artifacts.f ?? 'none'}}"), mode=mode) == expected


@pytest.mark.parametrize(("second", "kinds"), [(True, ["step"]), (False, ["sequence"])])
def test_a_skipped_branch_cannot_win(second, kinds):
    (race,) = in_kiro(parallel("p", "any", A | {"when": False}, B | {"when": second})).children
    assert [*map(ir.kind_of, race.children)] == kinds


def test_items_that_all_run_at_once_are_branches():
    (loop,) = in_kiro(each(A, concurrency=2)).children
    assert (loop.join_policy, [branch.children[0].id for branch in loop.children]) == ("all", ["a-1", "a-2"])


@pytest.mark.parametrize(
    ("until", "written"), [("w.terminal", "w-1.terminal"), ("'OK' in a.output", "{{a-1.output}} contains OK")]
)
def test_an_until_that_is_a_stop_when(until, written):
    whole = in_kiro(each(repeat("loop", A, watch("w"), until=until, at_cap="pause"), items=["x"]))
    assert whole.write()["steps"][0]["steps"][0]["stopWhen"] == written


CANNOT = [
    ('"try"', [attempt(A, finally_=[B])]),
    ('"run"', [command("c")]),
    ('"approval"', [node("approval", "ok", message="Go?")]),
    ("{", [step("a", result={"f": "string"})]),
    ("2", [step("a", retries=2)]),
    ("9", [step("a", timeout=9)]),
    ("true", [parallel("p", "all", A) | {"isolate": True}]),
    ('"continue"', [each(A, onItemFailure="continue")]),
    ("2", [each(A, items=[1, 2, 3], concurrency=2)]),
    ("1", [each(A, items="parts", maxItems=1)]),
    ("deep", [step("a", when="deep")]),
    ("a.output", [A, step("b", when="a.output == ''")]),
    ("{{run.dir}}", [step("a", "{{run.dir}}")]),
    ("{{loop.iteration}}", [repeat("loop", step("a", "{{loop.iteration}}"))]),
    ("last.a.output", [repeat("loop", step("a", "{{last.a.output ?? ''}}"))]),
    ("\"a.output == 'OK'\"", [repeat("loop", A, until="a.output == 'OK'")]),
    ("a.output", [parallel("p", "any", A, B), step("z", "{{a.output ?? ''}}")]),
    ('"{{item}}"', [each(step("a", "{{item}}"), items="['{{task}}']")]),
    ('"a"', [each(A, items=range(51), maxItems=51)]),
    ('"sample"', [each(A), step("a-1")]),
    ('"inner"', [each(each(id="inner", items=range(999), maxItems=999, as_="n"), items=range(99), maxItems=99)]),
]


@pytest.mark.parametrize(("marked", "nodes"), CANNOT, ids=[marked for marked, _ in CANNOT])
def test_what_kiro_cannot_say_is_an_error_at_its_place(marked, nodes):
    analysis = translated(*nodes)
    assert analysis.recipe is None
    assert [(found.code, found.excerpt[1]) for found in analysis.diagnostics] == [("not-in-kiro", marked)]


def test_the_command_writes_checks_and_spares_a_hand_written_file(wfc, scratch):
    scratch.write("p.md", "Check {{item}}")
    scratch.write("part.wfc.json", recipe(node("step", "a", agent="wf-coder", promptFile="p.md"), inputs={"item": ""}))
    included = node("include", "i", path="part.wfc.json", inputs={"item": "{{item}}"})
    source = scratch.write("r.wfc.json", recipe(each(included, items="parts"), inputs={"parts": STRINGS}))
    scratch.write("parts.json", '["x"]\n')
    arguments = "compile", source, "--target", "kiro", "--input-file", "parts=parts.json", "-o", "out"
    assert wfc(*arguments).exit_code == wfc(*arguments, "--check").exit_code == 0
    assert wfc("validate", "--strict", "out/r.workflow.json").exit_code == 0
    (written,) = json.loads(Path("out/r.workflow.json").read_text())["steps"][0]["steps"][0]["steps"]
    assert (written["id"], written["prompt"]) == ("i/a-1", "Check x")

    scratch.write("p.md", "Test {{item}}")
    assert wfc(*arguments, "--check").exit_code == 1
    scratch.write("out/r.workflow.json", recipe(A))
    with pytest.raises(Refusal, match="not written by wfc"):
        wfc(*arguments)


@pytest.mark.parametrize("changed", ["p.md", "part.wfc.json"])
def test_check_notices_a_change_to_what_a_plan_embeds(wfc, scratch, changed):
    scratch.write("p.md", "Check it")
    scratch.write("part.wfc.json", recipe(node("step", "a", agent="wf-coder", promptFile="p.md"), name="Check"))
    source = scratch.write("r.wfc.json", recipe(node("include", "i", path="part.wfc.json")))
    assert wfc("compile", source).exit_code == wfc("compile", source, "--check").exit_code == 0
    scratch.write(changed, Path(changed).read_text().replace("Check", "Test"))
    assert wfc("compile", source, "--check").exit_code == 1
