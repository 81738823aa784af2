"""The worker of `wfc worker`, with a function as its agent."""

import asyncio
from pathlib import Path

from benchmarks.drivers import shift
from wfc_compiler.analysis import analyse_data
from wfc_compiler.plan import make_plan
from wfc_runtime.control import Runs
from wfc_runtime.core.program import Program
from wfc_runtime.launch import Options, Target, prepare_run
from wfc_runtime.messages import Finished, Turn
from wfc_runtime.ports import Link
from wfc_runtime.project import Project
from wfc_runtime.worker.post import Post
from wfc_runtime.worker.worker import Worker


class Function:
    async def take_turn(self, turn: Turn, link: Link) -> Finished:
        return Finished(shift.work(), "success")


async def fill_queue(count: int, length: int) -> None:
    steps = [{"type": "step", "id": f"s{n}", "agent": "function", "prompt": "work"} for n in range(length)]
    target = Target(Program(make_plan(analyse_data({"name": "trial", "steps": steps}).require())))
    async with Runs(shift.URL) as runs:
        for _ in range(count):
            await runs.start(await prepare_run(target, Project(Path()), Options(), provided=["function"]), detach=True)


async def serve() -> None:
    worker = Worker(
        db=shift.URL,
        post=Post([Path()], trust=True, agents={"function": Function()}),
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
