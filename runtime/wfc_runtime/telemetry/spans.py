"""Turns what happens in runs into spans: one for a run, one for each execution in it, and one for each turn."""

from collections.abc import Iterator

from msgspec import Struct

from wfc_compiler import ir
from wfc_compiler.text import inert, one_line
from wfc_runtime.core.log import StatusChanged, TurnEnded, TurnStarted
from wfc_runtime.core.node_ref import NodeRef
from wfc_runtime.core.nodes.for_each import ItemExecution
from wfc_runtime.core.nodes.step import model_and_effort
from wfc_runtime.core.state import FINAL, Execution, Line
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.engine.subscriptions import Update
from wfc_runtime.messages import Usage

RUN_KEY = ""  # No node's id is empty.
CONTENT_CHARACTERS = 16_000

Attributes = dict[str, str | int | float]


class Span(Struct, frozen=True):
    """Made once it has ended, so no process has to keep one open or hand it on."""

    trace: str
    key: str  # Unique in its trace.
    parent: str | None
    name: str
    started: float
    ended: float
    attributes: Attributes
    error: str | None = None


class _OpenTurn(Struct, frozen=True):
    started: float
    text: str | None = None  # None for one that goes on after it was cut short.


class SpanMaker:
    def __init__(self, *, with_content: bool) -> None:
        """Without content, no span holds a prompt, an output or an error's words."""
        self._with_content = with_content
        self._turns: dict[tuple[str, NodeRef], _OpenTurn] = {}  # By run and step.

    def spans(self, update: Update) -> Iterator[Span]:
        record = update.run
        changed = {_ref(execution): execution for execution in update.executions}
        for line in update.events:
            if line.node is not None:
                yield from self._of_node(record, line, NodeRef(line.node, line.iterations, line.attempt), changed)
            elif isinstance(line.event, StatusChanged) and line.event.status in FINAL:
                yield _run_span(record, line)

    def _of_node(
        self, record: StoredRun, line: Line, ref: NodeRef, changed: dict[NodeRef, Execution]
    ) -> Iterator[Span]:
        key = record.id, ref
        match line.event:
            case TurnStarted():
                self._turns[key] = _OpenTurn(line.time, line.text)
            case StatusChanged("running") if ref in changed and changed[ref].text is not None:
                self._turns.setdefault(key, _OpenTurn(line.time))
            case StatusChanged("paused"):
                self._turns.pop(key, None)
            case TurnEnded(how, usage):
                turn = self._turns.pop(key, _OpenTurn(line.time))
                if how == "faulted":
                    self._turns[key] = _OpenTurn(line.time)
                yield self._turn_span(record, line, ref, turn, how, usage)
            case StatusChanged(status) if status in FINAL:
                if cut_short := self._turns.pop(key, None):
                    yield self._turn_span(record, line, ref, cut_short, status, None)
                yield self._node_span(record, line, changed[ref], changed)

    def _turn_span(
        self, record: StoredRun, line: Line, ref: NodeRef, turn: _OpenTurn, how: str, usage: Usage | None
    ) -> Span:
        attributes = {**_of_run(record), "wfc.node.id": inert(ref.id), "wfc.turn.end": how, **_of_usage(usage)}
        if self._with_content:
            texts = {"wfc.prompt": turn.text, "wfc.output": line.text if how == "finished" else None}
            attributes |= {name: inert(text[:CONTENT_CHARACTERS]) for name, text in texts.items() if text is not None}
        error = how if how in ("faulted", "failed") else None
        name, key = f"turn {one_line(ref.id)}", f"{ref} turn {line.number}"
        return Span(_trace(record), key, str(ref), name, turn.started, line.time, attributes, error)

    def _node_span(
        self, record: StoredRun, line: Line, execution: Execution, changed: dict[NodeRef, Execution]
    ) -> Span:
        node = record.run.plan.nodes[execution.node]
        kind = "item" if isinstance(execution, ItemExecution) else ir.kind_of(node)
        attributes = _of_run(record) | _of_usage(execution.usage)
        attributes |= {
            "wfc.node.id": inert(node.id),
            "wfc.node.type": kind,
            "wfc.node.iterations": ".".join(map(str, execution.iterations)),
            "wfc.node.attempt": execution.attempt,
            "wfc.node.reused": execution.reused,
            "wfc.status": execution.status,
        }
        if isinstance(node, ir.Step):
            attributes["gen_ai.agent.name"] = inert(node.agent)
            if model := model_and_effort(record.run, node)[0]:
                attributes["gen_ai.request.model"] = inert(model)
        error = None
        if execution.status != "completed":
            error = one_line(execution.error, 1000) if self._with_content and execution.error else execution.status
        name, parent = f"{kind} {one_line(node.id)}", _parent_key(record, execution, changed)
        return Span(_trace(record), str(_ref(execution)), parent, name, execution.started, line.time, attributes, error)


def _run_span(record: StoredRun, line: Line) -> Span:
    state = record.run.state
    attributes = _of_run(record) | _of_usage(state.usage)
    attributes |= {"wfc.status": state.status, "wfc.steps": state.steps, "wfc.turns": state.turns}
    name, error = f"run {one_line(record.run.plan.recipe.name)}", None if state.status == "completed" else state.status
    return Span(_trace(record), RUN_KEY, None, name, state.retried or record.created, line.time, attributes, error)


def _trace(record: StoredRun) -> str:
    """A retry starts another, since the run's span has been sent."""
    return f"{record.id} {record.run.state.retried}"


def _parent_key(record: StoredRun, execution: Execution, changed: dict[NodeRef, Execution]) -> str:
    """A forEach's items stand between it and its nodes."""
    run = record.run
    if isinstance(execution, ItemExecution):
        parent, iterations = execution.node, execution.iterations[:-1]
    elif (container := run.plan.places[execution.node].parent) is None:
        return RUN_KEY
    else:
        depth = len(run.plan.places[container].loops) + isinstance(run.plan.nodes[container], ir.ForEach)
        parent, iterations = container, execution.iterations[:depth]
    around = run.executions.get((parent, iterations))
    if around is None:  # It ended in this commit too, and the next iteration has begun.
        around = next(each for each in changed.values() if (each.node, each.iterations) == (parent, iterations))
    return str(_ref(around))


def _ref(execution: Execution) -> NodeRef:
    return NodeRef(execution.node, execution.iterations, execution.attempt)


def _of_run(record: StoredRun) -> Attributes:
    return {"wfc.run.id": record.id, "wfc.recipe": inert(record.run.plan.recipe.name)}


def _of_usage(usage: Usage | None) -> Attributes:
    if not (usage and (usage.tokens or usage.cost)):
        return {}
    return {"wfc.tokens": usage.tokens} | ({} if usage.unpriced else {"wfc.cost": usage.cost})
