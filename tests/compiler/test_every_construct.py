"""One recipe with every construct, through each of the compiler's outputs."""

import jsonschema
import pytest

from tests.compiler.wfc_recipes import APPROVED, REVIEW, STRINGS, attempt, by_verdict, command, each, node
from tests.support.recipes import parallel, recipe, repeat, step
from wfc_compiler.analysis.pipeline import analyse_data
from wfc_compiler.analysis.sessions import count_sessions
from wfc_compiler.emit.diagrams import draw_recipe
from wfc_compiler.recipe_format import json_schema

ROUNDS = repeat("rounds", step("code", "Do {{item}}.", retries=1), REVIEW, times=3, until=APPROVED)
ITEMS = each(ROUNDS, by_verdict(approved=[step("note")], default=[]), items="tickets", isolate=True)
RECIPE = recipe(
    attempt(ITEMS, onFailure=[step("mend")], finally_=[command("tidy")]),
    parallel("both", "all", step("left"), step("right", when="len(tickets) > 1")) | {"isolate": True},
    node("approval", "ok", message="Ship?"),
    inputs={"tickets": STRINGS},
)


@pytest.fixture
def compiled():
    return analyse_data(RECIPE, dialect="wfc").require()


@pytest.mark.parametrize("language", ["mermaid", "dot"])
def test_its_diagram(compiled, language, snapshot):
    assert draw_recipe(compiled).render(language) == snapshot


def test_its_bound_on_agent_sessions(compiled):
    # With no tickets only `left` runs. With five, each has three rounds of two attempts and a review, and a note.
    assert count_sessions(compiled) == (1, 5 * (3 * 3 + 1) + 1 + 2)


def test_only_its_own_dialects_schema_accepts_it():
    assert jsonschema.Draft7Validator(json_schema("wfc")).is_valid(RECIPE)
    assert not jsonschema.Draft7Validator(json_schema("kiro")).is_valid(RECIPE)
