"""Readies an agent's session for a turn: a new one or the step's earlier one, with its rules, model and effort."""

import asyncio
from collections.abc import Callable

from wfc_compiler.errors import Refusal
from wfc_runtime.agents.acp import wording
from wfc_runtime.agents.acp.agent import RunningAgent
from wfc_runtime.agents.acp.bookmark import Bookmark
from wfc_runtime.agents.acp.errors import AgentError
from wfc_runtime.agents.acp.faults import trouble_of
from wfc_runtime.agents.acp.log import TurnLog
from wfc_runtime.agents.acp.models import offered_model
from wfc_runtime.agents.agent_spec import AgentSpec
from wfc_runtime.agents.profiles.brief import Json
from wfc_runtime.agents.profiles.inspector import Update
from wfc_runtime.agents.servers import describe_server
from wfc_runtime.agents.step_tools.base import ToolContext
from wfc_runtime.messages import Turn

_QUIET_SECONDS = 0.1


class SessionLost(Exception):
    """The step's earlier session cannot be loaded."""


async def open_session(
    agent: RunningAgent, spec: AgentSpec, step: ToolContext, earlier: Bookmark | None, log: TurnLog
) -> str:
    """Returns what to say to it."""
    client, turn = agent.client, step.turn
    servers = _servers(agent, spec, log)
    if earlier and earlier.session == client.session_id:  # It has been kept since the step's last turn.
        return _next_text(turn)
    instructions = wording.instructions(
        spec, turn, step.gate.policy, step.context.site.run_id, sandboxed=agent.brief.sandboxed
    )
    if earlier:
        await _load(agent, earlier.session, servers, instructions)
    else:
        await client.create_session(servers, instructions)
    await client.restrain()
    if model := offered_model(spec, turn.model, client.models()):
        await client.choose_model(model)
    if (effort := turn.effort or spec.effort) and not await client.choose_effort(effort) and not earlier:
        log.add("note", f"{model or agent.backend.name} has no effort `{effort}`, so its default is used")
    if earlier:
        return _next_text(turn)
    record = await step.context.transcript()
    has_begun = turn.session or any(kind == "tool" for kind, _ in record)
    text = wording.recap(record, turn) if has_begun else turn.text
    return text if client.takes_instructions else f"{instructions}\n\nYour task:\n\n{text}"


async def until_quiet(count: Callable[[], int]) -> None:
    """Wait until a count of what the agent has sent stops changing."""
    seen = None
    while seen != count():
        seen = count()
        await asyncio.sleep(_QUIET_SECONDS)


def _next_text(turn: Turn) -> str:
    return wording.continuation(turn) if turn.again else turn.text


def _servers(agent: RunningAgent, spec: AgentSpec, log: TurnLog) -> list[Json]:
    over_http = agent.client.speaks_http
    servers = [agent.tool_server.describe(over_http)]
    servers += [describe_server(name, file, agent.brief.environment) for name, file in spec.servers.items()]
    for server in servers:
        # An agent that fails may print the request, with these keys.
        log.keep_secret(pair["value"] for pair in server.get("env") or server.get("headers", ()))
        if "url" in server and not over_http:
            problem = f"the back end `{agent.backend.name}` cannot reach the MCP server `{server['name']}` by URL"
            raise Refusal(problem, code="unsupported")
    return servers


async def _load(agent: RunningAgent, session: str, servers: list[Json], instructions: str) -> None:
    replayed = 0

    def count(update: Update) -> None:
        nonlocal replayed
        replayed += update.session_update.endswith(("_chunk", "tool_call", "tool_call_update"))

    agent.client.on_update = count
    try:
        await agent.client.load_session(session, servers, instructions)
    except AgentError as error:
        if trouble_of(error).cause == "other":
            raise SessionLost(error) from None
        raise
    await until_quiet(lambda: replayed)  # Gemini answers first, and replays the history afterwards.
    if not replayed and agent.backend.profile.tested:
        raise SessionLost("it is empty")  # The agent was killed before it had saved the prompt.
