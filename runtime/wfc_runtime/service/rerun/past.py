"""What a run did, in the order that it did it."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from wfc_compiler import ir
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.log import FileJudged, PlanRevised
from wfc_runtime.core.node_ref import NodeRef
from wfc_runtime.core.nodes.for_each import ItemExecution
from wfc_runtime.core.state import CaveatKind, Execution, Iterations, Line
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.workspace.checkpoints.timeline import WORKSPACE, Span

Key = tuple[str, Iterations]
LEAVES = (ir.Step, ir.RunNode, ir.Watch, ir.Approval)


class PastEvent(NamedTuple):
    """The end of a leaf's last attempt, or a copy being made or merged. A leaf that never ended comes last."""

    line: float
    folder: str
    subject: Execution | Span

    @property
    def key(self) -> Key:
        return self.subject.node, self.subject.iterations

    @property
    def ref(self) -> NodeRef:
        return NodeRef(*self.key)


class Past:
    def __init__(self, record: StoredRun, executions: Iterable[Execution], lines: Iterable[Line]) -> None:
        """`lines` has at least the prompts, replies, outputs and verdicts."""
        self.record, self.run, self.plan = record, record.run, record.run.plan
        self.attempts: dict[Key, list[Execution]] = defaultdict(list)
        for execution in sorted(executions, key=lambda each: each.attempt):
            if execution.status not in ("pending", "skipped"):
                self.attempts[execution.node, execution.iterations].append(execution)
        # A loop that began again may have stopped short of where it got to the first time.
        self.final = {
            key: all_[-1] for key, all_ in self.attempts.items() if all_[-1].attempt >= self.run.first_attempt(*key)
        }
        self._lines: dict[Key, list[Line]] = defaultdict(list)
        self._revisions: list[int] = []
        for line in lines:
            if isinstance(line.event, PlanRevised):
                self._revisions.append(line.number)
            elif line.node is not None:
                self._lines[line.node, line.iterations].append(line)
        self._forks = {(span.node, span.iterations): span for span in record.timeline.spans if span.kind == "fork"}
        self.events = sorted(self._events(), key=lambda event: event.line)

    def lines_of(self, execution: Execution) -> list[Line]:
        last = math.inf if execution.last_line is None else execution.last_line
        own = self._lines.get((execution.node, execution.iterations), ())
        return [line for line in own if execution.first_line <= line.number <= last]

    def prompt_of(self, execution: Execution) -> str | None:
        return next((line.text for line in self.lines_of(execution) if line.kind == "prompt"), None)

    def output_of(self, execution: Execution) -> str | None:
        """Even if the recipe did not capture it."""
        if execution.output is not None:
            return execution.output
        said = (line for line in reversed(self.lines_of(execution)) if line.kind in ("output", "echo"))
        return next((line.text for line in said if line.text), None)

    def verdict_of(self, key: Key, iteration: int | None) -> FileJudged | None:
        """A loop's verdict on that iteration, or with None a step's last."""
        verdicts = [
            (line.number, line.event) for line in self._lines.get(key, ()) if isinstance(line.event, FileJudged)
        ]
        if iteration is None:
            return verdicts[-1][1] if verdicts else None
        node, iterations = key
        body = (self.final.get((inner, (*iterations, iteration))) for inner in self.plan.places[node].body)
        began = max((each.first_line for each in body if each), default=math.inf)
        return next((verdict for number, verdict in verdicts if number > began), None)

    def forks_with(self, fork: Span) -> list[Span]:
        """Those that were made together with it."""
        return [span for span in self._forks.values() if (span.line, span.folder) == (fork.line, fork.folder)]

    def has_caveat(self, execution: Execution, kind: CaveatKind) -> bool:
        caveats = self.run.recall(execution.node, execution.iterations).caveats
        return any(caveat.kind == kind and execution.iterations in caveat.places for caveat in caveats)

    def revised_the_plan(self, execution: Execution) -> bool:
        lines = range(execution.first_line, execution.last_line or execution.first_line)
        return bool(self.run.state.unvetted) and any(number in lines for number in self._revisions)

    def went_on_past(self, key: Key) -> bool:
        return is_handled(self.plan, self.final.get, key)

    def has_cleaned_up(self, try_key: Key) -> bool:
        node = self.plan.nodes.get(try_key[0])
        return isinstance(node, ir.Try) and any((inner.id, try_key[1]) in self.final for inner in node.cleanup)

    def _events(self) -> Iterator[PastEvent]:
        for key, execution in self.final.items():
            if isinstance(self.plan.nodes[execution.node], LEAVES):
                yield PastEvent(
                    math.inf if execution.last_line is None else execution.last_line, self.folder_of(key), execution
                )
        current = {fork.copy for fork in self._forks.values()}
        for span in self.record.timeline.spans:
            if span.copy in current and span.succeeded:
                yield PastEvent(span.line - 0.5, span.folder, span)

    def folder_of(self, key: Key) -> str:
        forks = (self._forks.get(around) for around in (keys_around(self.plan, key) if self._forks else ()))
        return next((str(fork.copy) for fork in forks if fork), WORKSPACE)


def keys_around(plan: LoadedPlan, key: Key) -> Iterator[Key]:
    """`key`, and each item and container around it, innermost first."""
    node, iterations = key
    for around in plan.ancestors(node) if node in plan.nodes else ():
        depth = len(plan.places[around].loops)
        if isinstance(plan.nodes[around], ir.ForEach) and len(iterations) > depth:
            yield around, iterations[: depth + 1]
        yield around, iterations[:depth]


def is_handled(plan: LoadedPlan, execution_at: Callable[[Key], Execution | None], key: Key) -> bool:
    """Whether the recipe went on past this failure."""
    around = map(execution_at, keys_around(plan, key))
    return any(
        each and (each.status == "completed" or (isinstance(each, ItemExecution) and each.settled)) for each in around
    )
