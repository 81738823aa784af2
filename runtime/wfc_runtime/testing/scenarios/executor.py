"""Agents and watches that follow a scenario. Nothing here starts a program."""

import asyncio
import itertools
import json
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, TypeVar, cast

from wfc_compiler.analysis.pipeline import Context
from wfc_compiler.diagnostics.rule import quote
from wfc_compiler.errors import Refusal
from wfc_runtime.core.events import CheckFile, FileChecked, Revised
from wfc_runtime.core.nodes.step import SIGNALS
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.engine.requests import Request, Revise
from wfc_runtime.messages import (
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
from wfc_runtime.testing.scenarios.scenario import DEFAULT_POLL, DEFAULT_TURN, Scenario, ScriptedPoll, ScriptedTurn
from wfc_runtime.workspace.roots import confine
from wfc_runtime.workspace.stop_files import check_file

Scripted = TypeVar("Scripted", ScriptedTurn, ScriptedPoll)
SEVERITIES = {signal: severity for severity, signal in SIGNALS.items()}


def result_of_turn(turn: ScriptedTurn) -> TurnResult:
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
    return Finished(turn.output, turn.signal and SEVERITIES[turn.signal], turn.message, usage)


def result_of_poll(poll: ScriptedPoll) -> PollResult:
    match poll.fault:
        case "provider":
            return Suspended("provider", "the provider refused the request")
        case "fatal":
            return Failed("the handler could not work")
    return Polled(poll.outcome or "idle", None, poll.payload)


def write_files(files: Mapping[str, Any], workspace: str) -> None:
    """Text is written as it is, and any other value as JSON."""
    for name, content in files.items():
        path = confine(name, [workspace])
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)  # Some file systems flush a file that is overwritten in place.
            path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
        except OSError as error:
            raise Refusal(f"the scenario cannot write {quote(name)}: {error.strerror}", code="file_error") from None


def _in_order(script: Sequence[Scripted]) -> Iterator[tuple[Scripted, bool]]:
    """Each item for as long as it lasts, and whether it is the last, which lasts for ever."""
    for item in script[:-1]:
        yield from itertools.repeat((item, False), item.times)
    yield from itertools.repeat((script[-1], True))


class ScriptedExecutor:
    def __init__(self, scenario: Scenario, on_work: Callable[[str], Awaitable[None]]) -> None:
        """`on_work` is awaited, with the node's id, as each turn or poll begins."""
        self.prompts: defaultdict[str, list[str]] = defaultdict(list)  # What each step's turns were sent.
        self.idle_for_good: set[str] = set()  # Watches whose script has nothing more to bring.
        self.problems: list[str] = []  # Faults of the scenario, which must not pass for faults of a step.
        self._on_work = on_work
        self._turns = {node: _in_order(script) for node, script in scenario.steps.items()}
        self._polls = {node: _in_order(script) for node, script in scenario.watches.items()}

    async def take_turn(self, turn: Turn, context: WorkContext) -> TurnResult:
        scripted, _ = next(self._turns[turn.node]) if turn.node in self._turns else (DEFAULT_TURN, True)
        self.prompts[turn.node].append(turn.text)
        await self._perform(scripted, turn, context)
        return result_of_turn(scripted)

    async def poll(self, poll: Poll, context: WorkContext) -> PollResult:
        scripted, last = next(self._polls[poll.node]) if poll.node in self._polls else (DEFAULT_POLL, True)
        await self._perform(scripted, poll, context)
        result = result_of_poll(scripted)
        if last and isinstance(result, Polled) and result.outcome == "idle":
            self.idle_for_good.add(poll.node)
        return result

    async def check_file(self, check: CheckFile, site: Site) -> FileChecked | Failed:
        return check_file(check, site.roots)

    async def _perform(self, scripted: ScriptedTurn | ScriptedPoll, work: Work, context: WorkContext) -> None:
        await self._on_work(work.node)
        if scripted.duration:
            await asyncio.sleep(scripted.duration)
        try:
            write_files(scripted.writes, context.site.workspace)
        except Refusal as refusal:
            self.problems.append(str(refusal))
            raise

    async def prepare(self, record: StoredRun, request: Request, keep: int) -> tuple[Revised | None, bytes]:
        assert isinstance(request.control, Revise)
        return compile_revision(record, request.control, keep, Context()), record.crew

    # With no programs, rules or repository, the rest of a world has nothing to do.

    async def admit(self, command: str, work: Work, context: WorkContext) -> None:
        pass

    async def kill(self, run_id: str, serials: Collection[int] | None) -> int:
        return 0

    def employ(self, crew: bytes) -> None:
        pass

    async def announce(self, record: StoredRun) -> None:
        pass
