"""Expressions give the values that they should, and values are checked against their types."""

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.compiler.wfc_recipes import STRINGS, analysis_of, command, each, node
from tests.support.recipes import step
from tests.support.strategies import JSON_VALUES
from wfc_compiler import ir
from wfc_compiler.analysis.names import NODE_VALUES
from wfc_compiler.analysis.recipe_types import RecipeTypes
from wfc_compiler.values.checking import Mismatch, check_value, parse_value
from wfc_compiler.values.evaluate import Absent, evaluate, render

RESULT = {"verdict": "changes", "notes": "{{n}} é", "files": ["a.py", "b.py"]}
INPUTS = {"n": {"type": "integer"}, "odd-name/1": "prompt"}


def lookup(reference):
    known = {
        ir.NodeValue("review", "result"): RESULT,
        ir.Input("n"): 3,
        ir.Input("odd-name/1"): "",
        ir.Item("each", "item"): "x",
    }
    if reference not in known:
        raise Absent
    return known[reference]


def declared(written):
    return analysis_of(step("z", result={"f": written})).require().children[-1].result.properties["f"]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("n == 3.0 and n != -3 and n >= 3 and n <= 3e0", True),
        ("n < 3 or n > 3", False),
        ("true or false and false", True),
        ("not n == 4", True),
        ("'b' > 'a' and odd-name/1 == \"\"", True),
        ("review.result.files contains 'a.py' and not review.result.files contains 'a'", True),
        ("'é' in review.result.notes and review.result.verdict not in ['approved']", True),
        ("len(review.result.files) == 2 and len ('a\\n\\'\\d') == 5", True),
        ("review.output ?? previous.output ?? 'none' == 'none'", True),
        ("(len(review.output) > 0) ?? false", False),
        ("n == 3 or review.output == ''", True),
        ("[1, true] == [true, 1]", False),
    ],
)
def test_expressions(expression, value):
    assert evaluate(analysis_of(step("z", when=expression), inputs=INPUTS).require().children[-1].when, lookup) is value


@pytest.mark.parametrize(
    ("items", "template", "text"),
    [
        (["x"], "{{n}} {{review.result.verdict}} {{item}}", "3 changes x"),
        (["x"], "{{review.result.notes}}", "<review>{{n}} é"),
        (["x"], "{{review.result.files}}", '<review>["a.py", "b.py"]'),
        (["x"], "{{review.output ?? 'none'}} {{review.output ?? review.result.notes}}", "none <review>{{n}} é"),
        (["x"], "{{review.output ?? 2.0}} {{review.output ?? [true]}}", "2 [true]"),
        ("review.result.files", "{{item}}", "<review>x"),
        (["in {{previous.output}}"], "{{item}}", "<review>x"),
        ("[review.result.verdict]", "{{item}}", "x"),
    ],
)
def test_only_free_text_from_a_node_is_framed(items, template, text):
    recipe = analysis_of(each(step("z", template), items=items), inputs=INPUTS).require()

    def frame(expression, text):
        author = RecipeTypes(recipe).author_of(expression, "z")
        return f"<{author}>{text}" if author else text

    assert render(recipe.children[-1].children[0].prompt, lookup, frame) == text


def test_every_value_of_a_node_has_a_known_name():
    nodes = [
        command("r", result={"f": "string"}),
        node("approval", "ok", message="?", choices=["a"]),
        node("watch", "w", handler="command", config={"command": "x"}),
        node("try", "t", steps=[each(step("z"))], onFailure=[]),
    ]
    assert {name for each in ir.descendants(analysis_of(*nodes).require()) for name in each.values()} == NODE_VALUES


TICKET = {"type": "object", "properties": {"id": "integer", "tags": STRINGS | {"default": []}}}


@pytest.mark.parametrize(
    ("written", "value", "checked"),
    [
        ("integer", 3.0, 3),
        ("number", 3, 3),
        ("array", (1, None), [1, None]),
        ("object", {"a": {"b": 1}}, {"a": {"b": 1}}),
        (TICKET, {"id": 1, "other": "dropped"}, {"id": 1, "tags": []}),
        (TICKET, {"id": 1, "tags": None}, {"id": 1, "tags": []}),
    ],
)
def test_a_value_that_fits(written, value, checked):
    assert repr(check_value(declared(written), value)) == repr(checked)


@pytest.mark.parametrize(
    ("written", "value", "reasons"),
    [
        ("integer", True, ["`result` must be a whole number, but is `true`"]),
        ("integer", "3", ["`result` must be a whole number, but is the text `3`"]),
        ("number", float("nan"), ["`result` must be a number, but is `NaN`"]),
        ({"enum": [0, 1]}, False, ["`result` must be `0` or `1`, but is `false`"]),
        ({"enum": ["yes", "no"]}, "YES", ["`result` must be `yes` or `no`, but is the text `YES`"]),
        (TICKET, [], ["`result` must be an object, but is a list"]),
        (TICKET, {"id": 1, "Tags": []}, ["`result` has no field `Tags`; did you mean `tags`?"]),
        (
            TICKET,
            {"tags": ["a", None]},
            ["`result.id` is missing; it must be a whole number", "`result.tags.1` must be text, but is `null`"],
        ),
    ],
)
def test_a_value_that_does_not_fit_is_given_its_reasons(written, value, reasons):
    with pytest.raises(Mismatch) as mismatch:
        check_value(declared(written), value)
    assert mismatch.value.reasons == reasons


@pytest.mark.parametrize(("written", "value"), [("string", "\ud800"), ("array", [object()])])
def test_what_json_cannot_hold_is_refused(written, value):
    with pytest.raises(Mismatch, match=r"cannot be stored|not UTF-8"):
        check_value(declared(written), value)


@pytest.mark.parametrize(
    ("written", "text", "value"),
    [
        ("string", " 3\n", " 3\n"),
        ("integer", " 3\n", 3),
        ("boolean", "true", True),
        ({"enum": ["1", "b"]}, "1\n", "1"),
        (STRINGS, '["é"]', ["é"]),
    ],
)
def test_typed_text(written, text, value):
    assert parse_value(declared(written), text, "input") == value


TYPES = [
    declared(written) for written in ("string", "integer", "number", "boolean", STRINGS, {"enum": [0, 1.5]}, TICKET)
]


@given(st.sampled_from(TYPES), JSON_VALUES)
def test_the_check_agrees_with_the_json_schema(wanted, value):
    try:
        fits = jsonschema.Draft7Validator(wanted.json_schema()).is_valid(check_value(wanted, value))
        assert fits
    except Mismatch:
        assert not jsonschema.Draft7Validator(wanted.json_schema()).is_valid(value)
