import asyncio

import pytest

from tests.support.recipes import recipe, step
from wfc_compiler.analysis.pipeline import analyse_data
from wfc_compiler.machine.plan import make_plan
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.state import Settings
from wfc_runtime.engine.journal import Commit
from wfc_runtime.messages import Finished
from wfc_runtime.service.launch import new_record
from wfc_runtime.service.runs import Runs
from wfc_runtime.store.store import Store


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "state/runs.db")
    return request.getfixturevalue("postgres").new_database()


class Scripted:
    def __init__(self, answer):
        self._answer = answer

    async def take_turn(self, turn, context):
        return self._answer(turn)


class Bench:
    """Opens a database as often as separate processes would, and fills it."""

    def __init__(self, location, workspace):
        self.location, self._workspace, self._opened = location, workspace, []

    def open(self):
        self._opened.append(Store(self.location))
        return self._opened[-1]

    def record(self, *nodes, inputs=None, label=None, run_id=None, **fields):
        data = recipe(*nodes or [step("a")], inputs=dict.fromkeys(inputs or {}, "text"), **fields)
        settings = Settings((str(self._workspace),), inputs or {})
        return new_record(
            LoadedPlan(make_plan(analyse_data(data).require())), settings, 1e9, label=label, run_id=run_id
        )

    def drive(self, record, answer=lambda turn: Finished(turn.text, "success"), then=()):
        """Run it to rest, and again after each control. `record` is left as its driver had it."""

        async def drive():
            async with Runs(self.location, {"scripted": Scripted(answer)}) as runs:
                await runs.rest(await runs.start(record))
                for control in then:
                    await runs.rest(await runs.send(record.id, control))

        asyncio.run(drive())
        return record

    def commit(self, store, *records, answers=()):
        return store.commit([Commit(each, each.run.take_changes(), not each.epoch, answers) for each in records])

    def close(self):
        for store in self._opened:
            store.close()


@pytest.fixture
def bench(location, tmp_path):
    bench = Bench(location, tmp_path)
    yield bench
    bench.close()
