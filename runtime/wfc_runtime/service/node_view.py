"""A run's nodes as the front doors show them."""

from collections.abc import Iterable, Sequence
from typing import Any, assert_never

from msgspec import Struct

from wfc_compiler import ir
from wfc_compiler.machine.states import Status
from wfc_compiler.values.spelling import spell_expression
from wfc_compiler.values.types import as_text
from wfc_runtime.core.node_ref import NodeRef
from wfc_runtime.core.nodes.approval import ApprovalExecution
from wfc_runtime.core.nodes.for_each import ForEachExecution, ItemExecution
from wfc_runtime.core.nodes.repeat import RepeatExecution
from wfc_runtime.core.nodes.run import RunExecution
from wfc_runtime.core.nodes.step import StepExecution, model_and_effort
from wfc_runtime.core.nodes.switch import SwitchExecution, chosen_block
from wfc_runtime.core.nodes.try_ import TryExecution
from wfc_runtime.core.run import Run
from wfc_runtime.core.state import FINAL, Execution, Iterations
from wfc_runtime.messages import Usage
from wfc_runtime.service.totals import add_up, seconds_at_work

LEAF_TYPES = ("step", "watch", "run", "approval")


class IterationView(Struct):
    """One iteration of a loop, with the time and usage of all that ran in it."""

    number: int
    status: Status
    seconds: float = 0
    usage: Usage | None = None
    item: str | None = None  # For a forEach.
    error: str | None = None


class NodeView(Struct):
    id: str
    type: str
    iterations: tuple[int, ...]
    status: Status
    depth: int  # 0 at the top level.
    signal: ir.Signal | None = None
    output: str | None = None
    error: str | None = None
    started: float | None = None
    ended: float | None = None
    agent: str | None = None  # For a watch, its handler.
    model: str | None = None
    effort: str | None = None
    usage: Usage | None = None  # With history, a container has the sum of all in it, earlier attempts included.
    iteration: int | None = None  # For a loop: the one it is in,
    cap: int | None = None  # and the last that it may run.
    join: str | None = None
    queued: tuple[str, ...] = ()  # Replies that the step has not read yet.
    attempt: int = 1
    superseded: bool = False  # A later attempt has taken its place.
    reused: bool = False  # A rerun took it from an earlier run.
    seconds: float | None = None  # At work, which leaves out its waits.
    waits: tuple[tuple[float, float | None], ...] = ()  # From when to when it waited for a person.
    by_iteration: tuple[IterationView, ...] = ()  # For a loop, with history.
    when: str | None = None
    block: str | None = None  # In a switch or a try: `case VALUE`, `default`, `onFailure` or `finally`.
    item: str | None = None  # Directly in a forEach: the item.
    isolate: bool = False
    result: Any = None  # Of a step or a `run` that declares one.
    command: str | None = None  # Of a `run`.
    exit_code: int | None = None
    path: str | None = None  # Of an include.
    case: str | None = None  # The value that a switch chose by.
    message: str | None = None  # What an approval asked,
    choice: str | None = None  # and how it was answered.
    comment: str | None = None

    @property
    def is_leaf(self) -> bool:
        return self.type in LEAF_TYPES

    @property
    def has_run(self) -> bool:
        """Or has begun to. One that its `when` skipped has a start time too."""
        return self.started is not None and self.status != "skipped"

    @property
    def ref(self) -> NodeRef:
        return NodeRef(self.id, self.iterations, self.attempt if self.superseded else None)


