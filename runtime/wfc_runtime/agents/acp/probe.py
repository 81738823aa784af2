"""Starts an agent only to ask what it offers. No prompt is sent, so this costs nothing."""

import asyncio
import secrets
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from wfc_compiler.errors import Refusal
from wfc_runtime.agents.acp.models import offered_model
from wfc_runtime.agents.acp.session import AgentError, Session, scratch_folder
from wfc_runtime.agents.agent_spec import AgentSpec
from wfc_runtime.agents.backends import Backend
from wfc_runtime.agents.profiles.base import Brief
from wfc_runtime.system.processes import Mark, OutputTooLarge, environment, kill_marked


class Findings(Struct, frozen=True):
    version: str | None = None
    models: list[str] = []
    problem: str | None = None


async def probe(backend: Backend, workspace: Path | None) -> Findings:
    """With no workspace this is a health check, in an empty folder where no project's settings can act."""
    mark = Mark(f"probe{secrets.token_hex(4)}", 0)
    try:
        with scratch_folder() as scratch:
            brief = Brief(roots=(str(workspace or scratch),), scratch=scratch, environment=environment(mark, {}))
            session = Session(backend, brief, lambda data: None)
            async with session.running():
                await session.create([])
                await session.restrain()
                if workspace is None and await session.is_signed_out():
                    return Findings(problem="it is not signed in")
    except (AgentError, Refusal, OutputTooLarge) as error:
        return Findings(problem=str(error))
    finally:
        await kill_marked(mark.run_id)
    return Findings((session.agent.get("agentInfo") or {}).get("version"), session.models())


async def refuse_unknown_models(wanted: Sequence[tuple[AgentSpec, str | None]], workspace: Path) -> None:
    backends = {role.backend.name: role.backend for role, _ in wanted}
    found = dict(
        zip(backends, await asyncio.gather(*(probe(each, workspace) for each in backends.values())), strict=True)
    )
    problems = []
    for role, asked in wanted:
        if problem := found[role.backend.name].problem:
            raise Refusal(f"the back end `{role.backend.name}` does not work: {problem}\n`wfc doctor` checks it again")
        try:
            offered_model(role, asked, found[role.backend.name].models)
        except Refusal as refusal:
            problems.append(str(refusal))
    if problems:
        raise Refusal("\n\n".join(dict.fromkeys(problems)))
