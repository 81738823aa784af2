"""DBOS with SQLite as its system database."""

import asyncio

from dbos import DBOS

from benchmarks.drivers.trial import Trial

trial = Trial()
shape = trial.shape


@DBOS.step()
def work() -> str:
    return trial.work()


@DBOS.step()
async def work_async() -> str:
    return trial.work()


@DBOS.workflow()
def in_order() -> None:
    for _ in range(shape.width * shape.rounds):
        work()


@DBOS.workflow()
async def side_by_side() -> None:
    for _ in range(shape.rounds):
        await asyncio.gather(*[work_async() for _ in trial.names])


def run_all() -> object:
    if shape.side_by_side:
        return asyncio.run(side_by_side())
    if shape.runs == 1:
        return in_order()
    handles = [DBOS.start_workflow(in_order) for _ in range(shape.runs)]
    return [handle.get_result() for handle in handles]


engine = DBOS(config={"name": "trial", "system_database_url": f"sqlite:///{trial.database}", "log_level": "ERROR"})
DBOS.launch()
with engine._sys_db.engine.connect() as connection:
    synchronous = connection.exec_driver_sql("PRAGMA synchronous").scalar_one()
trial.measure(run_all, synchronous)
DBOS.destroy()
