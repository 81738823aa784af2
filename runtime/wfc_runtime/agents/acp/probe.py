"""Starts an agent only to ask what it offers. No prompt is sent, so this costs nothing."""

import asyncio
import os
import tempfile
from pathlib import Path

from msgspec import Struct

from wfc_compiler import ir
from wfc_compiler.errors import Refusal
from wfc_runtime.agents.acp.agent import RunningAgent
from wfc_runtime.agents.acp.errors import AgentError
from wfc_runtime.agents.acp.models import refuse_unknown_models
from wfc_runtime.agents.agent_set import AgentSet, Choices
from wfc_runtime.agents.backends import Backend
from wfc_runtime.agents.profiles.brief import Brief
from wfc_runtime.settings.refusals import Refusals
from wfc_runtime.system.processes import OutputTooLarge, Spawner


class Findings(Struct, frozen=True):
    version: str | None = None
    models: list[str] = []
    problem: str | None = None


async def probe(backend: Backend, workspace: Path | None) -> Findings:
    """With no workspace this is a health check, in an empty folder where no project's settings can act."""
    spawner = Spawner()
    with tempfile.TemporaryDirectory(prefix="wfc-", ignore_cleanup_errors=True) as empty:
        brief = Brief(roots=(os.path.realpath(workspace or empty),), environment=spawner.env)
        agent = RunningAgent(backend, brief, spawner)
        try:
            await agent.start(with_tools=False)
            await agent.client.create_session([], "")
            await agent.client.restrain()
            if workspace is None and await agent.client.is_signed_out():
                return Findings(problem="it is not signed in")
        except (AgentError, Refusal, OutputTooLarge) as error:
            return Findings(problem=str(error))
        finally:
            await agent.close()
            await spawner.stop()
    return Findings(agent.client.version, agent.client.models())


async def check_models(agents: AgentSet, recipe: ir.Recipe, choices: Choices, workspace: Path) -> None:
    """Refuse a model that its back end does not offer."""
    wanted = []
    for step in ir.descendants(recipe):
        if isinstance(step, ir.Step) and (spec := agents.specs.get(step.agent)):
            asked = step.model or recipe.model or choices.model
            wanted += [(each, asked) for each in spec.on_each_backend() if each.model_for(asked)]
    backends = {spec.backend.name: spec.backend for spec, _ in wanted}
    all_findings = await asyncio.gather(*(probe(backend, workspace) for backend in backends.values()))
    refusals = Refusals()
    for name, findings in zip(backends, all_findings, strict=True):
        with refusals.gathering():
            if findings.problem:
                message = f"the back end `{name}` does not work: {findings.problem}\n`wfc doctor` checks it again"
                raise Refusal(message, code="backend_unavailable")
            refuse_unknown_models([each for each in wanted if each[0].backend.name == name], findings.models)
    refusals.raise_any()
