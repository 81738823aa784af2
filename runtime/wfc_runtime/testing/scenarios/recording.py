"""Turns a stored run into a scenario that takes the same path."""

import contextlib
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from wfc_compiler import ir
from wfc_compiler.diagnostics.rule import quote
from wfc_compiler.errors import Refusal
from wfc_runtime.config import Limits
from wfc_runtime.core.freshness import asked_for
from wfc_runtime.core.log import ApprovalAnswered, ControlTaken, FileJudged, StatusChanged, TurnEnded, TurnStarted
from wfc_runtime.core.node_ref import NodeRef
from wfc_runtime.core.nodes.approval import ApprovalExecution
from wfc_runtime.core.nodes.run import RunExecution
from wfc_runtime.core.nodes.step import StepExecution
from wfc_runtime.core.nodes.turns import TurnExecution
from wfc_runtime.core.nodes.watch import WatchExecution
from wfc_runtime.core.pauses import pauses_of
from wfc_runtime.core.run import Run
from wfc_runtime.core.state import Execution, Iterations, Line
from wfc_runtime.messages import LogKind
from wfc_runtime.testing.scenarios.expectations import mismatches
from wfc_runtime.testing.scenarios.files import scenario_path, with_value, written_as
from wfc_runtime.testing.scenarios.play import play
from wfc_runtime.testing.scenarios.scenario import (
    Expect,
    Scenario,
    Scripted,
    ScriptedAnswer,
    ScriptedControl,
    ScriptedPoll,
    ScriptedTurn,
)
from wfc_runtime.testing.scenarios.timeline import Cue, Written, scenario_of

LINE_KINDS: tuple[LogKind, ...] = ("status",)  # What a recording needs besides the lines that have events.
LONG_TEXT = 4000  # Characters of an output that are kept, unless the path depends on the rest.
_SCRIPTED_PAUSES = ("need_input", "approval", "max_iterations", "stale_file")

_Place = tuple[str, Iterations]


def record_run(run: Run, executions: Iterable[Execution], lines: Sequence[Line]) -> Scenario:
    """It has been played, and passes. Raises `Refusal`."""
    name, pauses = run.settings.run_id, pauses_of(run)
    if not name:
        raise Refusal(
            "this run is from wfc 0.1.0, whose log says too little to replay; run it again", code="wrong_state"
        )
    if run.state.status == "running" or any(pause.reason not in _SCRIPTED_PAUSES for pause in pauses):
        message = f"the run {name} has work under way; record it once it has ended or waits for an answer"
        raise Refusal(message, code="wrong_state")
    attempts = {(each.node, each.iterations, each.attempt): each for each in executions}
    ended = _endings(run, lines)
    for longest in (LONG_TEXT, None):
        reader = _Reader(run, attempts, longest)
        reader.read(lines)
        scenario = reader.scenario(Expect(run.state.status, pauses[0].reason if pauses else None))
        played = play(run.plan, scenario)
        wrong = [f"{each.what}: {each.actual}" for each in mismatches(scenario.expect, played)]
        replayed = _endings(run, played.lines)
        wrong += [f"{quote(str(ref))} is not {status}" for ref, status in ended - replayed]
        wrong += [f"{quote(str(ref))} is {status}" for ref, status in replayed - ended]
        if not wrong:
            order = tuple(start.id for start in played.starts if isinstance(run.plan.nodes[start.id], ir.Leaf))
            return replace(scenario, expect=replace(scenario.expect, order=order))
    raise Refusal(f"the run {name} cannot be replayed as it went: in its scenario, {wrong[0]}", code="wrong_state")


def _endings(run: Run, lines: Iterable[Line]) -> Counter[tuple[NodeRef, str | None]]:
    """How often each leaf completed or failed. Whether cancelled work had begun is a matter of timing."""
    ends = (line for line in lines if line.node and _status(line) in ("completed", "failed"))
    refs = ((NodeRef(str(line.node), line.iterations), _status(line)) for line in ends)
    return Counter(pair for pair in refs if isinstance(run.plan.nodes[pair[0].id], ir.Leaf))


