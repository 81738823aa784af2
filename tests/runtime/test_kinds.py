"""Each kind of node has all its pieces."""

import importlib
import pkgutil
import random
from typing import get_args

import pytest

from tests.support.random_language import random_wfc_recipe
from tests.support.random_recipes import random_recipe
from wfc_compiler import ir, nodes
from wfc_compiler.analysis.pipeline import analyse_data
from wfc_compiler.machine.plan import make_plan
from wfc_compiler.machine.states import PHASES
from wfc_compiler.nodes.rows import Phase, Table
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.nodes.kinds import AnyExecution, behaviour_of
from wfc_runtime.core.region import Region


@pytest.fixture(scope="module")
def plans(tmp_path_factory):
    recipes = []
    for seed in range(60):
        folder = tmp_path_factory.mktemp("includes")
        recipes += [random_recipe(random.Random(seed)), random_wfc_recipe(random.Random(seed), folder, isolate=True)]
    return [LoadedPlan(make_plan(analyse_data(data, dialect="wfc").require())) for data in recipes]


def tables_written():
    for module in pkgutil.iter_modules(nodes.__path__):
        for value in vars(importlib.import_module(f"{nodes.__name__}.{module.name}")).values():
            found = value.values() if isinstance(value, dict) else [value]
            yield from (table for table in found if isinstance(table, Table))


def methods_named(plan):
    for machine in plan.tables.values():
        for edge in machine.edges:
            yield from ((edge.source, name) for name in (*edge.conditions, *edge.unless, *edge.before))
        yield from ((state.name, name) for state in machine.states if (name := PHASES[state.phase].on_enter))


def test_random_recipes_reach_every_table_and_phase(plans):
    machines = [machine for plan in plans for machine in plan.tables.values()]
    used = {table.name for machine in machines for tables in machine.tables.values() for table in tables}
    assert {table.name for table in tables_written()} - {"region"} <= used
    assert {state.phase for machine in machines for state in machine.states} == set(Phase) == set(PHASES)


def test_every_guard_and_action_belongs_to_its_node_or_to_the_region(plans):
    for plan in plans:
        for state, name in methods_named(plan):
            node = plan.nodes.get(plan.states[state].node)
            assert hasattr(Region, name) or hasattr(behaviour_of(node), name), f"{state} needs {name}"


def test_every_kinds_execution_can_be_read_back(plans):
    opened = {behaviour_of(node).execution_type for plan in plans for node in plan.nodes.values()}
    assert opened <= set(get_args(AnyExecution)) and len(opened) == len(ir.KINDS)
