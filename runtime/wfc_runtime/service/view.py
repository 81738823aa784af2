"""The one view of a run that every front door shows."""

import shlex
from collections.abc import Iterable, Sequence

from msgspec import Struct

from wfc_compiler import ir
from wfc_compiler.machine.states import Status
from wfc_runtime.core.nodes.repeat import RepeatExecution
from wfc_runtime.core.nodes.step import StepExecution, model_and_effort
from wfc_runtime.core.pauses import pauses_of
from wfc_runtime.core.state import FINAL, Execution, Iterations, Pause, PauseReason, RunStatus
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.messages import Access, Usage
from wfc_runtime.service.summary import Summary, summarise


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
    usage: Usage | None = None
    iteration: int | None = None  # For a repeat: the one it is in,
    cap: int | None = None  # and the last that it may run.
    join: str | None = None
    queued: tuple[str, ...] = ()  # Replies that the step has not read yet.
    attempt: int = 1


class PauseView(Struct):
    node: str | None
    reason: PauseReason
    message: str
    commands: list[str]  # Each of these goes on from the pause.
    turn: int | None = None  # For `need_input`: give this with a reply, and it can answer no other question.
    access: Access | None = None  # For `permission`.
    limits: dict[str, float | None] | None = None  # For `budget`: a change that would let the run go on.
    iterations: tuple[int, ...] = ()
    question: int | None = None  # Give this with an answer, and it can answer nothing else.


class RunView(Struct):
    id: str
    recipe: str
    label: str
    status: RunStatus
    pausing: bool  # It was asked to pause, and has turns to finish first.
    roots: tuple[str, ...]
    workspace: str
    project: str  # The workspace that it was launched in, which differs if it has a worktree.
    created: float
    updated: float
    lines: int  # The size of the log.
    inputs: dict[str, str]
    pauses: list[PauseView]
    next: list[str]  # Commands that go on from a failure.
    artifacts: dict[str, str]
    summary: Summary
    nodes: list[NodeView]  # In tree order.
    notes: list[str] = []  # What keeps it from moving, other than its pauses.
    earlier_attempts: list[NodeView] = []  # With history: those that a retry replaced, in the order they began.


def describe(record: StoredRun, history: Iterable[Execution] | None = None, flags: str = "") -> RunView:
    """With no `history`, a loop shows only its current iteration. `flags` is added to each command."""
    run, state = record.run, record.run.state
    can_go_on = not run.settings.dry
    pauses = [_pause(record, pause, flags) for pause in pauses_of(run)]
    for pause in () if can_go_on else pauses:
        pause.commands = []
    tree = _Tree(record, history)
    return RunView(
        id=record.id,
        recipe=run.plan.recipe.name,
        label=state.label or run.plan.recipe.name,
        status=state.status,
        pausing=state.status == "running" and state.pause_requested,
        roots=run.settings.roots,
        workspace=run.settings.roots[0],
        project=record.home,
        created=record.created,
        updated=state.clock,
        lines=state.log_size,
        inputs=run.settings.inputs,
        pauses=pauses,
        next=[f"wfc retry {record.id}{flags}"] if state.status in ("failed", "aborted") and can_go_on else [],
        artifacts=run.artifacts(),
        summary=summarise(run),
        nodes=tree.nodes,
        earlier_attempts=tree.earlier_attempts,
    )


def _pause(record: StoredRun, pause: Pause, flags: str) -> PauseView:
    run = record.run
    view = PauseView(pause.node, pause.reason, pause.message, [], pause.turn, pause.access)
    view.iterations, view.question = pause.iterations, pause.question
    target = record.id + flags
    if pause.node is not None:
        target += f" --node {shlex.quote(run.plan.shortest_ref(pause.node, pause.iterations))}"
    match pause.reason:
        case "need_input":
            view.commands = [f"wfc reply {target} 'YOUR ANSWER'"]
        case "max_iterations":
            view.commands = [f"wfc resume {target} --extend 1", f"wfc resume {target} --complete-loop"]
        case "stale_file":
            view.commands = [f"wfc resume {target}", f"wfc resume {target} --complete-loop"]
        case "permission":
            view.commands = [f"wfc allow {target}", f"wfc allow {target} --always", f"wfc deny {target}"]
        case "budget":
            name = run.spent_budget() or ""
            higher = 0 if name == "max_cost" and run.state.usage.unpriced else 2 * getattr(run.settings.limits, name)
            view.commands = [f"wfc resume {target} --{name.replace('_', '-')} {higher:.12g}"]
            view.limits = {name: higher or None}
        case _:
            view.commands = [f"wfc resume {target}"]
    return view


class _Tree:
    def __init__(self, record: StoredRun, history: Iterable[Execution] | None) -> None:
        self._run = run = record.run
        self._every_iteration = history is not None
        self._latest: dict[tuple[str, Iterations], Execution] = {}
        executions = sorted(history or (), key=lambda execution: (execution.first_line, execution.attempt))
        for execution in executions:
            if execution.attempt >= run.first_attempt(execution.node, execution.iterations):
                self._latest[execution.node, execution.iterations] = execution
        earlier = [each for each in executions if self._latest.get((each.node, each.iterations)) is not each]
        self._latest |= run.executions
        self.earlier_attempts = [self._view(run.plan.nodes[each.node], each.iterations, each) for each in earlier]
        self.nodes: list[NodeView] = []
        self._add_all(ir.children_of(run.plan.recipe), (), over=run.state.status in FINAL)

    def _add_all(self, nodes: Sequence[ir.Node], iterations: Iterations, over: bool) -> set[Status]:
        return {self._add(node, iterations, over) for node in nodes}

    def _add(self, node: ir.Node, iterations: Iterations, over: bool) -> Status:
        """`over` is true if a node that has not started never will."""
        execution = self._latest.get((node.id, iterations))
        view = self._view(node, iterations, execution)
        self.nodes.append(view)
        if execution is None and over:
            view.status = "skipped"
        over = over or view.ended is not None
        inside: set[Status] = set()
        if view.iteration is None:
            inside = self._add_all(ir.children_of(node), iterations, over)
        else:
            last = max(view.iteration, 1)
            for count in range(1 if self._every_iteration else last, last + 1):
                inside = self._add_all(ir.children_of(node), (*iterations, count), over or count < last)
        nothing_moves = self._run.state.status == "paused" or ("paused" in inside and "running" not in inside)
        if view.status == "running" and nothing_moves:
            view.status = "paused"
        return view.status

    def _view(self, node: ir.Node, iterations: Iterations, execution: Execution | None) -> NodeView:
        depth = len(self._run.plan.ancestors(node.id)) - 1
        view = NodeView(node.id, ir.kind_of(node), iterations, "pending", depth)
        match node:
            case ir.Step():
                view.agent = node.agent
                view.model, view.effort = model_and_effort(self._run, node)
            case ir.Watch():
                view.agent = node.handler
            case ir.Repeat():
                view.iteration, view.cap = 0, node.max_iterations
            case ir.Parallel():
                view.join = node.join_policy
        if execution is not None:
            view.attempt, view.status = execution.attempt, execution.status
            view.started, view.ended = execution.started, execution.ended
            view.output, view.usage = execution.output, execution.usage
            view.error = execution.error if execution.status in ("failed", "aborted") else None
        if isinstance(execution, StepExecution):
            view.signal, view.queued = execution.signal, execution.replies
        if isinstance(execution, RepeatExecution) and view.cap is not None:
            view.iteration, view.cap = execution.count, view.cap + execution.extra
        return view
