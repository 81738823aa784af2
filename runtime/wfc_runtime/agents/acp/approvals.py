"""Answers an agent's requests for permission from the step's policy."""

import asyncio
import time

from wfc_runtime.agents.acp.session import Session
from wfc_runtime.agents.acp.transcript import Transcript, merged
from wfc_runtime.agents.agent_spec import AgentSpec
from wfc_runtime.agents.profiles.base import STEP_SERVER, STEP_TOOLS, Json
from wfc_runtime.messages import Access, Suspended
from wfc_runtime.permissions.gate import Gate
from wfc_runtime.permissions.rules import path_matches
from wfc_runtime.ports import WorkContext

_DETAILS_SECONDS = 3.0  # How long to wait for an update that says what a tool call would do.
_OWN_TOOLS = {Access("mcp", f"{STEP_SERVER}/{tool}") for tool in STEP_TOOLS}
_CANCELLED = {"outcome": {"outcome": "cancelled"}}


class Approvals:
    def __init__(
        self, session: Session, role: AgentSpec, gate: Gate, transcript: Transcript, context: WorkContext
    ) -> None:
        self.suspended: asyncio.Future[Suspended] = asyncio.get_running_loop().create_future()
        self.refused: list[str] = []
        self._session, self._role, self._gate, self._transcript, self._context = (
            session,
            role,
            gate,
            transcript,
            context,
        )
        self._one_at_a_time = asyncio.Lock()

    async def answer(self, request: Json) -> Json:
        async with self._one_at_a_time:
            if self.suspended.done():
                return _CANCELLED
            call, accesses = await self._understand(request["toolCall"])
            self._transcript.announce(call)
            decision = await self._decide(accesses)
        if isinstance(decision, Suspended):
            self.suspended.set_result(decision)
            await self._session.cancel()
            return _CANCELLED
        if not decision:
            self.refused.append(
                ", ".join(map(str, accesses)) or f"`{call.get('title')}`, which did not say what it does"
            )
            self._context.log("note", f"refused {self.refused[-1]}")
        elif self._session.launch.on_allowed:
            self._session.launch.on_allowed(call)
        # Never `allow_always`: the agent would stop asking, or write the answer into its own settings.
        wanted = "allow_once" if decision else "reject_once"
        option = next((each for each in request.get("options") or () if each.get("kind") == wanted), None)
        return {"outcome": {"outcome": "selected", "optionId": option["optionId"]}} if option else _CANCELLED

    async def _understand(self, asked: Json) -> tuple[Json, list[Access]]:
        """A request may hold little more than an id, so it is joined to the call's updates."""
        deadline = time.monotonic() + _DETAILS_SECONDS
        while True:
            known = self._transcript.calls.get(asked["toolCallId"], {})
            call = merged(known, asked) | {"status": known.get("status")}
            accesses = self._session.backend.profile.accesses(call, self._session.brief)
            if accesses or time.monotonic() >= deadline:
                return call, accesses
            await self._transcript.next_call_update(deadline - time.monotonic())

    async def _decide(self, accesses: list[Access]) -> bool | Suspended:
        needed = [each for each in accesses if each not in _OWN_TOOLS and not self._reads_own_output(each)]
        unlisted = any(each.capability == "mcp" and not self._role.has_mcp_tool(each.subject) for each in needed)
        # Nobody is asked about one file of an edit that another file rules out.
        if not accesses or unlisted or any(self._gate.policy.judge(each) == "deny" for each in needed):
            return False
        for access in needed:
            if (decision := await self._gate.decide(access)) is not True:
                return decision
        return True

    def _reads_own_output(self, access: Access) -> bool:
        policy, session = self._gate.policy, self._session
        spills = [pattern.replace("{session}", session.id) for pattern in session.launch.spills]
        return access.capability == "fs_read" and path_matches(spills, policy.canonical(access).subject, policy.roots)
