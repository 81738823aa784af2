"""The executor of real runs: agents and watches that are processes, in a workspace on disk."""

import asyncio
import logging
from collections.abc import Collection, Mapping
from pathlib import Path

import msgspec

from wfc_compiler.errors import Refusal
from wfc_runtime.agents.agent_set import AgentSet
from wfc_runtime.agents.dispatch import Dispatcher
from wfc_runtime.config import load_config
from wfc_runtime.core.events import CheckFile, FileChecked, Revised
from wfc_runtime.core.state import Stamp
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.engine.requests import Request, Revise
from wfc_runtime.messages import Failed, Poll, PollResult, Suspended, Turn, TurnResult, Work
from wfc_runtime.ports import Agent, Site, WorkContext
from wfc_runtime.sandbox.recovery import recover_sandboxes, settle_sandboxes
from wfc_runtime.service.revision import check_revision
from wfc_runtime.service.view import describe
from wfc_runtime.system.children import stop_runs, stop_work
from wfc_runtime.system.processes import OutputTooLarge, Spawner
from wfc_runtime.watches import handler_for
from wfc_runtime.workspace.run_dirs import make_run_dir
from wfc_runtime.workspace.stop_files import check_file, stamp_files

NOTIFY_SECONDS = 30
NOTIFIED = ("id", "recipe", "label", "status", "workspace", "pauses", "summary", "next")

logger = logging.getLogger(__name__)


class LiveExecutor:
    def __init__(self, agents: bytes, provided: Mapping[str, Agent], *, checkpointed: bool = True) -> None:
        self._may_have_sandboxes = checkpointed
        self._provided = provided
        self._dispatcher = Dispatcher()
        self.use_agents(agents)

    def use_agents(self, agents: bytes) -> None:
        self._agents = msgspec.json.decode(agents, type=AgentSet)

    async def take_turn(self, turn: Turn, context: WorkContext) -> TurnResult:
        if self._may_have_sandboxes:
            await settle_sandboxes(context)
        if turn.run_dir:
            await asyncio.to_thread(make_run_dir, turn.run_dir)
        if provided := self._provided.get(turn.agent):
            return await provided.take_turn(turn, context)
        return await self._dispatcher.take_turn(self._agents, turn, context)

    async def poll(self, poll: Poll, context: WorkContext) -> PollResult:
        if self._may_have_sandboxes:
            await settle_sandboxes(context)
        if poll.run_dir:
            await asyncio.to_thread(make_run_dir, poll.run_dir)
        return await handler_for(poll.handler).poll(poll, context)

    async def check_file(self, check: CheckFile, site: Site) -> FileChecked | Failed:
        return await asyncio.to_thread(check_file, check, site.roots)

    async def stamp_files(self, paths: Collection[str], site: Site) -> dict[str, Stamp]:
        return await asyncio.to_thread(stamp_files, paths, site.roots)

    async def admit(self, command: str, work: Work, context: WorkContext) -> Failed | Suspended | None:
        return await self._agents.admit(command, work, context)

    async def kill(self, run_id: str, serials: Collection[int] | None) -> int:
        if serials is not None:
            return await stop_work(run_id, serials)
        stopped = await stop_runs([run_id])
        for block in await recover_sandboxes(run_id):
            logger.warning("the run %s: %s", run_id, block.reason)
        return stopped

    async def prepare(self, record: StoredRun, request: Request, keep: int) -> tuple[Revised | None, bytes]:
        agents, revised = self._agents.allowing(request.allow, request.allow_all), None
        if isinstance(request.control, Revise):
            revised, agents = await check_revision(record, request.control, keep, agents, self._provided)
        return revised, msgspec.json.encode(agents)

    async def announce(self, record: StoredRun) -> None:
        try:
            if command := (await asyncio.to_thread(load_config, None)).notify:
                view, spawner = describe(record), Spawner(env=record.environment)
                event = {key: getattr(view, key) for key in NOTIFIED}
                await spawner.run(
                    spawner.argv_of(command),
                    cwd=str(Path.home()),
                    stdin=msgspec.json.encode(
                        {"event": "waiting" if view.status == "running" else view.status, **event}
                    )
                    + b"\n",
                    timeout=NOTIFY_SECONDS,
                )
        except (Refusal, OSError, TimeoutError, OutputTooLarge) as error:  # The run itself is fine.
            logger.warning("`notify` failed for the run %s: %s", record.id, str(error) or "it took too long")
