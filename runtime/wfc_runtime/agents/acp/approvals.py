"""Answers an agent's requests for permission from the step's policy."""

import asyncio
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from wfc_runtime.agents.acp.agent import RunningAgent
from wfc_runtime.agents.acp.log import mended
from wfc_runtime.agents.acp.transcript import Transcript
from wfc_runtime.agents.agent_spec import AgentSpec
from wfc_runtime.agents.profiles.tool_calls import ToolCall, is_step_tool
from wfc_runtime.messages import Access, Suspended
from wfc_runtime.permissions.gate import Gate
from wfc_runtime.permissions.rules import path_matches

if TYPE_CHECKING:
    from acp import schema

_DETAILS_SECONDS = 3.0  # How long to wait for an update that says what a tool call would do.


class Approvals:
    def __init__(
        self,
        agent: RunningAgent,
        spec: AgentSpec,
        gate: Gate,
        transcript: Transcript,
        suspend: Callable[[Suspended], None],
    ) -> None:
        """`suspend` stops the turn, for a request that nobody is there to answer."""
        self.refused: list[str] = []
        self._agent, self._spec, self._gate, self._transcript, self._suspend = agent, spec, gate, transcript, suspend
        self._suspended = False
        self._one_at_a_time = asyncio.Lock()

    async def answer(self, request: "schema.ToolCallUpdate") -> bool | None:
        """Whether the call is allowed. None once the turn is being stopped."""
        call, accesses = await self._understand(request)
        self._transcript.announce(call)
        allowed = await self.permit(accesses)
        if allowed is False:
            self.refused.append(", ".join(map(str, accesses)) or f"`{call.title}`, which did not say what it does")
            self._transcript.log.add("note", f"refused {self.refused[-1]}")
        elif allowed and self._agent.launch.on_allowed:
            self._agent.launch.on_allowed(call)
        return allowed

    async def permit(self, accesses: list[Access]) -> bool | None:
        """Whether all of these are allowed. None once the turn is being stopped."""
        async with self._one_at_a_time:
            if self._suspended:
                return None
            decision = await self._decide(accesses)
            if not isinstance(decision, Suspended):
                return decision
            self._suspended = True
        self._suspend(decision)
        await self._agent.client.cancel()  # Before the answer, or the model would take it for a refusal.
        return None

    async def _understand(self, request: "schema.ToolCallUpdate") -> tuple[ToolCall, list[Access]]:
        """A request may hold little more than an id, so it is joined to the call's updates."""
        deadline = time.monotonic() + _DETAILS_SECONDS
        while True:
            call = replace(self._transcript.calls.get(request.tool_call_id) or ToolCall(request.tool_call_id))
            call.merge(request)
            accesses = self._agent.backend.profile.accesses(call, self._agent.brief)
            if accesses or time.monotonic() >= deadline:
                return call, [replace(each, subject=mended(each.subject)) for each in accesses]
            await self._transcript.next_call_update(deadline - time.monotonic())

    async def _decide(self, accesses: list[Access]) -> bool | Suspended:
        brief = self._agent.brief
        needed = [each for each in accesses if not is_step_tool(each, brief) and not self._reads_own_output(each)]
        unlisted = any(each.capability == "mcp" and not self._spec.has_mcp_tool(each.subject) for each in needed)
        # Nobody is asked about one file of an edit that another file rules out.
        if not accesses or unlisted or any(self._gate.policy.judge(each) == "deny" for each in needed):
            return False
        for access in needed:
            if (decision := await self._gate.decide(access)) is not True:
                return decision
        return True

    def _reads_own_output(self, access: Access) -> bool:
        policy, agent = self._gate.policy, self._agent
        spills = [pattern.replace("{session}", agent.client.session_id) for pattern in agent.launch.spills]
        return access.capability == "fs_read" and path_matches(spills, policy.canonical(access).subject, policy.roots)
