from collections import Counter

import pytest

from tests.durability.simulation import simulate
from wfc_runtime.testing.scenarios.clock import run_virtually

BATCH = 100


def simulate_batch(batch, runs, folder):
    seen = Counter()
    for seed in range(batch * BATCH, (batch + 1) * BATCH):
        try:
            seen += run_virtually(simulate(seed, runs, folder))
        except BaseException as error:
            error.add_note(f"seed {seed}")
            raise
    return seen


@pytest.mark.parametrize("batch", range(3))
def test_random_runs_agree_with_the_interpreter(batch, runs, tmp_path):
    seen = simulate_batch(batch, runs, tmp_path)
    controls = {"PauseRun", "Resume", "Reply", "Permit", "Cancel", "Retry"}
    assert set(seen) == controls | {"crash", "completed", "failed", "aborted"}


@pytest.mark.sweep
@pytest.mark.parametrize("batch", range(1000))
def test_a_hundred_thousand_seeds(batch, runs, tmp_path):
    seen = simulate_batch(batch, runs, tmp_path)
    assert seen["completed"] + seen["failed"] + seen["aborted"] == BATCH
