"""Puts one move to a copy of a run, through the real core, and notes all that follows from it."""

import math
import os
from collections import deque
from collections.abc import Callable, Hashable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from wfc_compiler import ir
from wfc_compiler.machine.states import State
from wfc_compiler.nodes.rows import Phase, Trigger
from wfc_runtime.core.apply import apply
from wfc_runtime.core.events import Approve, Cancel, CheckFile, Done, Event, FileChecked, Resume, Stop, Stopped, Tick
from wfc_runtime.core.freshness import asked_for
from wfc_runtime.core.node_ref import NodeRef
from wfc_runtime.core.nodes.repeat import RepeatBehaviour, RepeatExecution
from wfc_runtime.core.region import Region
from wfc_runtime.core.state import Execution, Verdict
from wfc_runtime.core.values import Unresolved, render_relative_path
from wfc_runtime.messages import Failed
from wfc_runtime.testing.explore.facts import carried
from wfc_runtime.testing.explore.moves import Move
from wfc_runtime.testing.explore.reads import Reads
from wfc_runtime.testing.explore.stop_files import NO_FILE, Judge, contents_for
from wfc_runtime.testing.explore.sweep import Place, Snapshot, place_of, standing_of
from wfc_runtime.testing.scenarios.executor import result_of_poll, result_of_turn
from wfc_runtime.testing.scenarios.files import RUN_DIR, RUN_ID, scenario_path
from wfc_runtime.testing.scenarios.outcomes import Outcome, outcomes_of
from wfc_runtime.testing.scenarios.scenario import ScriptedAnswer, ScriptedControl, ScriptedPoll
from wfc_runtime.testing.scenarios.timeline import Cue, Written

WORKSPACE = "/workspace"  # Only ever a prefix of paths.
SINCE = 1  # The file system's clock at the start. It goes up by one with each piece of work.
CANCEL = Outcome("", "cancelled")  # By a person. No node's id is empty.
DIFFERING_ITERATIONS = 3
DIFFERING_ITERATIONS_LOOKING_BACK = 10
_INTERLEAVED = "interleaved"  # Marks an iteration during which another branch moved.


class Step(Struct):
    """What happened between two snapshots."""

    length: int = 0  # Its turns, polls, answers and controls,
    unusual: int = 0  # and how many of those are unusual.
    stale_files: dict[str, Any] = {}
    writes: dict[str, Any] = {}
    cues: list[Cue] = []
    outcomes: list[Outcome] = []
    opened: list[str] = []  # The loops in whose iteration this is the first move.
    # A way may not take a step that `needs` what an earlier one `spoils`: a file untouched, a loop never left paused.
    needs: set[Hashable] = set()
    spoils: set[Hashable] = set()


