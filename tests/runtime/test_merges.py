"""Which isolated branches are merged, and in what order."""

import functools
from types import SimpleNamespace

import pytest

from tests.durability.copier import Copier
from tests.support.recipes import for_each, parallel, recipe, step
from tests.support.rig import Rig
from tests.support.script import FAIL, Script, after
from wfc_runtime.testing.scenarios.clock import run_virtually

NO_TROUBLE = SimpleNamespace(random=lambda: 1, choice=min)


@pytest.fixture
def merged(runs, tmp_path):
    async def play(node, table):
        with Rig(runs, tmp_path, Script(table), recorder=functools.partial(Copier, NO_TROUBLE)) as rig:
            await rig.start(recipe(node | {"isolate": True}), dialect="wfc")
            assert (await rig.rest()).status == "completed"
        spans = runs.store.load(rig.id, timeline=True)[0].timeline.spans
        return [str(span.ref) for span in spans if span.kind == "merge"]

    return lambda node, **table: run_virtually(play(node, table))


def test_branches_are_merged_as_declared_whichever_ends_first(merged):
    assert merged(parallel("p", "all", step("a"), step("b")), a=[after(5)]) == ["a", "b"]


def test_a_race_that_ends_in_a_tie_merges_one_winner(merged):
    assert merged(parallel("p", "any", step("a"), step("b"))) == ["a"]


def test_a_skipped_branch_does_not_take_the_winners_place(merged):
    assert merged(parallel("p", "any", step("a", when="false"), step("b"))) == ["b"]


def test_an_item_that_fails_is_not_merged(merged):
    each = for_each("each", ["x", "y", "z"], step("a"), onItemFailure="continue")
    assert merged(each, a=[after(1), FAIL, after(1)]) == ["each#1", "each#3"]
