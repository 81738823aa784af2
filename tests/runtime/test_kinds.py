"""Each kind of node has all its pieces."""

import random
from typing import get_args

import pytest

from tests.support.random_language import random_wfc_recipe
from tests.support.random_recipes import random_recipe
from wfc_compiler import ir
from wfc_compiler.analysis.pipeline import analyse_data
from wfc_compiler.machine.plan import make_plan
from wfc_compiler.machine.states import PHASES
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.nodes.kinds import AnyExecution, behaviour_of
from wfc_runtime.core.region import Region


@pytest.fixture(scope="module")
def plans():
    recipes = [make(random.Random(seed)) for make in (random_recipe, random_wfc_recipe) for seed in range(60)]
    return [LoadedPlan(make_plan(analyse_data(data, dialect="wfc").require())) for data in recipes]


def methods_named(plan):
    for machine in plan.tables.values():
        for edge in machine.edges:
            yield from ((edge.source, name) for name in (*edge.conditions, *edge.unless, *edge.before))
        yield from ((state.name, name) for state in machine.states if (name := PHASES[state.phase].on_enter))


def test_every_guard_and_action_belongs_to_its_node_or_to_the_region(plans):
    names = set()
    for plan in plans:
        for state, name in methods_named(plan):
            node = plan.nodes.get(plan.states[state].node)
            assert hasattr(Region, name) or hasattr(behaviour_of(node), name), f"{state} needs {name}"
            names.add(name)
    assert len(names) > 25


def test_every_kinds_execution_can_be_read_back(plans):
    opened = {behaviour_of(node).execution_type for plan in plans for node in plan.nodes.values()}
    assert (
        opened <= set(get_args(AnyExecution)) and len(opened) == len(ir.KINDS) - 1
    )  # No random recipe has an include.
