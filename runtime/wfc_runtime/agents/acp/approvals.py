"""Answers an agent's requests for permission from the step's policy."""

import asyncio
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from wfc_compiler.text import one_line
from wfc_runtime.agents.acp.agent import RunningAgent
from wfc_runtime.agents.acp.commands import Commands
from wfc_runtime.agents.acp.log import mended
from wfc_runtime.agents.acp.transcript import Transcript
from wfc_runtime.agents.agent_spec import AgentSpec
from wfc_runtime.agents.profiles.tool_calls import ToolCall, is_step_tool
from wfc_runtime.messages import Access, Suspended
from wfc_runtime.permissions.details import shown_arguments, shown_diff
from wfc_runtime.permissions.gate import Allowed, Gate, Refused
from wfc_runtime.permissions.path_patterns import glob_matcher

if TYPE_CHECKING:
    from acp import schema

_DETAILS_SECONDS = 3.0  # How long to wait for an update that says what a tool call would do.


class Approvals:
    def __init__(
        self,
        agent: RunningAgent,
        spec: AgentSpec,
        gate: Gate,
        commands: Commands,
        transcript: Transcript,
        suspend: Callable[[Suspended], None],
    ) -> None:
        """`suspend` stops the turn, for a request that nobody is there to answer."""
        self.refused: list[str] = []
        self._agent, self._spec, self._gate, self._transcript, self._suspend = agent, spec, gate, transcript, suspend
        self._commands = commands
        self._suspended = False
        self._one_at_a_time = asyncio.Lock()

    async def answer(self, request: "schema.ToolCallUpdate") -> bool | None:
        """Whether the call is allowed. None once the turn is being stopped."""
        call, accesses = await self._understand(request)
        self._transcript.announce(call)
        brief = self._agent.brief
        needed = [each for each in accesses if not is_step_tool(each, brief) and not self._reads_own_output(each)]
        decision: Allowed | Refused | None
        if not accesses:
            decision = Refused("it did not say what it does")
        elif any(each.capability == "mcp" and not self._spec.has_mcp_tool(each.subject) for each in needed):
            decision = Refused("this step's agent does not list that tool")
        else:
            decision = await self.permit(needed, call.inputs, confinable=self._commands.is_confinable(call))
        if isinstance(decision, Refused):
            return await self._refuse(call, accesses, decision.reason)
        if decision is None:
            return None
        await self._commands.expect(call, accesses, decision.confined)
        if self._agent.launch.on_allowed:
            await self._agent.launch.on_allowed(call)
        return True

    async def permit(
        self, accesses: list[Access], inputs: Mapping[str, Any] = {}, *, confinable: bool = False
    ) -> Allowed | Refused | None:
        """None once the turn is being stopped."""
        async with self._one_at_a_time:
            if self._suspended:
                return None
            decision = await self._gate.decide(*accesses, inputs=inputs, confinable=confinable)
            if not isinstance(decision, Suspended):
                return decision
            self._suspended = True
        self._suspend(decision)
        await self._agent.client.cancel()  # Before the answer, or the model would take it for a refusal.
        return None

    async def _refuse(self, call: ToolCall, accesses: list[Access], reason: str) -> bool:
        """ACP's refusal has no room for a reason, so the model is told in another way."""
        agent, what = self._agent, one_line(", ".join(map(str, accesses)) or call.title)
        self.refused.append(f"{what} ({reason})")
        self._transcript.log.add("note", f"refused {self.refused[-1]}")
        if agent.launch.on_refused:
            await agent.launch.on_refused(call, f"wfc refused {self.refused[-1]}.")
        elif agent.backend.profile.tested:
            await agent.client.cancel()  # Its next prompt gives the reason.
        return False

    async def _understand(self, request: "schema.ToolCallUpdate") -> tuple[ToolCall, list[Access]]:
        """A request may hold little more than an id, so it is joined to the call's updates."""
        deadline = time.monotonic() + _DETAILS_SECONDS
        while True:
            call = replace(self._transcript.calls.get(request.tool_call_id) or ToolCall(request.tool_call_id))
            call.merge(request)
            accesses = self._agent.backend.profile.accesses(call, self._agent.brief)
            if accesses or time.monotonic() >= deadline:
                return call, [_with_details(replace(each, subject=mended(each.subject)), call) for each in accesses]
            await self._transcript.next_call_update(deadline - time.monotonic())

    def _reads_own_output(self, access: Access) -> bool:
        policy, agent = self._gate.policy, self._agent
        spills = [pattern.replace("{session}", agent.client.session_id) for pattern in agent.launch.spills]
        return access.capability == "fs_read" and glob_matcher(spills, policy.roots)(policy.canonical(access).subject)


def _with_details(access: Access, call: ToolCall) -> Access:
    if access.capability == "fs_write" and call.edits:
        edits = [edit for edit in call.edits if edit.path == access.subject] or call.edits
        return replace(access, diff=shown_diff([(edit.path, edit.old or "", edit.new) for edit in edits]))
    if access.capability in ("mcp", "fs_write") and call.inputs and not access.arguments:
        return replace(access, arguments=shown_arguments(call.inputs))
    return access
