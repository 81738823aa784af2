"""The explorer against brute force, and its witnesses against the driver."""

import pytest

from tests.scenarios.brute_force import BruteForce
from tests.scenarios.small_recipes import program_of, random_recipe
from wfc_runtime.testing.explore.explorer import Explorer
from wfc_runtime.testing.scenarios.expectations import mismatches
from wfc_runtime.testing.scenarios.play import play


def seeds(quick, long):
    return [*range(quick), *(pytest.param(seed, marks=pytest.mark.sweep) for seed in range(quick, long))]


@pytest.mark.parametrize("seed", seeds(50, 500))
def test_it_finds_what_brute_force_finds_and_by_ways_as_short(seed):
    program = program_of(random_recipe(seed, leaves=3))
    findings, truth = Explorer(program).findings, BruteForce(program)

    shortest = {}
    for finding in findings:
        node = finding.outcome and finding.outcome.node
        if finding.topic in ("ending", "wait", "forever"):
            key = finding.status, (node, finding.expect.reason) if finding.topic == "wait" else node
            shortest[key] = min(finding.way.length, shortest.get(key, finding.way.length))
    assert shortest == truth.shortest
    assert {(f.outcome.node, f.outcome.detail) for f in findings if f.topic == "unresolved"} == truth.unresolved
    assert {(f.outcome.node, step) for f in findings for step in f.steps} == truth.unmet


@pytest.mark.parametrize("seed", seeds(24, 500))
def test_witnesses_replay_and_the_suite_reaches_every_outcome(seed):
    program = program_of(random_recipe(seed, leaves=3 + seed % 5, caps=(1, 2, 5), awkward=seed % 2))
    explorer, reached = Explorer(program), set()

    for scenario in map(explorer.witness, explorer.findings):
        assert not list(mismatches(scenario.expect, play(program, scenario))), scenario
    for _, scenario in explorer.suite():
        played = play(program, scenario)
        assert not list(mismatches(scenario.expect, played)), scenario
        reached |= played.outcomes
    assert reached.issuperset(explorer.outcomes())
