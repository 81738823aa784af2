"""Between a run's state and the values in its rows. A tuple has its table's columns, in their order."""

import functools
import hashlib
import os
from collections.abc import Sequence
from typing import Any, cast

import msgspec
from msgspec.structs import replace

from wfc_compiler import ir
from wfc_compiler.text import inert, one_line
from wfc_compiler.values.types import as_text
from wfc_runtime.core.caveats import caveats_of
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.log import LogEvent, Parts
from wfc_runtime.core.nodes.kinds import AnyExecution
from wfc_runtime.core.pauses import pauses_of
from wfc_runtime.core.run import Run
from wfc_runtime.core.state import Execution, Iterations, Line, NodeState, Pause
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.messages import LogKind
from wfc_runtime.store.tables import RUN_FORMAT, LineRow
from wfc_runtime.workspace.artifacts import missing_artifacts

Values = tuple[Any, ...]

SEARCHED_CHARACTERS = 1000  # Of each input.
_LARGEST_INTEGER = 2**63 - 1

encode = msgspec.json.Encoder().encode
decode_parts = msgspec.json.Decoder(Parts).decode
decode_pauses = msgspec.json.Decoder(tuple[Pause, ...]).decode
_decode_execution = msgspec.json.Decoder(AnyExecution).decode
_decode_event = msgspec.json.Decoder(LogEvent).decode


@functools.lru_cache(maxsize=256)
def dotted(iterations: Iterations) -> str:
    return ".".join(map(str, iterations))


@functools.lru_cache(maxsize=256)
def undotted(iterations: str) -> Iterations:
    return tuple(map(int, iterations.split("."))) if iterations else ()


def path_digest(path: str) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()


def new_run(record: StoredRun) -> Values:
    """The columns of `RunRow` that never change."""
    run = record.run
    names = inert(run.plan.recipe.name), inert(run.settings.roots[0])
    return record.id, 1, RUN_FORMAT, float(record.created), *names, run.settings.dry


def progress(run: Run, parked_at: float | None) -> Values:
    """The other columns of `RunRow`."""
    state = run.state
    return (
        state.status,
        parked_at,
        float(state.clock),
        state.label and inert(state.label),
        state.log_size,
        float(state.seconds),
        min(state.usage.tokens, _LARGEST_INTEGER),
        float(state.usage.cost),
        state.status != "running" and bool(any(caveats_of(run)) or missing_artifacts(run)),
        encode(brief_pauses(run)),
        encode(state),
    )


def brief_pauses(run: Run) -> tuple[Pause, ...]:
    return tuple(replace(pause, message=one_line(pause.message), access=None) for pause in pauses_of(run))


def launch(record: StoredRun) -> Values:
    settings = record.run.settings
    inputs = "\n".join(inert(as_text(value)[:SEARCHED_CHARACTERS]) for value in settings.inputs.values())
    return record.id, record.run.plan.digest, inputs, encode(settings), record.agents


def execution(run_id: str, plan: LoadedPlan, execution: Execution) -> Values:
    usage = execution.usage
    # The row's columns and the log hold these.
    rest = replace(execution, node="", iterations=(), attempt=1, live=True, status="pending", started=0, ended=None)
    rest.text = rest.output = rest.output_line = None
    return (
        run_id,
        dotted(execution.iterations),
        plan.numbers[execution.node],
        execution.attempt,
        execution.live,
        execution.reused,
        *_node_columns(plan, execution.node),
        execution.status,
        float(execution.started),
        None if execution.ended is None else float(execution.ended),
        float(sum(end - start for start, end in execution.waits if end is not None)) if execution.waits else 0.0,
        usage and min(usage.tokens, _LARGEST_INTEGER),
        usage and float(usage.cost),
        execution.output_line,
        encode(rest),
    )


@functools.lru_cache(maxsize=256)
def _node_columns(plan: LoadedPlan, node_id: str) -> Values:
    node = plan.nodes[node_id]
    agent = node.agent if isinstance(node, ir.Step) else node.handler if isinstance(node, ir.Watch) else None
    return inert(node_id), ir.kind_of(node), agent and inert(agent)


EXECUTION_COLUMNS = ("node", "iterations", "attempt", "live", "status", "started", "ended", "output_line", "data")


def execution_from(values: Sequence[Any], plan: LoadedPlan) -> Execution:
    """From its `EXECUTION_COLUMNS`, which are far quicker to unpack than to name. Its texts are in the log."""
    node, iterations, attempt, live, status, started, ended, output_line, data = values
    execution: Execution = _decode_execution(data)
    execution.node, execution.iterations, execution.attempt = plan.ids[node], undotted(iterations), attempt
    execution.live, execution.status, execution.output_line = live, status, output_line
    execution.started, execution.ended = started, ended
    return execution


def node_state(run_id: str, plan: LoadedPlan, state: NodeState) -> Values:
    return run_id, plan.numbers[state.node], dotted(state.item), encode(state)


def line(run_id: str, plan: LoadedPlan, line: Line, parts: Parts | None) -> Values:
    return (
        run_id,
        line.number,
        float(line.time),
        None if line.node is None else plan.numbers[line.node],
        dotted(line.iterations),
        line.attempt,
        line.kind,
        line.event and encode(line.event),
        encode(parts) if parts else None,
        b"" if parts else line.text.encode(),
    )


def line_from(row: LineRow, plan: LoadedPlan, text: str) -> Line:
    node = None if row.node is None else plan.ids[row.node]
    event = None if row.event is None else _decode_event(row.event)
    return Line(row.number, row.time, node, undotted(row.iterations), cast(LogKind, row.kind), text, row.attempt, event)
