"""The worker of `wfc worker`, with a function as its agent."""

import asyncio
from pathlib import Path

from benchmarks.drivers import shift
from wfc_compiler.analysis.pipeline import analyse_data
from wfc_compiler.machine.plan import make_plan
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.messages import Finished, Turn
from wfc_runtime.ports import WorkContext
from wfc_runtime.service.launch import Options, Target, prepare_run
from wfc_runtime.service.runs import Runs
from wfc_runtime.worker.scope import WorkerScope
from wfc_runtime.worker.worker import Worker
from wfc_runtime.workspace.project import Project


class Function:
    async def take_turn(self, turn: Turn, context: WorkContext) -> Finished:
        return Finished(shift.work(), "success")


async def fill_queue(count: int, length: int) -> None:
    steps = [{"type": "step", "id": f"s{n}", "agent": "function", "prompt": "work"} for n in range(length)]
    target = Target(LoadedPlan(make_plan(analyse_data({"name": "trial", "steps": steps}).require())))
    async with Runs(shift.URL) as runs:
        for _ in range(count):
            await runs.start(await prepare_run(target, Project(Path()), Options(), provided=["function"]), detach=True)


async def serve() -> None:
    worker = Worker(
        db=shift.URL,
        scope=WorkerScope([Path()], trust=True, agents={"function": Function()}),
        concurrency=shift.CONCURRENCY,
        heartbeat_timeout=30,
        drain_timeout=0,
        report=lambda news: None,
    )
    stop = asyncio.Event()
    shift.await_start()
    serving = asyncio.create_task(worker.serve(stop))
    await asyncio.to_thread(shift.await_end)
    stop.set()
    await serving


asyncio.run(fill_queue(*shift.LOAD) if shift.LOAD else serve())
