"""The IR that the front end builds, and properties that hold for any input."""

import json

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.support.analysis import analysed, codes
from tests.support.recipes import parallel, recipe, repeat, sequence, step, stop_file, watch
from tests.support.strategies import JSON_VALUES, damaged_recipes, nodes_of, recipes
from wfc_compiler import ir
from wfc_compiler.analysis.pipeline import analyse_data, analyse_revision, check_recipe
from wfc_compiler.analysis.rules import RULES
from wfc_compiler.analysis.sessions import count_sessions
from wfc_compiler.diagnostics.report import render_github, render_text
from wfc_compiler.errors import Refusal
from wfc_compiler.machine.lower import lower
from wfc_compiler.machine.plan import decode_plan, encode_plan, make_plan
from wfc_compiler.recipe_format import json_schema
from wfc_compiler.schema import shape_rules
from wfc_compiler.syntax.source import Source

SCHEMA = jsonschema.Draft7Validator(json_schema())
FIELD_CODES = {rule.code for rule in shape_rules.RULES if rule.severity == "error"}
A, B = step("a"), step("b")


def built(*nodes, **fields):
    return analyse_data(recipe(*nodes, **fields)).require()


@pytest.mark.parametrize(
    ("text", "template"),
    [
        ("{{ task\n}}{{previous.output}}", (ir.Input("task"), ir.Previous())),
        ("{{steps.a.output}} {{a.output}}", (ir.Output("a"), " ", ir.Output("a"))),
        ("{{artifacts.output}}", (ir.Artifact("output"),)),
        ("{{steps.previous.output}}", (ir.Output("previous"),)),
        ("{{{task}}}", ("{", ir.Input("task"), "}")),
        ("{{other}} {{ {{}} {{.output}} {{task}", ("{{other}} {{ {{}} {{.output}} {{task}",)),
        ("{{artifacts.}}", ("{{artifacts.}}",)),
        ("", ()),
    ],
)
def test_templates(text, template):
    whole = built(step("previous"), step("a", artifacts={"output": "o"}), step("b", text), inputs={"task": ""})
    assert whole.children[-1].prompt == template
    check_recipe(whole)


@pytest.mark.parametrize(
    ("fields", "condition"),
    [
        ({"stopWhen": "w 1.x.terminal\n"}, ir.Condition(terminal="w 1.x")),
        (
            {"stopWhen": " {{ a.output }}  contains IT: a.terminal\n"},
            ir.Condition(contains=ir.Contains(ir.Output("a"), "IT: a.terminal")),
        ),
        ({"stopCondition": stop_file("f", "$", [[]])}, ir.Condition(file=ir.FileCheck(("f",), (), ([],)))),
        (
            {"stopCondition": stop_file("f", "$.a.0", None)},
            ir.Condition(file=ir.FileCheck(("f",), ("a", "0"), (None,))),
        ),
        ({"stopCondition": stop_file("f", "$a", [1, 2])}, ir.Condition(file=ir.FileCheck(("f",), ("$a",), (1, 2)))),
    ],
)
def test_conditions(fields, condition):
    whole = built(repeat("loop", A, watch("w 1.x"), **fields))
    assert whole.children[0].until == condition
    check_recipe(whole)


def test_only_a_configs_top_level_strings_are_templates():
    config = {"_who": "{{a.output}}", "deep": ["{{a.output}}"], "pollIntervalSec": 10}
    node = built(A, watch("w", "poll", config)).children[1]
    assert node.templates == {"command": ("poll",), "_who": (ir.Output("a"),)}
    assert node.data == {"deep": ["{{a.output}}"], "pollIntervalSec": 10}


@pytest.mark.parametrize("id", ["previous", "artifacts", "steps.a", "artifacts.a", " a", "steps"])
def test_an_id_that_looks_like_a_reference_can_be_read_and_stored(id):
    whole = built(step(id), step("b", "{{steps." + id + ".output}}"))
    assert whole.children[1].prompt == (ir.Output(id),)
    check_recipe(whole)


def test_steps_alone_is_an_id_and_no_prefix():
    assert built(step("steps."), step("b", "{{steps..output}}")).children[1].prompt == (ir.Output("steps."),)


