"""Puts one move to a copy of a run, through the real core, and notes all that follows from it."""

import os
from collections import deque
from collections.abc import Callable, Hashable
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from wfc_compiler import ir
from wfc_compiler.machine.states import State
from wfc_compiler.nodes.rows import Trigger
from wfc_runtime.core.apply import apply
from wfc_runtime.core.events import CheckFile, Done, Event, FileChecked, Resume, Stop, Stopped, Tick
from wfc_runtime.core.nodes.repeat import RepeatBehaviour, RepeatExecution
from wfc_runtime.core.region import Region
from wfc_runtime.core.run import Run
from wfc_runtime.core.state import Verdict
from wfc_runtime.core.values import Unresolved, render_relative_path
from wfc_runtime.messages import Failed
from wfc_runtime.testing.explore.moves import NO_FILE, Judge, Move, contents_for
from wfc_runtime.testing.explore.reads import Reads
from wfc_runtime.testing.explore.sweep import Cursor, carried
from wfc_runtime.testing.scenarios.executor import result_of_poll, result_of_turn
from wfc_runtime.testing.scenarios.outcomes import Outcome, outcomes_of
from wfc_runtime.testing.scenarios.scenario import ScriptedTurn

WORKSPACE = "/workspace"  # Only ever a prefix of paths.
SINCE = 1  # The file system's clock at the start. It goes up by one with each piece of work.
DIFFERING_ITERATIONS = 3
_INTERLEAVED = "interleaved"  # Marks an iteration during which another branch moved.


class Beat(NamedTuple):
    """What a witness has to know of. `repeat` stands for `times` more of the iteration that has just ended."""

    what: Literal["start", "end", "join", "again", "repeat", "waive"]
    node: str
    times: int = 0


class Snapshot(NamedTuple):
    run: Run
    cursors: dict[str, Cursor]
    marks: dict[str, Hashable]  # For each loop, what it carried into this iteration.


class Step(Struct):
    """What happened between two snapshots."""

    move: Move | None = None
    writes: dict[str, Any] = {}
    stale_files: dict[str, Any] = {}
    beats: list[Beat] = []
    outcomes: list[Outcome] = []
    opened: list[str] = []  # The loops in whose iteration this is the first move.
    # A way may not take a step that `needs` what an earlier one `spoils`: a file untouched, a loop never left paused.
    needs: set[Hashable] = set()
    spoils: set[Hashable] = set()
    odd: bool = False  # The move is an unusual one.


