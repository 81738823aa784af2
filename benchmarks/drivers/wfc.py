"""wfc through its Python API, with a function as the agent."""

import asyncio

import wfc
from benchmarks.drivers.recipe import write_recipe
from benchmarks.drivers.trial import Trial

trial = Trial()


async def agent(turn: wfc.Turn) -> str:
    return trial.work()


async def run_all() -> None:
    # The peers put no limit on steps at once, either.
    runs = (client.run(workflow, limits={"max_parallel": trial.shape.width}) for _ in range(trial.shape.runs))
    assert {run.status for run in await asyncio.gather(*runs)} == {"completed"}


workflow = wfc.compile(write_recipe(trial), workspace=trial.folder)
client = wfc.AsyncClient(trial.database, agents={"agent": agent})
with asyncio.Runner() as runner, client._runs.store.database.engine.connect() as connection:
    trial.measure(lambda: runner.run(run_all()), connection.exec_driver_sql("PRAGMA synchronous").scalar_one())
