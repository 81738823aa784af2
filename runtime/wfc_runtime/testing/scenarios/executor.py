"""Agents and watches that follow a scenario. Nothing here starts a program."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from typing import cast

from msgspec import UNSET

from wfc_compiler import ir
from wfc_compiler.analysis.pipeline import Context
from wfc_compiler.errors import Refusal
from wfc_runtime.core.events import CheckFile, FileChecked, Revised
from wfc_runtime.core.state import Iterations, Stamp
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.engine.requests import Request, Revise
from wfc_runtime.messages import (
    SEVERITY_OF_SIGNAL,
    Access,
    Capability,
    Failed,
    Faulted,
    Finished,
    Poll,
    Polled,
    PollResult,
    Suspended,
    Turn,
    TurnResult,
    Usage,
    Work,
)
from wfc_runtime.ports import Site, WorkContext
from wfc_runtime.service.revision import compile_revision
from wfc_runtime.testing.scenarios.files import write_files
from wfc_runtime.testing.scenarios.plain_values import filled_in
from wfc_runtime.testing.scenarios.scenario import (
    DEFAULT_POLL,
    DEFAULT_TURN,
    Scenario,
    ScriptedPoll,
    ScriptedTurn,
)
from wfc_runtime.testing.scenarios.scripts import Scripts
from wfc_runtime.workspace.stop_files import check_file, stamp_files


def result_of_turn(turn: ScriptedTurn, result_type: ir.ValueType | None) -> TurnResult:
    usage = Usage(turn.tokens, turn.cost) if turn.tokens or turn.cost else None
    if turn.asks:
        capability, _, subject = turn.asks.partition(":")
        access = Access(cast(Capability, capability), subject)
        return Suspended("permission", turn.message or f"it asks for {access}", access, usage=usage)
    match turn.fault:
        case "crash":
            return Faulted(turn.message or "the agent crashed", usage)
        case "provider":
            return Suspended("provider", turn.message or "the provider refused the request", usage=usage)
        case "fatal":
            return Failed(turn.message or "the agent could not work")
    given = turn.result
    if given is UNSET:
        given = None if turn.exit_code or turn.signal in ("error", "need_input") else {}
    result = filled_in(result_type, given) if result_type and given is not None else None
    severity = turn.signal and SEVERITY_OF_SIGNAL[turn.signal]
    return Finished(turn.output, severity, turn.message, usage, result=result, exit_code=turn.exit_code)


def result_of_poll(poll: ScriptedPoll) -> PollResult:
    match poll.fault:
        case "provider":
            return Suspended("provider", "the provider refused the request")
        case "fatal":
            return Failed("the handler could not work")
    return Polled(poll.outcome or "idle", None, poll.payload)


def _all_that_is_sent(turn: Turn) -> str:
    variables = turn.program.env.items() if turn.program else ()
    return "".join(f"{name}={value}\n" for name, value in variables) + turn.text


class ScriptedExecutor:
    def __init__(
        self, scenario: Scenario, ids: Collection[str], on_work: Callable[[Work, str | None], Awaitable[None]]
    ) -> None:
        """`on_work` is awaited as each poll begins, and as each turn does, with what it is sent."""
        self.idle_for_good: set[tuple[str, Iterations]] = set()  # Watches whose script has nothing more to bring.
        self.problems: list[str] = []  # Faults of the scenario, which must not pass for faults of a step.
        self._on_work = on_work
        self._turns = Scripts(scenario.steps, ids, DEFAULT_TURN)
        self._polls = Scripts(scenario.watches, ids, DEFAULT_POLL)

    async def take_turn(self, turn: Turn, context: WorkContext) -> TurnResult:
        scripted, _ = self._turns.take(turn.node, turn.iterations)
        await self._on_work(turn, _all_that_is_sent(turn))
        await self._perform(scripted, context)
        return result_of_turn(scripted, turn.result_type)

    async def poll(self, poll: Poll, context: WorkContext) -> PollResult:
        scripted, last = self._polls.take(poll.node, poll.iterations)
        await self._on_work(poll, None)
        with context.untimed():  # A long duration stands for days with no news, not for a handler that hangs.
            await self._perform(scripted, context)
        result = result_of_poll(scripted)
        if last and isinstance(result, Polled) and result.outcome == "idle":
            self.idle_for_good.add((poll.node, poll.iterations))
        return result

    async def check_file(self, check: CheckFile, site: Site) -> FileChecked | Failed:
        return check_file(check, site.roots)

    async def stamp_files(self, paths: Collection[str], site: Site) -> dict[str, Stamp]:
        return stamp_files(paths, site.roots)

    async def _perform(self, scripted: ScriptedTurn | ScriptedPoll, context: WorkContext) -> None:
        if scripted.duration:
            await asyncio.sleep(scripted.duration)
        try:
            write_files(scripted.writes, context.site.workspace, context.site.run_id)
        except Refusal as refusal:
            self.problems.append(str(refusal))
            raise

    async def prepare(self, record: StoredRun, request: Request, keep: int) -> tuple[Revised | None, bytes]:
        assert isinstance(request.control, Revise)
        return compile_revision(record, request.control, keep, Context()), record.agents

    # With no programs, rules or repository, the rest of an executor has nothing to do.

    async def admit(self, command: str, work: Work, context: WorkContext) -> None:
        pass

    async def kill(self, run_id: str, serials: Collection[int] | None) -> int:
        return 0

    def use_agents(self, agents: bytes) -> None:
        pass

    async def announce(self, record: StoredRun) -> None:
        pass
