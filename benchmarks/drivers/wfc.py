"""wfc through its Python API, with a function as the agent."""

import asyncio

import wfc
from benchmarks.drivers.trial import Trial

trial = Trial()


async def agent(turn: wfc.Turn) -> str:
    return trial.work()


def recipe() -> dict[str, object]:
    nodes: list[dict[str, object]] = [{"type": "step", "id": n, "agent": "agent", "prompt": "go"} for n in trial.names]
    if trial.shape.side_by_side:
        nodes = [{"type": "parallel", "id": "fan", "joinPolicy": "all", "branches": nodes}]
    if trial.shape.rounds > 1:
        cap = {"maxIterations": trial.shape.rounds, "onMaxIterations": "continue"}
        nodes = [{"type": "repeat", "id": "loop", "steps": nodes, **cap}]
    return {"name": "trial", "steps": nodes}


async def run_all() -> None:
    # The peers put no limit on steps at once, either.
    runs = (client.run(workflow, limits={"max_parallel": trial.shape.width}) for _ in range(trial.shape.runs))
    assert {run.status for run in await asyncio.gather(*runs)} == {"completed"}


workflow = wfc.compile(recipe(), workspace=trial.folder)
client = wfc.AsyncClient(trial.database, agents={"agent": agent})
with asyncio.Runner() as runner, client._runs.store.database.engine.connect() as connection:
    trial.measure(lambda: runner.run(run_all()), connection.exec_driver_sql("PRAGMA synchronous").scalar_one())
