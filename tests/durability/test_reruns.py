"""A rerun of an edited random recipe ends as a fresh run would, and starts nothing that it could have reused."""

from collections import Counter

import pytest

from tests.durability.reruns import simulate_rerun
from wfc_runtime.testing.scenarios.clock import run_virtually

# A Kiro recipe has stop files, which only git can put back.
WITH_GIT = pytest.mark.parametrize("dialect", ["kiro", "wfc"])


def simulate(seeds, runs, folder, dialect, git):
    seen = Counter()
    for seed in seeds:
        try:
            seen += run_virtually(simulate_rerun(seed, runs, folder, dialect, git))
        except BaseException as error:
            error.add_note(f"seed {seed}")
            raise
    assert seen["reused"] >= seen["owed"] > 0 and seen["started"] > 0
    return seen


def test_a_few_reruns(runs, tmp_path):
    seen = simulate(range(20), runs, tmp_path, "wfc", git=False)
    assert {"text", "insert", "none"} <= set(seen)


def test_a_race_that_ended_an_iteration_is_not_paid_for_again(runs, tmp_path):
    simulate([1226, 2189, 3113, 4291], runs, tmp_path, "wfc", git=False)


def test_work_that_was_cancelled_is_reused_only_while_it_is_unchanged(runs, tmp_path):
    simulate([1510, 2525, 6011, 7690, 7956], runs, tmp_path, "wfc", git=False)


@pytest.mark.slow
@WITH_GIT
def test_reruns_put_the_files_back(dialect, runs, tmp_path):
    simulate(range(20), runs, tmp_path, dialect, git=True)


@pytest.mark.sweep
@pytest.mark.parametrize("batch", range(100))
def test_ten_thousand_reruns(batch, runs, tmp_path):
    simulate(range(100 * batch, 100 * (batch + 1)), runs, tmp_path, "wfc", git=False)


@pytest.mark.sweep
@WITH_GIT
@pytest.mark.parametrize("batch", range(20))
def test_two_thousand_reruns_with_their_files(batch, dialect, runs, tmp_path):
    simulate(range(50 * batch, 50 * (batch + 1)), runs, tmp_path, dialect, git=True)
