"""One turn on a running agent: send the text, follow what comes back, and judge what it came to."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Collection
from typing import Any

from msgspec.structs import replace

from wfc_compiler.text import one_line
from wfc_runtime.agents.acp import wording
from wfc_runtime.agents.acp.agent import RunningAgent
from wfc_runtime.agents.acp.approvals import Approvals
from wfc_runtime.agents.acp.bookmark import Bookmark
from wfc_runtime.agents.acp.commands import Commands
from wfc_runtime.agents.acp.errors import AgentError
from wfc_runtime.agents.acp.faults import Trouble, is_notice, trouble_of
from wfc_runtime.agents.acp.follow_ups import REMINDERS, FollowUps
from wfc_runtime.agents.acp.log import TurnLog
from wfc_runtime.agents.acp.opening import open_session, until_quiet
from wfc_runtime.agents.acp.setup import Setup
from wfc_runtime.agents.acp.transcript import Transcript
from wfc_runtime.agents.profiles.brief import STEP_SERVER
from wfc_runtime.agents.profiles.inspector import Inspector, Update
from wfc_runtime.agents.profiles.tool_calls import ToolCall, is_step_tool
from wfc_runtime.agents.step_tools.base import ToolContext
from wfc_runtime.agents.step_tools.run_command import RunCommand
from wfc_runtime.messages import MAX_OUTPUT_BYTES, Failed, Faulted, Finished, Suspended, Turn, TurnResult
from wfc_runtime.permissions.gate import Gate
from wfc_runtime.ports import WorkContext
from wfc_runtime.sandbox.sandbox import Sandbox
from wfc_runtime.system.processes import OutputTooLarge

_MAX_NUDGES = 50
_CANCEL_SECONDS = 3.0
_WAIT_CHECK_SECONDS = 2.0
_MAX_SILENT_WAIT_SECONDS = 60  # An agent that means to wait longer for its provider is stopped, and the step waits.


class Exchange:
    def __init__(self, agent: RunningAgent, setup: Setup, turn: Turn, context: WorkContext) -> None:
        self._agent, self._spec = agent, setup.spec
        self._log = TurnLog(context, agent.brief.environment)
        self._transcript = Transcript(self._log, self._only_reports)
        # Set when wfc stops the turn: for a request that nobody is there to answer, or for a long wait.
        self._stopped: asyncio.Future[Suspended | Trouble] = asyncio.get_running_loop().create_future()
        self._sandbox = None if setup.sandbox is None else Sandbox(lambda: gate.policy, setup.sandbox, context)
        gate: Gate = Gate(setup.policy, context, self._sandbox.confines if self._sandbox else None)
        self._commands = Commands(agent, self._sandbox, self._transcript, context)
        self._approvals = Approvals(agent, setup.spec, gate, self._commands, self._transcript, self._stop)
        self._step = ToolContext(
            turn, context, gate, self._approvals.permit, self._sandbox, agent.brief.command_tool, self._log.hide_secrets
        )
        self._inspector = Inspector("")
        self._tokens = 0  # Of this turn.
        self._cost: float | None = None  # Of the whole session.

    @property
    def awaits_reply(self) -> bool:
        """Whether the step may now wait for a person."""
        return self._step.signal == "warning" or any(ending.loop is None for ending in self._step.turn.endings)

    async def run(self, earlier: Bookmark | None, on_ready: Callable[[], None]) -> TurnResult:
        """`on_ready` is called just before the text is sent."""
        agent = self._agent
        agent.process.on_chatter = self._log.add_chatter
        try:
            await agent.start()
            agent.tool_server.step = self._step
            text = await open_session(agent, self._spec, self._step, earlier, self._log)
            on_ready()
            return await self._take_turn(text, earlier or Bookmark(agent.client.session_id, backend=agent.backend.name))
        except AgentError as error:
            return self._trouble(error).result(agent.backend.name, 0)
        finally:
            agent.fall_silent()
            self._transcript.flush()
            self._log.close()
            await self._commands.close()

    async def _take_turn(self, text: str, start: Bookmark) -> TurnResult:
        client, context = self._agent.client, self._step.context
        client.on_update, client.on_permission = self._take_update, self._approvals.answer
        await context.keep_session(str(start))
        try:
            ending = await self._see_through(text)
        except AgentError as error:
            ending = self._trouble(error)
        end = await self._count_use(start)
        if isinstance(ending, Trouble):
            throttles = 0 if self._transcript.used_tools else start.throttles
            end = replace(end, throttles=throttles + (ending.cause == "throttle"))
            self._transcript.flush()  # For a back end that stands in to read.
            ending = ending.result(self._agent.backend.name, throttles)
        if isinstance(ending, Finished) or (isinstance(ending, Suspended) and self._transcript.used_tools):
            ending = replace(ending, backends=(self._agent.backend.name,))
        if end != start or isinstance(ending, Suspended):
            await context.keep_session(str(end))
        return replace(ending, usage=end.use_since(start))

    async def _see_through(self, text: str) -> TurnResult | Trouble:
        """The output is its answer to the text, and not what it says when it is sent back for something."""
        follow_ups = FollowUps(self._spec, self._step, self._transcript.has_named)
        answer = await self._judge(await self._converse(text))
        if not isinstance(answer, Finished):
            return answer
        while follow_up := await follow_ups.next():
            self._log.add("note", f"sent back: {follow_up}")
            self._transcript.withdraw_message()
            ending = await self._judge(await self._converse(follow_up), needs_text=False)
            if not isinstance(ending, Finished):
                return ending
        if follow_ups.lacks_result:
            name = self._agent.backend.name
            return Failed(f"{name}: the model did not call `submit_result` properly, after {REMINDERS} reminders")
        return replace(answer, result=self._step.result)

    async def _converse(self, text: str) -> str:
        """Send the text, and return the reason why the agent stopped."""
        for _ in range(_MAX_NUDGES):
            reason = await self._prompt(text)
            if self._stopped.done() or not (self._approvals.refused and self._gave_up(reason)):
                return reason
            text = wording.after_refusal(self._approvals.refused)
            self._approvals.refused.clear()
            self._transcript.withdraw_message()
        return "cancelled"

    def _gave_up(self, reason: str) -> bool:
        """Some agents give up the whole turn at a refusal, without telling the model."""
        unanswered = not self._step.has_reported and not self._transcript.final_message()
        return reason == "cancelled" or (reason == "end_turn" and unanswered)

    async def _prompt(self, text: str) -> str:
        client = self._agent.client
        self._inspector = self._agent.launch.inspector(client.session_id)
        prompt = asyncio.create_task(client.prompt(text))
        watcher = asyncio.create_task(self._watch_for_long_wait())
        try:
            endings: list[asyncio.Future[Any]] = [prompt, self._stopped]
            await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
            if self._stopped.done():
                await asyncio.wait([prompt], timeout=_CANCEL_SECONDS)
                if not prompt.done() or prompt.exception():
                    return "cancelled"
        except asyncio.CancelledError:
            await client.cancel()
            raise
        finally:
            watcher.cancel()
            prompt.cancel()
            with contextlib.suppress(asyncio.CancelledError, AgentError, OutputTooLarge):
                await prompt
        reason, tokens = prompt.result()
        self._tokens += tokens
        if not self._agent.backend.profile.tested:  # The end of its message may come after the end of its turn.
            await until_quiet(lambda: self._transcript.size)
        return reason

    async def _watch_for_long_wait(self) -> None:
        while True:
            await asyncio.sleep(_WAIT_CHECK_SECONDS)
            wait = await self._inspector.current_wait()
            if wait and wait.until > time.time() + _MAX_SILENT_WAIT_SECONDS:
                self._stop(replace(self._trouble(AgentError(wait.reason, 429)), until=wait.until))
                await self._agent.client.cancel()
                return

    def _stop(self, why: Suspended | Trouble) -> None:
        if not self._stopped.done():
            self._stopped.set_result(why)

    def _take_update(self, update: Update) -> None:
        self._inspector.observe(update)
        if self._inspector.starts_over(update):
            self._transcript.withdraw_message()
        if update.session_update == "usage_update" and update.cost and update.cost.currency == "USD":
            self._cost = update.cost.amount
        self._transcript.take(update)
        if self._transcript.size > MAX_OUTPUT_BYTES:
            self._agent.process.overflow()

    async def _judge(self, reason: str, *, needs_text: bool = True) -> TurnResult | Trouble:
        """Evidence comes first. Only a turn with no signal and no tool call is judged by what it says."""
        if self._stopped.done():
            return self._stopped.result()
        name, transcript, reported = self._agent.backend.name, self._transcript, self._step.has_reported
        asides: Collection[str] = await self._inspector.asides() if transcript.has_several_messages else ()
        said = transcript.final_message(asides, or_before_signal=reported)
        if reason == "refusal":
            return Failed(f"{name}: the model refused the task{said and ': '}{one_line(said)}")
        if self._inspector.provider_failed:
            return self._trouble(AgentError(f"its provider gave no usable reply{said and ': '}{said}", 0))
        if not reported and not transcript.used_tools and is_notice(said):
            return self._trouble(AgentError(said, 0))
        if reason != "end_turn":
            return Faulted(f"{name}: the turn stopped early ({reason})")
        if needs_text and not (said or reported):
            lacking = "no text after its last tool call" if transcript.used_tools else "no text, tool call or signal"
            return Faulted(f"{name}: the model ended its turn with {lacking}")
        return Finished(said or self._step.message, streamed=bool(said))

    def _trouble(self, error: AgentError) -> Trouble:
        hide = self._log.hide_secrets
        data = {key: hide(value) if isinstance(value, str) else value for key, value in error.data.items()}
        return trouble_of(AgentError(hide(str(error)), error.code, data), hide(self._transcript.final_message()))

    async def _count_use(self, start: Bookmark) -> Bookmark:
        if total := await self._inspector.session_usage():
            return replace(start, tokens=max(total.tokens, start.tokens), cost=total.cost, throttles=0)
        cost = start.cost if self._cost is None else self._cost
        return replace(start, tokens=start.tokens + self._tokens, cost=cost, throttles=0)

    def _only_reports(self, call: ToolCall) -> bool:
        """Whether it calls one of the step's own tools, other than the one that stands in for a shell."""
        brief, shell = self._agent.brief, f"{STEP_SERVER}/{RunCommand.name}"
        accesses = self._agent.backend.profile.accesses(replace(call, status="in_progress"), brief)
        return any(is_step_tool(access, brief) and access.subject != shell for access in accesses)
