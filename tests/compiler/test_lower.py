import random
from collections import defaultdict

import pytest

from tests.support.random_recipes import random_recipe
from wfc_compiler.analysis.pipeline import analyse_data
from wfc_compiler.machine.plan import make_plan
from wfc_compiler.machine.states import ENDED, GATES, PHASES


@pytest.fixture(scope="module")
def machines():
    recipes = (analyse_data(random_recipe(random.Random(seed))).require() for seed in range(200))
    return [machine for recipe in recipes for machine in make_plan(recipe).machines]


def spread(starts, pairs):
    following = defaultdict(set)
    for source, dest in pairs:
        following[source].add(dest)
    seen, frontier = set(), set(starts)
    while frontier:
        seen |= frontier
        frontier = {dest for state in frontier for dest in following[state]} - seen
    return seen


def test_every_state_is_reachable(machines):
    for machine in machines:
        assert spread(["start"], ((e.source, e.dest) for e in machine.edges)) == {s.name for s in machine.states}


def test_every_state_has_a_way_to_an_end_without_a_cancel(machines):
    for machine in machines:
        ends = [state.name for state in machine.states if PHASES[state.phase].standing in ENDED]
        backwards = ((edge.dest, edge.source) for edge in machine.edges if edge.trigger != "cancel")
        assert spread(ends, backwards) == {state.name for state in machine.states}


def test_each_state_takes_the_triggers_that_its_phase_can_get(machines):
    for machine in machines:
        triggers = defaultdict(set)
        for edge in machine.edges:
            triggers[edge.source].add(edge.trigger)
        for state in machine.states:
            if state.phase == "done":
                assert not triggers[state.name]
            elif PHASES[state.phase].standing in ENDED:
                assert triggers[state.name] == {"retry"}
            else:
                assert "cancel" in triggers[state.name], state
                assert ("proceed" in triggers[state.name]) == (state.phase in GATES)
                assert not PHASES[state.phase].busy or triggers[state.name] & {"recover", "due"}, state
