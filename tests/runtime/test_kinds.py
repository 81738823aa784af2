"""Each kind of node has all its pieces."""

import random
from typing import get_args

from tests.support.random_recipes import random_recipe
from wfc_compiler.analysis.pipeline import analyse_data
from wfc_compiler.machine.plan import make_plan
from wfc_compiler.machine.states import PHASES
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.nodes.kinds import AnyExecution, behaviour_of
from wfc_runtime.core.region import Region

PLANS = [LoadedPlan(make_plan(analyse_data(random_recipe(random.Random(seed))).require())) for seed in range(100)]


def methods_named(plan):
    for machine in plan.tables.values():
        for edge in machine.edges:
            yield from ((edge.source, name) for name in (*edge.conditions, *edge.unless, *edge.before))
        yield from ((state.name, name) for state in machine.states if (name := PHASES[state.phase].on_enter))


def test_every_guard_and_action_belongs_to_its_node_or_to_the_region():
    names = set()
    for plan in PLANS:
        for state, name in methods_named(plan):
            node = plan.nodes.get(plan.states[state].node)
            assert hasattr(Region, name) or hasattr(behaviour_of(node), name), f"{state} needs {name}"
            names.add(name)
    assert len(names) > 25


def test_every_kinds_execution_can_be_read_back():
    opened = {behaviour_of(node).execution_type for plan in PLANS for node in plan.nodes.values()}
    assert opened <= set(get_args(AnyExecution)) and len(opened) >= 5