class NodeViews:
    """With no `history`, a loop shows only its current iteration."""

    def __init__(self, run: Run, history: Iterable[Execution] | None, now: float) -> None:
        self._run, self._now = run, now
        self._latest: dict[tuple[str, Iterations], Execution] = {}
        executions = sorted(history or (), key=lambda execution: (execution.first_line, execution.attempt))
        for execution in executions:
            if execution.attempt >= run.first_attempt(execution.node, execution.iterations):
                self._latest[execution.node, execution.iterations] = execution
        earlier = [each for each in executions if self._latest.get((each.node, each.iterations)) is not each]
        self._latest |= run.executions
        self._depths = {node: len(run.plan.ancestors(node)) - 1 for node in run.plan.nodes}
        leaves = {node.id for node in run.plan.nodes.values() if ir.kind_of(node) in LEAF_TYPES}
        self._blocks = {child: name for node in run.plan.nodes.values() for child, name in _named_blocks(node)}
        self._conditions = {node.id: spell_expression(node.when) for node in run.plan.nodes.values() if node.when}
        self._has_history = history is not None
        self._totals = add_up(run.plan, (each for each in executions if each.node in leaves), now)

        self.earlier_attempts = [
            self._view(run.plan.nodes[each.node], each.iterations, each)
            for each in earlier
            if not isinstance(each, ItemExecution)
        ]
        for view in self.earlier_attempts:
            view.superseded = True
        self.nodes: list[NodeView] = []
        self._add_all(ir.children_of(run.plan.recipe), (), over=run.state.status in FINAL)

    def _add_all(self, nodes: Sequence[ir.Node], iterations: Iterations, over: bool) -> set[Status]:
        return {self._add(node, iterations, over) for node in nodes}

    def _add(self, node: ir.Node, iterations: Iterations, over: bool) -> Status:
        """`over` is true if a node that has not started never will."""
        execution = self._latest.get((node.id, iterations))
        if execution is not None and execution.status == "pending":  # Its `when` has yet to be decided.
            execution = None
        view = self._view(node, iterations, execution)
        self.nodes.append(view)
        if execution is None and over:
            view.status = "skipped"
        over = over or view.ended is not None
        inside: set[Status] = set()
        if isinstance(execution, ForEachExecution) and execution.total:
            inside = self._add_items(node, view, execution.total, over)
        elif view.iteration is not None:
            inside = self._add_iterations(node, view, over)
        elif isinstance(node, ir.Switch) and view.case is not None:
            chosen = {child.id for child in chosen_block(node, view.case)}
            inside = {self._add(child, iterations, over or child.id not in chosen) for child in ir.children_of(node)}
        elif isinstance(node, ir.Try) and isinstance(execution, TryExecution):
            passed = _passed_over(node, execution)
            inside = {self._add(child, iterations, over or child.id in passed) for child in ir.children_of(node)}
        elif not view.is_leaf:
            inside = self._add_all(ir.children_of(node), iterations, over)
        if total := self._totals.get((node.id, iterations)):
            view.seconds, view.usage = total.seconds, total.usage
        if view.status == "running" and self._is_held(inside):
            view.status = "paused"
        return view.status

    def _add_iterations(self, node: ir.Node, loop: NodeView, over: bool) -> set[Status]:
        body, last = ir.children_of(node), max(loop.iteration or 0, 1)
        if not (self._has_history and loop.iteration):
            return self._add_all(body, (*loop.iterations, last), over)
        found = []
        for number in range(1, last + 1):
            iterations = (*loop.iterations, number)
            inside = self._add_all(body, iterations, over or number < last)
            total = self._totals[node.id, iterations]
            found.append(IterationView(number, _status_of(inside), total.seconds, total.usage))
        loop.by_iteration = tuple(found)
        return inside

    def _add_items(self, node: ir.Node, loop: NodeView, total: int, over: bool) -> set[Status]:
        """With no history, the nodes of the items under way, or else of the last."""
        found, inside = [], set[Status]()
        for number in range(1, total + 1):
            iterations = (*loop.iterations, number)
            item = self._latest[node.id, iterations]
            assert isinstance(item, ItemExecution)
            status: Status = "skipped" if item.status == "pending" and over else item.status
            is_current, text = not item.settled or number == total, as_text(item.item)
            if item.status != "pending" and (self._has_history or is_current):
                first = len(self.nodes)
                statuses = self._add_all(ir.children_of(node), iterations, over or item.ended is not None)
                for view in self.nodes[first:]:
                    if view.depth == loop.depth + 1:
                        view.item = text
                inside |= statuses
                status = "paused" if status == "running" and self._is_held(statuses) else status
            sums = self._totals[node.id, iterations]
            found.append(IterationView(number, status, sums.seconds, sums.usage, text, item.error))
        loop.by_iteration = tuple(found) if self._has_history else ()
        return inside

    def _is_held(self, inside: set[Status]) -> bool:
        return self._run.state.status == "paused" or ("paused" in inside and "running" not in inside)

    def _view(self, node: ir.Node, iterations: Iterations, execution: Execution | None) -> NodeView:
        view = NodeView(node.id, ir.kind_of(node), iterations, "pending", self._depths[node.id])
        view.when, view.block = self._conditions.get(node.id), self._blocks.get(node.id)
        match node:
            case ir.Step():
                view.agent = node.agent
                view.model, view.effort = model_and_effort(self._run, node)
            case ir.Watch():
                view.agent = node.handler
            case ir.Repeat():
                view.iteration, view.cap = 0, node.max_iterations
            case ir.Parallel():
                view.join, view.isolate = node.join_policy, node.isolate
            case ir.ForEach():
                view.iteration, view.isolate = 0, node.isolate
            case ir.RunNode():
                view.command = node.command
            case ir.Include():
                view.path = node.path
            case ir.Sequence() | ir.Switch() | ir.Try() | ir.Approval():
                pass
            case _:
                assert_never(node)
        if execution is not None:
            view.attempt, view.status, view.reused = execution.attempt, execution.status, execution.reused
            view.started, view.ended, view.waits = execution.started, execution.ended, execution.waits
            if view.has_run:
                view.seconds = seconds_at_work(execution, self._now)
            view.output, view.usage = execution.output, execution.usage
            view.error = execution.error if execution.status in ("failed", "aborted") else None
            _add_own_facts(view, execution)
        return view


