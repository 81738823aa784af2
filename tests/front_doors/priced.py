"""Runs whose turns cost known sums."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from tests.front_doors.stage import recipe
from wfc_runtime.messages import Finished, Usage
from wfc_runtime.service.launch import Options, find_target, prepare_run
from wfc_runtime.service.runs import Runs
from wfc_runtime.workspace.project import Project


class Priced:
    """Each turn takes 100 tokens and $0.25. It fails in the places named in `failing`, such as `a#2@1`."""

    def __init__(self, failing):
        self._failing = failing

    async def take_turn(self, turn, context):
        place = f"{turn.node}#{'.'.join(map(str, turn.iterations))}@{turn.attempt}"
        severity, message = ("error", "it went wrong") if place in self._failing else ("success", "")
        await asyncio.sleep(0.002)
        return Finished(f"said in {place}.", severity, message, Usage(100, 0.25))


def run_priced(stage, *steps, failing=(), then=(), suffix="workflow"):
    """The id of a run whose steps may name the agent `priced`, after the controls in `then`."""

    async def run():
        project = Project(stage.root)
        target = find_target(project, stage.scratch.write(f"priced.{suffix}.json", recipe(*steps)))
        async with Runs(stage.db, {"priced": Priced(failing)}) as runs:
            run_id = await runs.start(await prepare_run(target, project, Options(trust=True), provided=["priced"]))
            for control in then:
                await runs.wait(run_id)
                await runs.send(run_id, control)
            return (await runs.wait(run_id)).id

    with ThreadPoolExecutor() as threads:  # Playwright and Textual have this thread's event loop.
        return threads.submit(asyncio.run, run()).result()
