"""Drives a new run in memory, and answers its work with what the old run did for as long as that is the same.

The old run's events are taken in the order that they happened. Each must be what the new run is asking for; at
the first that is not, its folder is closed, and nothing that came later in that folder is reused.
"""

import itertools
import sys
from collections.abc import Callable, Mapping

from msgspec.structs import replace

from wfc_compiler import ir
from wfc_runtime.core.apply import apply
from wfc_runtime.core.events import (
    Approve,
    CheckFile,
    Done,
    Event,
    FileChecked,
    Fork,
    Forked,
    Logged,
    Merge,
    Merged,
    Result,
    Resume,
    Signalled,
    Stop,
    Stopped,
    Tick,
)
from wfc_runtime.core.freshness import note_writes
from wfc_runtime.core.node_ref import NodeRef
from wfc_runtime.core.nodes.approval import ApprovalExecution
from wfc_runtime.core.nodes.repeat import RepeatExecution
from wfc_runtime.core.nodes.run import RunExecution
from wfc_runtime.core.nodes.step import StepExecution
from wfc_runtime.core.nodes.watch import WatchExecution
from wfc_runtime.core.pauses import pauses_of
from wfc_runtime.core.run import Run
from wfc_runtime.core.state import FINAL, Execution, Pause, RunState, Verdict
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.messages import SEVERITY_OF_SIGNAL, Failed, Finished, Poll, Polled, Turn, Work
from wfc_runtime.service.rerun.differences import Differences
from wfc_runtime.service.rerun.past import Key, Past, PastEvent, keys_around
from wfc_runtime.workspace.checkpoints.timeline import WORKSPACE, Span

# Given a check that the old run did not make, and a folder and line of that run: the file as it stood then.
LookBack = Callable[[CheckFile, str, float], FileChecked | None]