class Advance:
    """`choose(n)` settles each question that comes up on the way, with a number below n."""

    def __init__(self, before: Snapshot, reads: Reads, judge: Judge, choose: Callable[[int], int]) -> None:
        old = before.run
        self._run = old.copy()
        self._run.schedule.observer = self._observe
        self._reads, self._judge, self._choose = reads, judge, choose
        self._capped: deque[str] = deque()
        self._checks: deque[CheckFile | Stop] = deque()
        self._files: dict[str, Any] = {}
        self._written = SINCE + old.state.serial
        self._batch = 0  # Where the beats of the latest event begin.
        self.after = Snapshot(self._run, dict(before.cursors), dict(before.marks))
        self.step = Step()
        self.worthwhile = True

    def begin(self) -> None:
        self._follow(Tick(), 0)

    def end(self, node: str, move: Move, odd: bool) -> None:
        run, step, marks = self._run, self.step, self.after.marks
        step.move, step.odd = move, odd
        step.beats.append(Beat("end", node))
        loops = run.plan.places[node].loops
        marks |= {loop: _INTERLEAVED for loop in marks if loop not in loops}
        step.opened = [loop for loop in loops if loop not in marks]
        marks |= {loop: carried(run, self._reads, loop) for loop in step.opened}
        result = result_of_turn(move, None) if isinstance(move, ScriptedTurn) else result_of_poll(move)
        execution = run.find(node)
        assert execution is not None and execution.serial is not None
        self._follow(Done(node, execution.serial, result), move.duration)

    def _follow(self, event: Event, seconds: float) -> None:
        """Go on until only turns and polls are in flight."""
        run, step = self._run, self.step
        self._apply(event, seconds)
        while self.worthwhile and (self._checks or self._capped):
            if self._checks:
                work = self._checks.popleft()
                if isinstance(work, Stop):
                    self._apply(Done(work.node, work.serial, Stopped()))
                elif work.serial in run.schedule.working:
                    self._apply(Done(work.node, work.serial, self._look(work)))
            elif (region := run.region_at(loop := self._capped.popleft())) and region.at.phase == "capped":
                if self._choose(2):
                    step.needs.add(("loop", loop))
                    step.beats.append(Beat("waive", loop))
                    self._apply(Resume(loop, complete_loop=True))
                else:
                    step.spoils.add(("loop", loop))

    def _apply(self, event: Event, seconds: float = 0) -> None:
        self._batch = len(self.step.beats)
        apply(self._run, event, self._run.state.clock + seconds)
        self._checks += (work for work in self._run.take_changes().commands if isinstance(work, CheckFile | Stop))

    def _look(self, check: CheckFile) -> FileChecked | Failed:
        """The last move wrote the file, or it is left from before the run. Checks that follow see the same."""
        path, step = os.path.relpath(os.path.join(WORKSPACE, check.path), WORKSPACE), self.step
        path = check.path if path.startswith("../") else path
        if path not in self._files:
            options = self._options(check, path)
            content, stale = options[self._choose(len(options))]
            self._files[path] = content
            if content is not NO_FILE:
                (step.stale_files if stale else step.writes)[path] = content
                step.spoils.add(path)
            if stale:
                step.needs.add(path)
        verdict = self._judge.verdict(check, path, self._files[path])
        assert verdict is not None
        if isinstance(verdict, Failed):
            return verdict
        return FileChecked(verdict, 0 if path in step.stale_files else self._written, SINCE + check.serial)

    def _options(self, check: CheckFile, path: str) -> list[tuple[Any, bool]]:
        """Each content that makes a difference to this check or to the loops around it, and whether it is stale."""
        checks = [check, *self._sharing(check)]
        contents: dict[tuple[bool, ...], Any] = {}
        for content in contents_for(checks):
            verdicts = [self._judge.verdict(each, path, content) for each in checks]
            if verdicts[0] is not None:
                contents.setdefault(tuple(isinstance(v, Verdict) and v.matched for v in verdicts), content)
        written = [(content, False) for content in contents.values()] if self.step.move else []
        is_loop = isinstance(self._run.plan.nodes[check.node], ir.Repeat)
        stale = [(content, True) for matches, content in contents.items() if matches[0] and is_loop]
        return (written or [(NO_FILE, False)]) + stale[:1]

    def _sharing(self, check: CheckFile) -> list[CheckFile]:
        run, found = self._run, []
        for loop in run.plan.places[check.node].loops:
            if (until := ir.condition_of(run.plan.nodes[loop])) and (file := until.file):
                try:
                    path = render_relative_path(run, run.execution_of(check), file.path)
                except Unresolved:
                    continue
                if os.path.normpath(path) == os.path.normpath(check.path):
                    found.append(
                        CheckFile(node=loop, iterations=(), serial=0, path=path, keys=file.keys, any_of=file.any_of)
                    )
        return found

    def _observe(self, region: Region, left: State, trigger: Trigger) -> None:
        at, step = region.at, self.step
        if trigger == "cancel" and left.phase in self._reads.stuck:
            self.worthwhile = False
        if at.node is None:
            return
        if at.phase == "checking" and isinstance(region.behaviour, RepeatBehaviour):
            self._skip_to_cap(region.behaviour)
        elif at.phase == "capped":
            self._capped.append(at.node)
        elif at.phase == "joining":
            self.after.cursors.pop(at.node, None)
        elif at.phase == "stopping" and Beat("start", at.node) in step.beats[self._batch :]:
            # The driver never begins work that is stopped within the same commit.
            del step.beats[step.beats.index(Beat("start", at.node), self._batch)]
        if left.phase == "joining" and left.node:
            step.beats.append(Beat("join", left.node))
        for outcome in outcomes_of(region, left, trigger):
            self._note(region, outcome)

    def _skip_to_cap(self, repeat: RepeatBehaviour) -> None:
        """An iteration that changed nothing could be repeated until the cap, so let this one be the last."""
        loop, marks, execution = repeat.node.id, self.after.marks, repeat.execution
        # An iteration with no move in it may live on a file that the move before the loop wrote, but only once.
        if marks[loop] == carried(self._run, self._reads, loop) if loop in marks else execution.count > 1:
            execution.extra = execution.count - repeat.node.max_iterations

    def _note(self, region: Region, outcome: Outcome) -> None:
        step, (node, kind, _) = self.step, outcome
        execution = region.execution
        if kind == "started":
            step.beats.append(Beat("start", node))
        elif kind == "again" and isinstance(execution, RepeatExecution):
            step.beats.append(Beat("again", node))
            self.worthwhile &= execution.count < DIFFERING_ITERATIONS
            for loop in (node, *self._run.plan.places[node].body):
                self.after.marks.pop(loop, None)
        elif kind == "cap" and isinstance(execution, RepeatExecution) and execution.extra:
            step.beats.append(Beat("repeat", node, -execution.extra))
            step.outcomes.append(Outcome(node, "again"))
        step.outcomes.append(outcome)
