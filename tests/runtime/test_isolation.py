"""Whatever one run's agent, data or observer does, the runs that share its process and commits go on."""

import asyncio
import sys

import pytest

import wfc
from tests.support.recipes import recipe
from wfc_runtime.engine.storable import made_storable
from wfc_runtime.messages import Access, Finished, Polled, Suspended, Usage
from wfc_runtime.service.launch import Options, prepare_run
from wfc_runtime.service.runs import Runs

HALF_A_PAIR = "cut \ud83d"


def of_agent(name, tmp_path):
    return wfc.compile(recipe({"type": "step", "id": "a", "agent": name, "prompt": "go"}), workspace=tmp_path)


class Returns:
    def __init__(self, result):
        self.result = result

    async def take_turn(self, turn, context):
        await asyncio.sleep(0)
        return self.result


def together(tmp_path, result, subscriber=None):
    """How a run that gets `result` ends, and three healthy ones whose commits it shares."""

    async def main():
        agents = {"odd": Returns(result), "fine": Returns(Finished("ok"))}
        async with Runs(str(tmp_path / "runs.db"), agents) as runs:
            if subscriber:
                runs.subscribe(subscriber)
            workflows = [of_agent(name, tmp_path) for name in ("odd", "fine", "fine", "fine")]
            records = [await prepare_run(w._target, w._project, Options(), provided=agents) for w in workflows]
            ids = await asyncio.gather(*map(runs.start, records))
            await asyncio.gather(*map(runs.rest, ids), return_exceptions=True)
            return [runs.view(id) for id in ids]

    odd, *others = asyncio.run(main())
    assert [view.status for view in others] == ["completed"] * 3
    return odd


def test_half_a_surrogate_pair_in_a_request_for_access_is_stored_without_it(tmp_path):
    odd = together(tmp_path, Suspended("permission", HALF_A_PAIR, Access("shell", HALF_A_PAIR)))
    assert [(pause.reason, pause.access.subject) for pause in odd.pauses] == [("permission", "cut ?")]


def test_text_is_made_storable_at_any_depth():
    polled = Polled("idle", {HALF_A_PAIR: [(HALF_A_PAIR, 1, "é")]})
    assert made_storable(polled) == Polled("idle", {"cut ?": [("cut ?", 1, "é")]})


def test_data_that_cannot_be_committed_stops_only_its_own_run(tmp_path, caplog):
    odd = together(tmp_path, Finished("ok", usage=Usage(cost=1j)))
    assert [pause.reason for pause in odd.pauses] == ["interrupted"]
    assert f"gave up on the run {odd.id}" in caplog.text


def test_a_subscriber_that_raises_harms_no_run(tmp_path, caplog):
    assert together(tmp_path, Finished("ok"), lambda update: 1 / 0).status == "completed"
    assert "ZeroDivisionError" in caplog.text


async def leaks_cancellation(turn):
    task = asyncio.create_task(asyncio.sleep(60))
    task.cancel()
    await task


def exits(turn):
    sys.exit(3)


def runs_dry(turn):
    return next(iter(()))


def divides(turn):
    return 1 / 0


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (leaks_cancellation, "CancelledError"),
        (exits, "SystemExit: 3"),
        (runs_dry, "RuntimeError: the function raised StopIteration"),
        (divides, "ZeroDivisionError: division by zero"),
    ],
)
def test_a_function_that_raises_fails_its_step_and_leaves_a_traceback(tmp_path, function, error):
    with wfc.Client(tmp_path / "runs.db", agents={"f": function}) as client:
        view = client.run(of_agent("f", tmp_path), limits={"turn_timeout": 30})
        assert (view.status, view.nodes[0].error) == ("failed", error)
        assert any(f"in {function.__name__}" in line.text for line in client.log(view.id) if line.kind == "stderr")