class Replay:
    def __init__(self, past: Past, fresh: StoredRun, barred: Mapping[Key, str], look_back: LookBack) -> None:
        """Nothing in `barred` is reused; each has the reason. `fresh` is left as it is."""
        self.past, self._barred, self._look_back = past, barred, look_back
        self._differences = Differences(past, fresh)
        self._settings, self._now = fresh.run.settings, fresh.run.state.clock
        # With room for every branch at once, the old order can always be followed.
        unlimited = replace(self._settings, limits=type(self._settings.limits)(max_parallel=sys.maxsize))
        state = RunState(clock=self._now, label=fresh.run.state.label, unvetted=fresh.run.state.unvetted)
        self.run = Run(fresh.run.plan, unlimited, state)
        for line in fresh.run.changes.lines:
            self.run.log(None, line.kind, line.text)
        self.reused: list[PastEvent] = []
        self.closed_at: dict[str, tuple[PastEvent, str]] = {}  # By folder: its first event not reused, and why.
        self.misfits: dict[Key, str] = {}  # What was answered, but did not then end as it had.
        self.copies = {WORKSPACE: WORKSPACE}  # The old run's folders that have been reached, and their new names.
        self.waiting: dict[Key, Work] = {}
        self.lines: dict[int, int] = {}  # Where each reused merge falls in the new log, by its `opened`.
        self.forks: list[Span] = []  # For the new run's timeline.
        self.spent_at: dict[str, float] = {}  # When each stop file last matched.
        self._stopped: dict[Key, Work | None] = {}
        self._cancelled: list[Execution] = []  # Those that are reused as cancelled, and so must be again.
        self._last = PastEvent(-1, WORKSPACE, Execution())

    def play(self) -> None:
        self._apply(Tick())
        for event in self.past.events:
            if event.folder in self.copies and event.folder not in self.closed_at:
                if reason := self._reuse(event):
                    self.closed_at[event.folder] = event, reason
                else:
                    self.reused.append(event)
        self._repeat_decisions()
        for key in self._stopped:
            if key not in self.past.final and self.past.plan.nodes.get(key[0]) != self.run.plan.nodes[key[0]]:
                self.misfits[key] = "it is new"  # It lost a race that it was never in.
        for live in self._cancelled:
            if live.status != "aborted":
                self.misfits[live.node, live.iterations] = "it was cancelled"

    def hand_over(self) -> Run:
        """The run, ready to be stored. Work that it is waiting for starts when it is adopted, as after a crash."""
        run = self.run
        run.settings = self._settings
        run.state.turns = sum(isinstance(work, Turn) for work in self.waiting.values())
        return run

    def execution(self, key: Key) -> Execution | None:
        """The new run's, even if its iteration is over. Nothing is retried in a replay, so it is the first attempt."""
        return self.run.executions.get(key) or self.run.changes.executions.get((*key, 1))

    def frontier(self) -> list[Key]:
        """Where the new run goes on."""
        paused = [(pause.node, pause.iterations) for pause in pauses_of(self.run) if pause.node is not None]
        return [*self.waiting, *paused]

    def reason_at(self, key: Key) -> str:
        """Why that part of the frontier is not reused."""
        old = self.past.final.get(key)
        if reason := self._bar_on(key):
            return reason
        if old is None:
            return "it is new" if key[0] not in self.past.plan.nodes else "the old run did not get there"
        if reason := self._difference(key, old):
            return reason
        event, reason = self.closed_at.get(self.past.folder_of(key), (None, "it did not finish"))
        return reason if event is None or event.key == key else f"it came after {event.ref}, which is not reused"

    # Answering.

    def _reuse(self, event: PastEvent) -> str | None:
        """Returns the reason if it cannot be."""
        # Copies are made together, so one branch that is redone must not hold back the others' copies.
        is_fork = isinstance(event.subject, Span) and event.subject.kind == "fork"
        if reason := self._bar_on(event.key, around_only=is_fork):
            return reason
        if event.key not in self.waiting:
            self._repeat_decisions()
        if isinstance(event.subject, Span):
            if event.subject.kind == "merge":
                return self._reuse_merge(event, event.subject)
            self._reuse_fork(event.subject)
            return None
        old, live = event.subject, self.execution(event.key)
        if old.status == "aborted":
            return self._reuse_cancelled(event.key, old, live)
        if old.status != "completed" and not (old.status == "failed" and self.past.went_on_past(event.key)):
            return "it failed" if old.status == "failed" else "it did not finish"
        if (
            live is None
            or live.status in FINAL
            or not (event.key in self.waiting or isinstance(live, ApprovalExecution))
        ):
            return "it is not run now"
        if reason := self._difference(event.key, old):
            return reason
        if self.past.revised_the_plan(old):
            return "it revised the plan"
        self._last, live.reused = event, True
        self._answer(old, live)
        if live.status != old.status or event.key in self.waiting:
            self.misfits[event.key] = "its old answer no longer ends it in the same way"
        return None

    def _reuse_cancelled(self, key: Key, old: Execution, live: Execution | None) -> str | None:
        """It lost a race, or was waiting for a person when its parallel failed. A step is left waiting again."""
        self._repeat_decisions()
        if live is None or not (live.status == "aborted" or (live.status not in FINAL and self.past.went_on_past(key))):
            return "it was cancelled"
        if reason := self._difference(key, old):
            return reason
        live.reused = True
        self._cancelled.append(live)
        if isinstance(live, StepExecution) and (work := self.waiting.pop(key, None)):
            self._apply(Done(work.node, work.serial, Finished("", "warning", "it was cancelled in the old run")))
        return None

    def _reuse_fork(self, old: Span) -> None:
        """A fork changes nothing, so one that is not asked for is passed over."""
        forks = (work for work in self.waiting.values() if isinstance(work, Fork))
        work = next((each for each in forks if (old.node, old.iterations) in [b[:2] for b in each.branches]), None)
        if work is None or old.copy in self.copies:
            return
        made_with = {(span.node, span.iterations): span for span in self.past.forks_with(old)}
        branches = work.branches
        if isinstance(self.run.plan.nodes[work.node], ir.ForEach):  # Later items may have started from later files.
            branches = tuple(itertools.takewhile(lambda branch: branch[:2] in made_with, branches))
        for node, iterations, copy in branches:
            if same := made_with.get((node, iterations)):
                self.copies[str(same.copy)] = copy
            fork = replace(old, node=node, iterations=iterations, attempt=1, copy=copy, folder=self.copies[old.folder])
            self.forks.append(replace(fork, line=self.run.state.log_size))
        if branches:
            del self.waiting[work.node, work.iterations]
            self._apply(Done(work.node, work.serial, Forked(tuple(branch.copy for branch in branches))))

    def _reuse_merge(self, event: PastEvent, old: Span) -> str | None:
        copy = None if old.copy in self.closed_at else self.copies.get(str(old.copy))
        work = next(
            (each for each in self.waiting.values() if isinstance(each, Merge) and each.branch.copy == copy), None
        )
        if work is None:
            return "its branch is redone"
        self._last, self.lines[old.opened] = event, self.run.state.log_size
        del self.waiting[work.node, work.iterations]
        self._apply(Done(work.node, work.serial, Merged()))
        return None

    def _difference(self, key: Key, old: Execution) -> str | None:
        work = self.waiting.get(key) or self._stopped.get(key)
        if isinstance(work, Turn):
            return self._differences.in_turn(work, old)
        if isinstance(work, Poll):
            return self._differences.in_poll(work, old)
        live = self.execution(key)
        return self._differences.in_approval(live, old) if isinstance(live, ApprovalExecution) else None

    def _answer(self, old: Execution, live: Execution) -> None:
        if isinstance(old, ApprovalExecution):
            self._apply(Approve(bool(old.approved), str(_ref(old)), old.choice, old.comment))
            return
        work = self.waiting.pop((old.node, old.iterations))
        note_writes(self.run, live, old.wrote)
        result: Result = Failed(old.error or "it failed")
        if isinstance(old, WatchExecution):
            result = self._polled(old, live) or result
        elif isinstance(old, StepExecution) and isinstance(live, StepExecution):
            live.retries = old.retries
            result = self._step_result(old, work) or result
        elif isinstance(old, RunExecution) and isinstance(live, RunExecution):
            live.retries = old.retries
            result = self._run_result(old)
        self._apply(Done(work.node, work.serial, result))

    def _step_result(self, old: StepExecution, work: Work) -> Result | None:
        """Its turns are replayed as one, which ends as the last did."""
        for line in self.past.lines_of(old):
            if line.kind == "reply":
                self._apply(Logged(work.node, work.serial, "reply", line.text))
        severity = SEVERITY_OF_SIGNAL[old.signal] if old.signal else None
        if old.status == "failed" and severity != "error":
            return None
        if old.overridden and severity:
            self._apply(Signalled(work.node, work.serial, severity, "", overriding=True))
        moved = self._differences.moved
        return Finished(moved(self.past.output_of(old) or ""), severity, old.message, result=moved(old.result))

    def _run_result(self, old: RunExecution) -> Result:
        moved = self._differences.moved
        if old.output is None or self.past.has_caveat(old, "unfinished"):
            return Failed(old.error or "it failed", exit_code=old.exit_code)
        severity = SEVERITY_OF_SIGNAL["error" if old.exit_code else "success"]
        return Finished(moved(old.output), severity, old.error or "", result=moved(old.result), exit_code=old.exit_code)

    def _polled(self, old: WatchExecution, live: Execution) -> Result | None:
        if old.status == "failed" or old.outcome is None:
            return None
        if old.outcome == "idle":
            live.started -= (old.ended or 0) - old.started + 1  # So that it times out again, at once.
        return Polled(old.outcome, old.cursor, old.output or "")

    def _check(self, check: CheckFile) -> FileChecked | None:
        key, live = (check.node, check.iterations), self.run.execution_of(check)
        old = self.past.verdict_of(key, live.count if isinstance(live, RepeatExecution) else None)
        before, now = (_file_check(plan.nodes.get(check.node)) for plan in (self.past.plan, self.run.plan))
        if old and before == now and self._differences.is_same_path(old.path, check.path):
            changed = 0 if old.stale else self._settings.since
            return FileChecked(Verdict(check.path, old.value, old.matched), changed, self._settings.since)
        return self._look_back(check, self._last.folder, self._last.line)

    def _repeat_decisions(self) -> None:
        """Go on from a loop's pause as a person did in the old run."""
        while decisions := [each for each in map(self._decision_on, pauses_of(self.run)) if each]:
            self._apply(decisions[0])

    def _decision_on(self, pause: Pause) -> Resume | None:
        key = str(pause.node), pause.iterations
        old, live = self.past.final.get(key), self.run.executions.get(key)
        if not (isinstance(old, RepeatExecution) and isinstance(live, RepeatExecution)) or self._bar_on(key):
            return None
        node = str(_ref(old))
        if old.count == live.count and old.status == "completed" and self._was_let_past(old, pause):
            return Resume(node, complete_loop=True)
        if pause.reason == "max_iterations":
            return Resume(node, extend=old.extra - live.extra) if old.extra > live.extra else None
        verdict = self.past.verdict_of(key, live.count)
        return Resume(node) if verdict and verdict.stale and (old.count > live.count or old.status in FINAL) else None

    def _was_let_past(self, old: RepeatExecution, pause: Pause) -> bool:
        """A loop with no condition has none to waive, and so has no caveat to show for it."""
        loop = self.past.plan.nodes[old.node]
        only_a_person_ends_it = isinstance(loop, ir.Repeat) and loop.until is None and loop.on_max_iterations == "pause"
        return self.past.has_caveat(old, "waived") or (only_a_person_ends_it and pause.reason == "max_iterations")

    def _bar_on(self, key: Key, *, around_only: bool = False) -> str | None:
        if not self._barred:
            return None
        around = (*keys_around(self.run.plan, key), *keys_around(self.past.plan, key))
        barred = (each for each in around if each in self._barred and not (around_only and each == key))
        return next((self._barred[each] for each in barred), None)

    def _apply(self, event: Event) -> None:
        """And deal with what needs no old event: a look at a file, and stopping the losers of a race."""
        events = [event]
        while events:
            apply(self.run, events.pop(0), self._now)
            commands, self.run.changes.commands = self.run.changes.commands, []
            for command in commands:
                if isinstance(command, Stop):
                    for key in [key for key, work in self.waiting.items() if work.serial == command.serial]:
                        self._stopped[key] = self.waiting.pop(key)
                    events.append(Done(command.node, command.serial, Stopped()))
                elif isinstance(command, CheckFile) and (checked := self._check(command)):
                    if checked.verdict.matched:
                        self.spent_at[command.path] = self._last.line
                    events.append(Done(command.node, command.serial, checked))
                elif isinstance(command, Work):
                    self.waiting[command.node, command.iterations] = command


def _ref(execution: Execution) -> NodeRef:
    return NodeRef(execution.node, execution.iterations)


def _file_check(node: ir.Node | None) -> tuple[object, ...] | None:
    condition = node and ir.condition_of(node)
    return (condition.file.keys, condition.file.any_of) if condition and condition.file else None