def test_a_stop_when_on_an_undeclared_name_is_no_condition():
    assert built(repeat("loop", A, stopWhen="{{nothing}} contains X")).children[0].until is None


def test_auto_inherits_the_model():
    whole = built(step("a", modelId="auto"), step("b", modelId="m", effortLevel="high"), modelId="auto")
    assert [(n.model, n.effort) for n in (whole, *whole.children)] == [(None, None), (None, None), ("m", "high")]
    whole = built(step("a", modelId="", effortLevel=""), modelId="m", effortLevel="low", description="Why")
    assert [(n.model, n.effort) for n in (whole, *whole.children)] == [("m", "low"), (None, None)]
    assert whole.description == "Why"


def revised(keep, *nodes):
    old = built(step("a", "{{task}}"), B, inputs={"task": "prompt"})
    return old, analyse_revision(old, keep, Source.of("new.yaml", yaml.safe_dump({"steps": [*nodes]})))


def test_a_revision_keeps_what_has_started_and_may_read_it():
    old, analysis = revised(1, step("b", "{{previous.output}} {{task}}"))
    assert analysis.diagnostics == ()
    assert analysis.recipe.children[0] == old.children[0]
    assert analysis.recipe.children[1].prompt == (ir.Previous(), " ", ir.Input("task"))
    assert revised(1)[1].recipe == replace(old, children=old.children[:1])


def test_a_revision_is_checked_as_a_whole():
    _, analysis = revised(1, step("a", "{{b.output}}"))
    assert [(found.code, found.line) for found in analysis.diagnostics] == [
        ("duplicate-id", 3),
        ("unknown-producer", 4),
    ]
    assert [found.code for found in revised(2, *(step(f"s{n}") for n in range(49)))[1].errors] == ["too-many-steps"]


@pytest.mark.parametrize("change", [{"inputs": {"new": ""}}, {"modelId": "other"}, {"effortLevel": "high"}])
def test_a_revision_may_repeat_the_recipes_settings_but_not_change_them(change):
    data = recipe(step("a", "{{task}}"), inputs={"task": ""}, modelId="auto", effortLevel="low")
    old = analyse_data(data).require()
    assert analyse_revision(old, 0, Source.of("new", json.dumps(data))).require() == old
    (error,) = analyse_revision(old, 0, Source.of("new", json.dumps(data | change))).errors
    assert error.message == f"a revision cannot change `{next(iter(change))}`"


def test_a_revision_cannot_remove_a_watch_that_a_kept_loop_needs():
    old = built(repeat("loop", A, stopWhen="w.terminal"), watch("w"))
    with pytest.raises(Refusal, match="`loop` waits for `w`"):
        analyse_revision(old, 1, Source.of("new", '{"steps": []}')).require()


@pytest.mark.parametrize(
    ("node", "complaint"),
    [
        (ir.Step("a", "x", (ir.Output("nobody"),)), "unknown-producer"),
        (ir.Step("a", "x", (ir.Input("undeclared"),)), "no recipe compiles to"),
        (ir.Repeat("a", (), 0, "abort"), "maxIterations"),
        (ir.Watch("a", "command", {"command": ("x",)}, {"pollIntervalSec": 0}), "pollIntervalSec"),
    ],
)
def test_ir_edited_by_hand_is_refused(node, complaint):
    with pytest.raises(Refusal, match=complaint):
        check_recipe(ir.Recipe("r", (node,)))


def test_data_that_is_not_json_is_refused():
    with pytest.raises(Refusal, match="plain JSON"):
        analyse_data(recipe(step("a", b"bytes")))


@pytest.mark.parametrize(
    ("nodes", "sessions"),
    [
        ([A, watch("w"), parallel("p", "all", B, step("c"))], (3, 3)),
        ([repeat("r", A, B, times=4, stopCondition=stop_file())], (2, 8)),
        ([repeat("r", repeat("q", A, times=2, at_cap="continue"), times=3, at_cap="continue")], (6, 6)),
        ([parallel("p", "any", sequence("s", A, B), sequence("t", watch("w"), step("c"), step("d")))], (2, 4)),
    ],
)
def test_the_least_and_most_sessions(nodes, sessions):
    assert count_sessions(built(*nodes)) == sessions