class Advance:
    """`choose(n)` settles each question that comes up on the way, with a number below n. The clock never moves."""

    def __init__(self, before: Snapshot, reads: Reads, judge: Judge, choose: Callable[[int], int]) -> None:
        self._run = before.run.copy()
        self._run.schedule.observer = self._observe
        self._reads, self._judge, self._choose = reads, judge, choose
        self._cursors, self._marks, self._unanswered = before.cursors, dict(before.marks), before.unanswered
        self._capped: deque[Region] = deque()
        self._checks: deque[CheckFile | Stop] = deque()
        self._files: dict[str, Any] = {}
        self._may_write = False
        self._written = SINCE + before.run.state.serial
        self._batch = 0  # Where the cues of the latest event begin.
        self.step = Step()
        self.worthwhile = True

    @property
    def after(self) -> Snapshot:
        return Snapshot(self._run, self._cursors, self._marks, self._unanswered)

    def begin(self) -> None:
        self._follow(Tick())

    def cancel(self) -> None:
        self._marks = dict.fromkeys(self._marks, _INTERLEAVED)
        self._send(ScriptedControl("cancel"))
        self.step.outcomes.append(CANCEL)
        self._follow(Cancel())

    def end(self, place: Place, move: Move) -> None:
        run, step, scripted = self._run, self.step, move.scripted
        execution, node = run.executions[place], run.plan.nodes[place[0]]
        self._mark_loops(execution)
        step.length, step.unusual = 1, int(move.is_unusual)
        step.cues.append(Cue("end", *place, scripted))
        self._may_write = not (isinstance(scripted, ScriptedAnswer) and scripted.answer == "none")
        if isinstance(scripted, ScriptedAnswer):
            self._answer(execution, scripted)
        elif isinstance(scripted, ScriptedPoll):
            execution.started = -math.inf if scripted.duration else execution.started
            self._follow(Done(node.id, execution.serial or 0, result_of_poll(scripted)))
        else:
            assert isinstance(node, ir.Step | ir.RunNode)
            self._follow(Done(node.id, execution.serial or 0, result_of_turn(scripted, node.result)))
        if step.writes:
            step.cues[0] = Cue("end", *place, replace(scripted, writes=step.writes))

    def _mark_loops(self, execution: Execution) -> None:
        run, marks = self._run, self._marks
        around = (run.find(loop, execution) for loop in run.plan.places[execution.node].loops)
        loops = {place_of(loop): loop for loop in around if isinstance(loop, RepeatExecution)}
        marks |= {place: _INTERLEAVED for place in marks if place not in loops}
        for place, loop in loops.items():
            if place not in marks:
                marks[place] = carried(run, self._reads, loop, loop.count)
                self.step.opened.append(loop.node)

    def _answer(self, approval: Execution, scripted: ScriptedAnswer) -> None:
        if scripted.answer != "none":
            self._follow(
                Approve(scripted.answer != "reject", None, scripted.choice, scripted.comment, approval.question)
            )
        elif scripted.duration:
            next(region for region in self._run.deadlines if region.execution is approval).post(Trigger.DUE)
            self._follow(Tick())
        else:
            self._unanswered |= {place_of(approval)}
            self.step.length = 0
            self.step.outcomes.append(Outcome(approval.node, "waiting"))

    def _follow(self, event: Event) -> None:
        """Go on until only turns, polls and approvals are in flight."""
        self._apply(event)
        while self.worthwhile and (self._checks or self._capped):
            if self._checks:
                work = self._checks.popleft()
                if isinstance(work, Stop):
                    self._apply(Done(work.node, work.serial, Stopped()))
                elif work.serial in self._run.schedule.working:
                    self._apply(Done(work.node, work.serial, self._look(work)))
            elif (region := self._capped.popleft()).at.phase is Phase.CAPPED:
                self._consider_waiving(region)

    def _consider_waiving(self, region: Region) -> None:
        loop = region.execution
        if not self._choose(2):
            self.step.spoils.add(("loop", loop.node))
            return
        self.step.needs.add(("loop", loop.node))
        is_alone = sum(other.at == region.at for other in self._run.regions()) == 1
        name = loop.node if is_alone else str(NodeRef(loop.node, loop.iterations))
        self._send(ScriptedControl("resume", name, complete_loop=True), loop)
        self._apply(Resume(complete_loop=True, question=loop.question))

    def _send(self, control: ScriptedControl, to: Execution | None = None) -> None:
        self.step.length += 1
        self.step.unusual += 1
        self.step.cues.append(Cue("control", *(place_of(to) if to else ("", ())), control))

    def _apply(self, event: Event) -> None:
        self._batch = len(self.step.cues)
        apply(self._run, event, 0)
        self._checks += (work for work in self._run.take_changes().commands if isinstance(work, CheckFile | Stop))

    def _look(self, check: CheckFile) -> FileChecked | Failed:
        """The last move wrote the file, or it is left from before the run. Checks that follow see the same."""
        path, step = scenario_path(check.path, WORKSPACE), self.step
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
        if verdict.matched and path in step.writes:
            # The same bytes as before are news only if they come from a node that the recipe asks for them.
            written = Written(
                {path: step.writes[path]}, asked_for(self._run, self._run.execution_of(check), check.path)
            )
            step.cues += [Cue("write", check.node, check.iterations, written)] if written.by else []
        return FileChecked(verdict, 0 if path in step.stale_files else self._written, SINCE + check.serial)

    def _options(self, check: CheckFile, path: str) -> list[tuple[Any, bool]]:
        """Each content that makes a difference to this check or to the loops around it, and whether it is stale."""
        checks = [check, *self._sharing(check)]
        contents: dict[tuple[bool, ...], Any] = {}
        for content in contents_for(checks):
            verdicts = [self._judge.verdict(each, path, content) for each in checks]
            if verdicts[0] is not None:
                contents.setdefault(tuple(isinstance(v, Verdict) and v.matched for v in verdicts), content)
        written = [(content, False) for content in contents.values()] if self._may_write else []
        may_be_old = (
            isinstance(self._run.plan.nodes[check.node], ir.Repeat) and RUN_ID not in path and RUN_DIR not in path
        )
        stale = [(content, True) for matches, content in contents.items() if matches[0] and may_be_old]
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
        phase = region.at.phase
        if trigger is Trigger.CANCEL:
            self._note_cancel(region, left)
        if phase is Phase.CHECKING and isinstance(region.behaviour, RepeatBehaviour):
            self._skip_to_cap(region.behaviour)
        elif phase is Phase.CAPPED:
            self._capped.append(region)
        for outcome in outcomes_of(region, left, trigger):
            self._note(region, outcome)

    def _note_cancel(self, region: Region, left: State) -> None:
        if region.behaviour is None:
            return
        place, cues = place_of(region.execution), self.step.cues
        inside = (standing_of(branch, self._unanswered) for branch in region.branches)
        if place in self._unanswered or not self._reads.stuck.isdisjoint({left.phase}.union(*inside)):
            self.worthwhile = False
        elif Cue("start", *place) in cues[self._batch :] and left.phase is not Phase.STOPPING:
            # The driver never begins work that is stopped within the same commit.
            del cues[cues.index(Cue("start", *place), self._batch)]
        elif left.phase in (Phase.RUNNING, Phase.POLLING, Phase.APPROVING):
            cues.append(Cue("stop", *place))

    def _skip_to_cap(self, repeat: RepeatBehaviour) -> None:
        """An iteration that changed nothing could be repeated until the cap, so let this one be the last."""
        loop, run, reads = repeat.execution, self._run, self._reads
        if loop.count < reads.horizon(loop.node):
            return
        mark = self._marks.get(place_of(loop))
        if mark is None and loop.count > 1:
            # An iteration with no move in it may live on a file that the move before the loop wrote, but only once.
            mark = carried(run, reads, loop, loop.count)
        if mark == carried(run, reads, loop, loop.count + 1):
            loop.extra = loop.count - repeat.node.max_iterations

    def _note(self, region: Region, outcome: Outcome) -> None:
        step, execution = self.step, region.execution
        if outcome.kind == "started":
            step.cues.append(Cue("start", *place_of(execution)))
        elif outcome.kind == "again" and isinstance(execution, RepeatExecution):
            looks_back = execution.node in self._reads.looking_back
            differing = DIFFERING_ITERATIONS_LOOKING_BACK if looks_back else DIFFERING_ITERATIONS
            self.worthwhile &= execution.count < differing + self._reads.horizon(execution.node)
            self._marks.pop(place_of(execution), None)
        elif outcome.kind == "cap" and isinstance(execution, RepeatExecution) and execution.extra:
            iteration = (*execution.iterations, execution.count)
            step.cues.append(Cue("repeat", execution.node, iteration, times=-execution.extra))
            step.outcomes.append(Outcome(execution.node, "again"))
        step.outcomes.append(outcome)
