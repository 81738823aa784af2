"""The explorer against brute force, and its witnesses against the driver."""

import pytest

from tests.scenarios.brute_force import BruteForce
from tests.scenarios.small_recipes import loaded_plan, random_recipe
from tests.scenarios.small_wfc_recipes import random_wfc_recipe
from tests.support.recipes import command, parallel, recipe, repeat, step, try_, watch
from wfc_runtime.testing.explore.explorer import Explorer
from wfc_runtime.testing.scenarios.expectations import mismatches
from wfc_runtime.testing.scenarios.outcomes import Outcome
from wfc_runtime.testing.scenarios.play import play

# Brute force also replies to steps, and cancels what waits, which lead nowhere new.
UNEXPLORED = ("cancelled", "cut_short", "waiting")


def seeds(quick, long):
    marks = ([] if seed < quick else pytest.mark.slow if seed < 25 else pytest.mark.sweep for seed in range(long))
    return [pytest.param(seed, marks=mark) for seed, mark in enumerate(marks)]


def shortest_ways(findings):
    shortest = {}
    for finding in findings:
        node = finding.outcome and finding.outcome.node
        if finding.topic in ("ending", "wait", "forever"):
            key = finding.status, (node, finding.expect.reason) if finding.topic == "wait" else node
            shortest[key] = min(finding.way.length, shortest.get(key, finding.way.length))
    return shortest


def assert_all_replay(plan):
    explorer, reached = Explorer(plan), set()
    for scenario in map(explorer.witness, explorer.findings):
        assert not list(mismatches(scenario.expect, play(plan, scenario))), scenario
    for _, scenario in explorer.suite():
        played = play(plan, scenario)
        assert not list(mismatches(scenario.expect, played)), scenario
        reached |= played.outcomes
    assert not set(explorer.outcomes()) - reached


@pytest.mark.parametrize("seed", seeds(12, 500))
def test_it_finds_what_brute_force_finds_and_by_ways_as_short(seed):
    plan = loaded_plan(random_recipe(seed, leaves=3))
    findings, truth = Explorer(plan).findings, BruteForce(plan)

    assert shortest_ways(findings) == truth.shortest
    unresolved = {outcome for outcome in truth.outcomes if outcome.kind == "unresolved"}
    assert {f.outcome for f in findings if f.topic == "unresolved"} == unresolved
    assert {(f.outcome.node, step) for f in findings for step in f.steps} == truth.unmet


@pytest.mark.parametrize("seed", seeds(12, 400))
def test_it_follows_typed_values_as_brute_force_does(seed):
    plan = loaded_plan(random_wfc_recipe(seed, leaves=3), "wfc")
    explorer, truth = Explorer(plan), BruteForce(plan)

    outcomes = {outcome for outcome in truth.outcomes if outcome.kind not in UNEXPLORED}
    assert {outcome for outcome in explorer.paths.reached if outcome.kind not in UNEXPLORED} == outcomes
    assert shortest_ways(explorer.findings).keys() == truth.shortest.keys()
    assert set(explorer.paths.unapproved) == truth.unapproved


@pytest.mark.parametrize("seed", seeds(10, 500))
def test_witnesses_replay_and_the_suite_reaches_every_outcome(seed):
    assert_all_replay(loaded_plan(random_recipe(seed, leaves=3 + seed % 5, caps=(1, 2, 5), awkward=seed % 2)))


@pytest.mark.parametrize("seed", seeds(10, 400))
def test_the_same_for_every_construct(seed):
    assert_all_replay(loaded_plan(random_wfc_recipe(seed, leaves=3 + seed % 5), "wfc"))


def test_a_latch_that_nothing_reads_again_still_tells_iterations_apart():
    early = repeat("early", step("a"), times=1, at_cap="continue", stopWhen="w.terminal")
    late = repeat("late", watch("w"), step("b"), times=5, at_cap="continue")
    assert_all_replay(loaded_plan(recipe(early, late, step("c"))))


def test_what_an_iteration_was_handed_counts_before_its_first_move():
    check = step("check", result={"ok": "boolean"})
    inner = repeat(
        "inner", check, at_cap="continue", until="check.result.ok", when="(last.check.result.ok ?? true) or true"
    )
    assert_all_replay(loaded_plan(recipe(repeat("outer", inner, at_cap="continue"), step("after")), "wfc"))


def test_a_branch_can_lose_a_race_to_an_earlier_one_that_neither_fails_nor_waits():
    sure = try_("sure", command("build"), handler=[])
    plan = loaded_plan(recipe(parallel("race", "any", sure, command("other"))), "wfc")
    assert Outcome("other", "failed") in Explorer(plan).outcomes()
    assert_all_replay(plan)