@settings(max_examples=60)
@given(recipes(), JSON_VALUES)
def test_ir_survives_storage_and_is_the_same_from_json_and_yaml(data, extra):
    data["steps"].append(watch("last", config={"extra": [extra]}))
    whole = analysed(data).require()
    check_recipe(decode_plan(encode_plan(make_plan(whole))).recipe)
    assert analysed(yaml.safe_dump(data, default_style='"', sort_keys=False), name="r.yaml").require() == whole


def test_the_schema_is_a_schema():
    jsonschema.Draft7Validator.check_schema(SCHEMA.schema)
    assert all(field["description"] for field in SCHEMA.schema["properties"].values())


@settings(max_examples=400)
@given(damaged_recipes())
def test_the_schema_and_the_parser_agree(data):
    assert SCHEMA.is_valid(data) == FIELD_CODES.isdisjoint(codes(data))


SCRAPS = [*"{}[]:,\"'\\\n\t#&*!|>-?%@`“\x00\u2028\ud800", "{{", "}}", "<<: ", "- ", "---\n", "&a ", "*a", "1e999", ""]


@settings(max_examples=500)
@given(st.sampled_from([rule.example for rule in RULES.values()]), st.data())
def test_no_text_gives_a_traceback(text, data):
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(text)))
        text = text[:start] + data.draw(st.sampled_from(SCRAPS)) + text[start + data.draw(st.integers(0, 12)) :]
    for name in ("r.json", "r.yaml"):
        analysis = analysed(text, name=name)
        assert (analysis.recipe is None) == bool(analysis.errors)
        assert all(1 <= found.line <= text.count("\n") + 1 and found.help for found in analysis.diagnostics)
        (render_text(analysis.diagnostics) + render_github(analysis.diagnostics)).encode()


def before_by_the_machines(whole):
    """Pairs of leaves such that the second cannot start until the first has had its turn, read from the edges alone."""
    machines = {machine.region: machine for machine in lower(whole)}
    nodes = {node.id: node for node in ir.descendants(whole)}
    leaves = {id for id, node in nodes.items() if isinstance(node, ir.Leaf)}

    def started(region, blocked):
        """The leaves that a region can start while `blocked` never ends, and whether the region itself can end."""
        machine = machines[region]
        states = {state.name: state for state in machine.states}
        seen, pending, found = set(), [machine.states[0].name], set()
        while pending:
            if (name := pending.pop()) in seen:
                continue
            seen.add(name)
            state = states[name]
            found.add(state.node)
            branches = [started(b.id, blocked) for b in nodes[state.node].children] if state.phase == "joining" else []
            found = found.union(*(inner for inner, _ in branches))
            if state.node != blocked and all(ends for _, ends in branches):
                pending += [edge.dest for edge in machine.edges if edge.source == name]
        return found, "done" in seen

    return {(first, second) for first in leaves for second in leaves - started("", first)[0]}


@settings(max_examples=60)
@given(recipes())
def test_happens_before_agrees_with_the_machines(data):
    for node in nodes_of(data):
        node |= {"onMaxIterations": "continue"} if node["type"] == "repeat" else {}  # So that every loop can be passed.
        node.pop("stopWhen", None)  # So that the only references are those put in below.
    expected = before_by_the_machines(analysed(data).require())
    leaves = [node for node in nodes_of(data) if node["type"] in ("step", "watch")]
    for producer in leaves:
        for leaf in leaves:
            holder, key = (leaf, "prompt") if leaf["type"] == "step" else (leaf["config"], "text")
            holder[key] = "{{steps." + producer["id"] + ".output}}"
        text = json.dumps(data, indent=1)
        lines = [number for number, line in enumerate(text.split("\n"), 1) if "{{" in line]
        refused = {found.line for found in analysed(text).errors}
        readers = {leaf["id"] for leaf, line in zip(leaves, lines, strict=True) if line not in refused}
        assert readers == {second for first, second in expected if first == producer["id"]}
