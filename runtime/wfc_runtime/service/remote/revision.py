"""Revises a remote run, whose stored agents must stay fit for any worker."""

import asyncio
from pathlib import Path

import msgspec
from msgspec.structs import replace

from wfc_runtime.agents.agent_set import AgentSet, Choices
from wfc_runtime.agents.resolution import resolve_agents
from wfc_runtime.core.events import Revised
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.engine.requests import Request, Revise
from wfc_runtime.service.live import LiveExecutor
from wfc_runtime.service.revision import check_revision
from wfc_runtime.workspace.project import Project


async def prepare_remotely(
    record: StoredRun, request: Request, keep: int, folder: Path, usable: AgentSet
) -> tuple[Revised | None, bytes]:
    """As `Executor.prepare`. `folder` stands for the workspace here, and `usable` has the agents that work here."""
    agents = msgspec.json.decode(record.agents, type=AgentSet).allowing(request.allow, request.allow_all)
    if not isinstance(revise := request.control, Revise):
        return None, msgspec.json.encode(agents)
    here, project = replace(record, run=record.run.copy()), Project(folder)
    here.run.settings = replace(here.run.settings, roots=project.roots, project=None)
    names = await asyncio.to_thread(lambda: project.catalog.prompts())
    revised, checked = await check_revision(here, revise, keep, usable, provided=names)  # So none need be installed.
    agents = await asyncio.to_thread(
        resolve_agents, revised.plan.recipe, folder, project.config, Choices(), base=agents, elsewhere=True
    )
    return revised, msgspec.json.encode(replace(agents, protected=checked.protected))


class ControlExecutor(LiveExecutor):
    """For a process that only puts a control to a remote run that no worker is driving."""

    async def prepare(self, record: StoredRun, request: Request, keep: int) -> tuple[Revised | None, bytes]:
        return await prepare_remotely(record, request, keep, Path(record.home), replace(self._agents, specs={}))
