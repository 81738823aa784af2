from collections import Counter

import pytest

from tests.durability.simulation import simulate
from wfc_runtime.testing.scenarios.clock import run_virtually

BATCH = 100
both_dialects = pytest.mark.parametrize("dialect", ["kiro", "wfc"])


def simulate_batch(batch, runs, folder, dialect, size=BATCH):
    seen = Counter()
    for seed in range(batch * size, (batch + 1) * size):
        try:
            seen += run_virtually(simulate(seed, runs, folder, dialect))
        except BaseException as error:
            error.add_note(f"seed {seed}")
            raise
    return seen


@both_dialects
def test_a_few_random_runs(dialect, runs, tmp_path):
    seen = simulate_batch(0, runs, tmp_path, dialect, size=30)
    assert seen["run completed"] and seen["run failed"] and seen["crash"]


@pytest.mark.slow
@both_dialects
def test_random_runs_agree_with_the_interpreter(dialect, runs, tmp_path):
    seen = simulate_batch(1, runs, tmp_path, dialect)
    controls = {"PauseRun", "Resume", "Reply", "Permit", "Cancel", "Retry", "Revised"}
    own = {"Approve", "copying", "merging", "blocked", "cleaning"} if dialect == "wfc" else {"stale", "capped"}
    assert {*controls, *own, "crash", "run completed", "run failed", "run aborted"} <= set(seen)


@pytest.mark.sweep
@both_dialects
@pytest.mark.parametrize("batch", range(500))
def test_a_hundred_thousand_seeds(batch, dialect, runs, tmp_path):
    seen = simulate_batch(batch, runs, tmp_path, dialect)
    assert seen["run completed"] + seen["run failed"] + seen["run aborted"] == BATCH