def _named_blocks(node: ir.Node) -> list[tuple[str, str]]:
    """Each child that is not simply one of the node's steps, with the name of its block."""
    blocks: dict[str, Sequence[ir.BaseNode] | None] = {}
    if isinstance(node, ir.Switch):
        blocks = {**{f"case {value}": block for value, block in node.cases.items()}, "default": node.default}
    elif isinstance(node, ir.Try):
        blocks = {"onFailure": node.on_failure, "finally": node.cleanup}
    return [(child.id, name) for name, block in blocks.items() for child in block or ()]


def _passed_over(node: ir.Try, execution: TryExecution) -> set[str]:
    """The children in the blocks before the one that it has reached."""
    reached = ("steps", "onFailure", "finally").index(execution.parts[-1]) if execution.parts else 0
    return {child.id for block in node.blocks()[:reached] for child in block}


def _add_own_facts(view: NodeView, execution: Execution) -> None:
    match execution:
        case StepExecution():
            view.signal, view.queued, view.result = execution.signal, execution.replies, execution.result
        case RunExecution():
            view.exit_code, view.result = execution.exit_code, execution.result
        case ApprovalExecution():
            view.message, view.choice, view.comment = execution.message, execution.choice, execution.comment
            view.seconds = None  # It only waits.
        case RepeatExecution():
            view.iteration, view.cap = execution.count, (view.cap or 0) + execution.extra
        case ForEachExecution():
            view.iteration, view.cap = execution.count, execution.total
        case SwitchExecution():
            view.case = execution.on


def _status_of(inside: set[Status]) -> Status:
    """An iteration's, from those of its nodes."""
    ranked: tuple[Status, ...] = ("running", "paused", "failed", "aborted", "pending")
    return next((status for status in ranked if status in inside), "completed")