class _Reader:
    """Goes through the log. Faults, pauses and permissions that the run got past leave no trace."""

    def __init__(self, run: Run, attempts: dict[tuple[str, Iterations, int], Execution], longest: int | None) -> None:
        self._run, self._attempts, self._longest = run, attempts, longest
        self._cues: list[Cue] = []
        self._open: set[_Place] = set()
        self._replies: dict[str, tuple[str, ...]] = {}
        self._stale_files: dict[str, Any] = {}
        self._documents: dict[str, Any] = {}  # What each stop file holds by now.
        self._may_be_stale = False  # A loop may be paused on one.
        self._turns: dict[_Place, ScriptedTurn] = {}  # Those that have ended, until it is known what came of them.

    def read(self, lines: Sequence[Line]) -> None:
        ends = {_attempt(line): line.number for line in lines if _ends_turn(line) or _starts_turn(line)}
        for line in lines:
            execution = None if line.node is None else self._attempts.get((line.node, line.iterations, line.attempt))
            if isinstance(line.event, ControlTaken):
                self._control(line.event)
            elif execution and isinstance(line.event, FileJudged):
                self._file(execution, line.event)
            elif isinstance(execution, TurnExecution):
                self._turn(execution, line, is_last=ends.get(_attempt(line)) == line.number)
            elif isinstance(execution, WatchExecution | ApprovalExecution):
                self._wait(execution, line)

    def scenario(self, expect: Expect) -> Scenario:
        settings, types = self._run.settings, self._run.plan.recipe.input_types
        scenario = scenario_of(self._run.plan, self._cues, by_item=True)
        room = settings.limits.max_parallel
        limits = {name: value for name, value in scenario.limits.items() if name != "max_parallel"}
        return replace(
            scenario,
            description=f"Recorded from the run {settings.run_id}.",
            inputs={name: value for name, value in settings.inputs.items() if value != types[name].default},
            files=self._stale_files,
            limits=limits | ({} if room == Limits().max_parallel else {"max_parallel": room}),
            replies=self._replies,
            expect=expect,
        )

    def _turn(self, execution: TurnExecution, line: Line, *, is_last: bool) -> None:
        place, status = (execution.node, execution.iterations), _status(line)
        if isinstance(line.event, TurnStarted):
            self._turns.pop(place, None)
            if place in self._open:  # A person steered it unasked, and only its last turn is kept.
                return
            if line.event.number == 1:
                self._start(place)
            else:
                self._reply(place, line.text)
        elif _ends_turn(line):
            is_question = ir.condition_of(self._run.plan.nodes[execution.node]) is None
            earlier = ScriptedTurn(signal="need_input" if is_question else None)
            turn = _last_turn(self._run, execution) if is_last else earlier
            self._turns[place] = replace(turn, output=line.text[: self._longest])
        elif status in ("completed", "failed", "paused") and place in self._turns:
            self._end(place, self._turns.pop(place))
        elif status == "failed":
            self._end(place, ScriptedTurn(message=execution.error or "", fault="fatal"))
        elif status == "aborted":
            self._stop(place)

    def _wait(self, execution: WatchExecution | ApprovalExecution, line: Line) -> None:
        place, status = (execution.node, execution.iterations), _status(line)
        node = self._run.plan.nodes[execution.node]
        if status in ("running", "paused") and place not in self._open and not execution.missing:
            is_at_work = execution.config is not None if isinstance(execution, WatchExecution) else status == "paused"
            if is_at_work:
                self._start(place)
        elif status == "aborted":
            self._stop(place)
        elif isinstance(execution, ApprovalExecution) and isinstance(node, ir.Approval):
            if isinstance(line.event, ApprovalAnswered):
                answer = ScriptedAnswer("approve" if line.event.approved else "reject", line.event.choice)
                self._end(place, replace(answer, comment=execution.comment))
            elif status == "failed":
                self._end(place, ScriptedAnswer("none", duration=node.timeout or 0))
        elif status == "failed":
            self._end(place, ScriptedPoll(fault="fatal"))
        elif status == "completed" and isinstance(execution, WatchExecution) and isinstance(node, ir.Watch):
            if execution.outcome in ("idle", None):
                self._end(place, ScriptedPoll("idle", duration=node.idle_timeout or 0))
            else:
                self._end(place, ScriptedPoll(execution.outcome, (execution.output or "")[: self._longest]))

    def _file(self, reader: Execution, judged: FileJudged) -> None:
        """The log has the value that was looked at, which is all of the file that matters."""
        run, check = self._run, self._run.plan.stop_files[reader.node]
        path = scenario_path(judged.path, run.folder_of(reader), run.settings.run_id)
        place = reader.node, reader.iterations
        is_new, document = path not in self._documents, self._documents.get(path)
        value: Any = check.any_of[0] if judged.matched else UNSET
        with contextlib.suppress(ValueError):  # A long one was cut short.
            value = json.loads(judged.value or "")
        if judged.stale:
            self._may_be_stale = True
        if (judged.stale and not is_new) or (value is UNSET and is_new):
            return
        document = self._documents[path] = None if value is UNSET else with_value(document, check.keys, value)
        files = {path: "" if value is UNSET else written_as(document)}
        if judged.stale:
            self._stale_files |= files
            return
        if turn := self._turns.get(place):
            self._turns[place] = replace(turn, writes=files)
            return
        self._cues.append(Cue("write", *place, Written(files)))
        if judged.matched and (asked := asked_for(run, reader, judged.path)):
            self._cues.append(Cue("write", *place, Written(files, asked)))

    def _control(self, taken: ControlTaken) -> None:
        if taken.do == "cancel" and not self._open and self._cues and self._cues[-1].what == "end":
            # It had been paused, or else more would have started.
            self._cues.insert(-1, Cue("control", item=ScriptedControl("pause")))
        is_plain_resume = taken.do == "resume" and not (taken.extend or taken.complete_loop)
        if not is_plain_resume or self._may_be_stale:
            control = ScriptedControl(taken.do, taken.node, extend=taken.extend, complete_loop=taken.complete_loop)
            self._cues.append(Cue("control", item=replace(control, now=taken.now)))
        self._may_be_stale = False

    def _start(self, place: _Place) -> None:
        self._open.add(place)
        self._cues.append(Cue("start", *place))

    def _reply(self, place: _Place, text: str) -> None:
        """A scenario replies at once, so the turn takes as much longer as the person did."""
        name = self._run.plan.shortest_ref(*place)
        self._replies[name] = (*self._replies.get(name, ()), text)
        self._open.add(place)
        asked = next(n for n in reversed(range(len(self._cues))) if self._cues[n][:3] == ("end", *place))
        self._cues.insert(asked + 1, Cue("start", *place))

    def _end(self, place: _Place, item: Scripted) -> None:
        self._close(Cue("end", *place, item))

    def _stop(self, place: _Place) -> None:
        self._close(Cue("stop", *place))

    def _close(self, cue: Cue) -> None:
        if (cue.node, cue.iterations) in self._open:
            self._open.remove((cue.node, cue.iterations))
            self._cues.append(cue)


def _last_turn(run: Run, execution: TurnExecution) -> ScriptedTurn:
    node = run.plan.nodes[execution.node]
    assert isinstance(node, ir.Step | ir.RunNode)
    result: dict[str, Any] | UnsetType | None = execution.result if node.result else UNSET
    if isinstance(execution, StepExecution):
        return ScriptedTurn(signal=execution.signal, message=execution.message, result=result)
    assert isinstance(execution, RunExecution)
    code = execution.exit_code or None
    code = code and code % 256  # A command that a signal ended has a negative one.
    if code and not execution.error:
        return ScriptedTurn(signal="success", result=result, exit_code=code)
    if execution.error and not code and result is not None:
        return ScriptedTurn(signal="error", message=execution.error, result=result, exit_code=0)
    return ScriptedTurn(result=result, exit_code=code)


def _attempt(line: Line) -> tuple[str | None, Iterations, int]:
    return line.node, line.iterations, line.attempt


def _status(line: Line) -> str | None:
    return line.event.status if isinstance(line.event, StatusChanged) else None


def _starts_turn(line: Line) -> bool:
    return isinstance(line.event, TurnStarted)


def _ends_turn(line: Line) -> bool:
    return isinstance(line.event, TurnEnded) and line.event.how == "finished"
