"""One turn of a coding agent: start it, open or load the step's session, send the text, and judge how it ended."""

import asyncio
import contextlib
from typing import Any

from msgspec.structs import replace

from wfc_compiler.errors import Refusal
from wfc_compiler.text import one_line
from wfc_runtime.agents.acp import wording
from wfc_runtime.agents.acp.approvals import Approvals
from wfc_runtime.agents.acp.bookmark import Bookmark
from wfc_runtime.agents.acp.faults import fault_of, is_notice
from wfc_runtime.agents.acp.models import offered_model
from wfc_runtime.agents.acp.session import AgentError, Session, scratch_folder
from wfc_runtime.agents.acp.step_tools import StepTools
from wfc_runtime.agents.acp.tool_server import ToolServer
from wfc_runtime.agents.acp.transcript import Transcript
from wfc_runtime.agents.agent_spec import AgentSpec
from wfc_runtime.agents.profiles.base import Brief, Json
from wfc_runtime.agents.servers import describe_server
from wfc_runtime.messages import Access, Failed, Faulted, Finished, Turn, TurnResult, Usage
from wfc_runtime.permissions.gate import Gate
from wfc_runtime.permissions.policy import Policy
from wfc_runtime.ports import WorkContext
from wfc_runtime.system.processes import MAX_OUTPUT_BYTES, Mark, OutputTooLarge, environment, kill_marked

_MAX_NUDGES = 10
_CANCEL_SECONDS = 3.0
_REPLAY_QUIET_SECONDS = 0.1


class _SessionLost(Exception):
    pass


async def take_turn(role: AgentSpec, policy: Policy, turn: Turn, context: WorkContext) -> TurnResult:
    try:
        try:
            return await _attempt(role, policy, turn, context, Bookmark.read(turn.session) if turn.session else None)
        except _SessionLost as error:
            context.log(
                "note", f"the agent session could not be loaded ({error}), so a new one is given its transcript"
            )
            await kill_marked(context.site.run_id, {turn.serial})
            return await _attempt(role, policy, turn, context, None)
    except (Refusal, OutputTooLarge) as error:
        await kill_marked(context.site.run_id, {turn.serial})
        return Failed(str(error))


async def _attempt(
    role: AgentSpec, policy: Policy, turn: Turn, context: WorkContext, earlier: Bookmark | None
) -> TurnResult:
    with scratch_folder() as scratch:
        brief = Brief(
            roots=context.site.roots,
            scratch=scratch,
            environment=environment(Mark(context.site.run_id, turn.serial), {}),
            instructions=wording.instructions(role, turn, policy),
            tools=policy.tools,
            servers=tuple(role.servers),
            guarded_reads=policy.restricts("fs_read"),
            free_search=not policy.restricts("web_search") and policy.judge(Access("web_search", "")) == "allow",
        )
        return await _Exchange(role, policy, turn, context, brief).run(earlier)


