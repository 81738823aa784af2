"""The one view of a run that every front door shows."""

import shlex
import time
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from msgspec import Struct

from wfc_compiler import ir
from wfc_runtime.core.controls import retryable
from wfc_runtime.core.node_ref import NodeRef
from wfc_runtime.core.nodes.isolation import IsolatingBehaviour
from wfc_runtime.core.pauses import pauses_of
from wfc_runtime.core.run import Run
from wfc_runtime.core.state import FINAL, Execution, Pause, PauseReason, RunStatus
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.messages import Access
from wfc_runtime.service.node_view import NodeView, NodeViews
from wfc_runtime.service.summary import Summary, summarise


class PauseDiff(Struct):
    """The changes that a person is asked to decide about."""

    node: str | None  # None for the whole run's.
    command: str  # That prints them.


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
    choices: tuple[str, ...] = ()  # For `approval`.
    diff: PauseDiff | None = None  # For `approval` and `conflict`, in a run with checkpoints.

    @property
    def ref(self) -> NodeRef | None:
        return None if self.node is None else NodeRef(self.node, self.iterations)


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
    inputs: dict[str, Any]
    pauses: list[PauseView]
    next: list[str]  # Commands that go on from a failure.
    artifacts: dict[str, str]
    summary: Summary
    nodes: list[NodeView]  # In tree order.
    notes: list[str] = []  # What keeps it from moving, other than its pauses.
    earlier_attempts: list[NodeView] = []  # With history: those that a retry replaced, in the order they began.
    retryable: list[str] = []  # The nodes that a retry can name.
    owes_cleanup: bool = False  # A cancel would leave a `finally` to run.
    rerun_of: str | None = None
    remote: str | None = None  # The repository whose workers run it, if it was launched with `--remote`.
    apply: str | None = None  # For a run that works in another folder, the command that brings its changes here.


def describe(record: StoredRun, history: Iterable[Execution] | None = None, flags: str = "") -> RunView:
    """With no `history`, a loop shows only its current iteration. `flags` is added to each command."""
    run, state = record.run, record.run.state
    can_go_on = not run.settings.dry
    pauses = [_pause(record, pause, flags) for pause in pauses_of(run)]
    for pause in () if can_go_on else pauses:
        pause.commands = []
    now = max(time.time(), state.clock) if state.status == "running" else state.clock
    tree, remote = NodeViews(run, history, now), run.settings.remote
    ways_again = ("retry",) if remote else ("retry", "rerun")
    works_elsewhere = run.settings.checkpoints and (remote or run.settings.project)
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
        next=[f"wfc {again} {record.id}{flags}" for again in ways_again]
        if state.status in ("failed", "aborted") and can_go_on
        else [],
        artifacts=run.artifacts(),
        summary=summarise(run, now),
        nodes=tree.nodes,
        earlier_attempts=tree.earlier_attempts,
        retryable=[str(ref) for ref in retryable(run)],
        owes_cleanup=state.status not in FINAL and run.owes_cleanup(),
        rerun_of=run.settings.rerun_of,
        remote=remote.repository if remote else None,
        apply=f"wfc apply {record.id}{flags}" if works_elsewhere else None,
    )


def _pause(record: StoredRun, pause: Pause, flags: str) -> PauseView:
    run = record.run
    view = PauseView(pause.node, pause.reason, pause.message, [], pause.turn, pause.access)
    view.iterations, view.question, view.choices = pause.iterations, pause.question, pause.choices
    target = record.id + flags
    if view.ref:  # With its iterations, so that a command copied late cannot answer a later one.
        target += f" --node {shlex.quote(str(view.ref))}"
    match pause.reason:
        case "need_input":
            view.commands = [f"wfc reply {target} 'YOUR ANSWER'"]
        case "max_iterations":
            view.commands = [f"wfc resume {target} --extend 1", f"wfc resume {target} --complete-loop"]
        case "stale_file":
            view.commands = [f"wfc resume {target}", f"wfc resume {target} --complete-loop"]
        case "conflict":
            view.commands = [f"wfc resume {target} --keep {side}" for side in ("workspace", "copy")]
        case "permission":
            ways = ["", " --always", " --prefix"] if pause.access and pause.access.prefixes else ["", " --always"]
            view.commands = [*(f"wfc allow {target}{way}" for way in ways), f"wfc deny {target}"]
        case "approval":
            choices = [f" --choice={shlex.quote(choice)}" for choice in pause.choices] or [""]
            view.commands = [*(f"wfc approve {target}{choice}" for choice in choices), f"wfc reject {target}"]
        case "budget":
            name = run.spent_budget() or ""
            higher = 0 if name == "max_cost" and run.state.usage.unpriced else 2 * getattr(run.settings.limits, name)
            view.commands = [f"wfc resume {target} --{name.replace('_', '-')} {higher:.12g}"]
            view.limits = {name: higher or None}
        case _:
            view.commands = [f"wfc resume {target}"]
    if view.ref and pause.reason in ("approval", "conflict") and run.settings.checkpoints:
        part = _own_part(run, view.ref) if pause.reason == "approval" else _unmerged_part(run, view.ref)
        named = f" {shlex.quote(str(part))}" if part else ""
        view.diff = PauseDiff(str(part) if part else None, f"wfc diff {record.id}{named}{flags}")
    return view


def _own_part(run: Run, ref: NodeRef) -> NodeRef | None:
    """The nearest item or isolated branch that holds the node."""
    plan = run.plan
    for child, parent in pairwise(plan.ancestors(ref.id)):
        container, iterations = plan.nodes[parent], ref.iterations[: len(plan.places[child].loops)]
        if isinstance(container, ir.ForEach):
            return NodeRef(parent, iterations)
        if isinstance(container, ir.Parallel) and container.isolate:
            return NodeRef(child, iterations)
    return None


def _unmerged_part(run: Run, ref: NodeRef) -> NodeRef:
    """The item or branch whose merge the node is held at."""
    for host in (region.behaviour for region in run.regions() if isinstance(region.behaviour, IsolatingBehaviour)):
        if NodeRef(host.node.id, host.execution.iterations) == ref and (due := host.merge_due()):
            return NodeRef(host.owner_of(due.name), due.iterations)
    return ref