class _Exchange:
    def __init__(self, role: AgentSpec, policy: Policy, turn: Turn, context: WorkContext, brief: Brief) -> None:
        self._role, self._turn, self._context = role, turn, context
        self._tools = StepTools(context, turn.top_level)
        self._tool_server = ToolServer(self._tools)
        self._servers = [describe_server(name, file) for name, file in role.servers.items()]
        keys = (pair["value"] for server in self._servers for pair in server.get("env") or server.get("headers", ()))
        self._transcript = Transcript(context, (self._tool_server.secret, *keys))
        self._session = Session(role.backend, brief, self._transcript.take_stderr)
        self._approvals = Approvals(self._session, role, Gate(policy, context), self._transcript, context)
        self._session.on_update, self._session.on_permission = self._take_update, self._approvals.answer
        self._prompted = self._errored = False
        self._replayed = 0
        self._tokens = 0  # Of this turn.
        self._cost: float | None = None  # Of the whole session.

    async def run(self, earlier: Bookmark | None) -> TurnResult:
        usage = None
        try:
            async with self._session.running(), self._tool_server.serving():
                text = await self._open(earlier)
                start = earlier or Bookmark(self._session.id)
                await self._context.keep_session(str(start))
                try:
                    reason = await self._converse(text)
                except AgentError:
                    usage = await self._count_use(start)
                    raise
                usage = await self._count_use(start)
                return self._result(reason, usage)
        except AgentError as error:
            error.args = (self._transcript.redact(str(error)),)
            return fault_of(error, self._role.backend.name, usage, self._transcript.final_message())
        finally:
            self._transcript.close()

    async def _open(self, earlier: Bookmark | None) -> str:
        """Ready the session, and return what to say to it."""
        session, turn = self._session, self._turn
        over_http = session.offers("mcpCapabilities", "http")
        for server in self._servers:
            if "url" in server and not over_http:
                raise Refusal(
                    f"the back end `{session.backend.name}` cannot reach the MCP server `{server['name']}` by URL"
                )
        servers = [self._tool_server.describe(over_http), *self._servers]
        await (self._load(earlier.session, servers) if earlier else session.create(servers))
        await session.restrain()
        if model := offered_model(self._role, turn.model, session.models()):
            await session.choose_model(model)
        if (effort := turn.effort or self._role.effort) and not await session.choose_effort(effort) and not earlier:
            self._context.log(
                "note", f"{model or session.backend.name} has no effort `{effort}`, so its default is used"
            )
        if earlier:
            return wording.continuation(turn) if turn.again else turn.text
        text = wording.recap(await self._context.transcript(), turn) if turn.session else turn.text
        return text if session.launch.instructed else f"{session.brief.instructions}\n\nYour task:\n\n{text}"

    async def _load(self, earlier: str, servers: list[Json]) -> None:
        try:
            await self._session.load(earlier, servers)
        except AgentError as error:
            if isinstance(fault_of(error, "", None), Faulted):
                raise _SessionLost(error) from None
            raise
        seen = -1
        while seen != self._replayed:  # Gemini answers first, and replays the history afterwards.
            seen = self._replayed
            await asyncio.sleep(_REPLAY_QUIET_SECONDS)
        if not self._replayed and self._session.backend.profile.tested:
            raise _SessionLost("it is empty")  # The agent was killed before it had saved the prompt.

    async def _converse(self, text: str) -> str:
        """Send the text, and return the reason why the agent stopped."""
        self._prompted = True
        for _ in range(_MAX_NUDGES):
            reason = await self._prompt(text)
            # Some agents give up the whole turn at a refusal, without telling the model.
            gave_up = reason == "cancelled" or (reason == "end_turn" and self._transcript.ended_on_call)
            if self._approvals.suspended.done() or not (self._approvals.refused and gave_up):
                return reason
            if self._tools.signalled is not None and reason == "end_turn":
                return reason
            text = wording.after_refusal(self._approvals.refused)
            self._approvals.refused.clear()
            self._transcript.forget_messages()
        return "cancelled"

    async def _prompt(self, text: str) -> str:
        prompt = asyncio.create_task(self._session.prompt(text))
        try:
            endings: list[asyncio.Future[Any]] = [prompt, self._approvals.suspended]
            await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
            if self._approvals.suspended.done():
                await asyncio.wait([prompt], timeout=_CANCEL_SECONDS)
                if not prompt.done() or prompt.exception():
                    return "cancelled"
        except asyncio.CancelledError:
            await self._session.cancel()
            raise
        finally:
            prompt.cancel()
            with contextlib.suppress(asyncio.CancelledError, AgentError, OutputTooLarge):
                await prompt
        answer = prompt.result()
        self._tokens += (answer.get("usage") or {}).get("totalTokens") or 0
        return str(answer.get("stopReason"))

    def _take_update(self, update: Json) -> None:
        if update.get("sessionUpdate") == "usage_update":
            if (cost := update.get("cost") or {}).get("currency") == "USD":
                self._cost = cost["amount"]
        elif self._prompted:
            self._errored |= self._session.backend.profile.failed(update)
            self._transcript.take(update)
            if self._transcript.size > MAX_OUTPUT_BYTES:
                self._session.process.overflow()
        elif update.get("sessionUpdate", "").endswith(("_chunk", "tool_call", "tool_call_update")):
            self._replayed += 1

    async def _count_use(self, start: Bookmark) -> Usage:
        end = Bookmark(start.session, start.tokens + self._tokens, start.cost if self._cost is None else self._cost)
        if (meter := self._session.launch.meter) and (total := await meter(start.session)):
            end = Bookmark(start.session, max(total.tokens, start.tokens), total.cost)
        if end != start:
            await self._context.keep_session(str(end))
        return end.use_since(start)

    def _result(self, reason: str, usage: Usage) -> TurnResult:
        name, said, signalled = self._role.backend.name, self._transcript.final_message(), self._tools.signalled
        if self._approvals.suspended.done():
            return replace(self._approvals.suspended.result(), usage=usage)
        if reason == "refusal":
            return Failed(f"{name}: the model refused the task{said and ': '}{one_line(said)}", usage)
        if self._errored or is_notice(said):
            return fault_of(AgentError(said or "its provider failed", 0), name, usage)
        if reason != "end_turn":
            return Faulted(f"{name}: the turn stopped early ({reason})", usage)
        if not said and signalled is None and not self._transcript.calls:
            return Faulted(f"{name}: the model ended its turn with no text, tool call or signal", usage)
        return Finished(said or signalled or "", usage=usage, streamed=bool(said))
