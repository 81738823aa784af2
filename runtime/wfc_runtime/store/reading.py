"""Reads one run back: its state, its executions and its log."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar, cast

import msgspec
from sqlalchemy import bindparam
from sqlmodel import Session, col, select
from sqlmodel.sql.expression import SelectOfScalar

from wfc_compiler.errors import Refusal
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.run import Run
from wfc_runtime.core.state import Execution, Line, NodeState, RunState, Settings
from wfc_runtime.engine.journal import NewerDatabase, StoredRun
from wfc_runtime.store import rows
from wfc_runtime.store.tables import (
    RUN_FORMAT,
    ExecutionRow,
    LaunchRow,
    LineRow,
    NodeStateRow,
    RunRow,
    SpanRow,
    table_of,
)
from wfc_runtime.workspace.checkpoints.timeline import Span, Timeline

R = TypeVar("R")

_NUMBERS_A_QUERY = 500

# Building a query takes longer than running it, so those that every look at a run makes are built once.
_RUN, _LAUNCH, _EXECUTION, _NODE_STATE, _LINE = (
    table_of(row).c for row in (RunRow, LaunchRow, ExecutionRow, NodeStateRow, LineRow)
)
_RUN_AND_LAUNCH = (
    select(*_RUN)
    .add_columns(_LAUNCH.plan, _LAUNCH.settings, _LAUNCH.agents)
    .where(_RUN.id == bindparam("run"), _LAUNCH.run == _RUN.id)
)
_EXECUTIONS = select(*(_EXECUTION[name] for name in rows.EXECUTION_COLUMNS)).where(_EXECUTION.run == bindparam("run"))
_LIVE_EXECUTIONS = _EXECUTIONS.where(_EXECUTION.live)
_NODE_STATES = select(_NODE_STATE.data).where(_NODE_STATE.run == bindparam("run"))
_TEXTS = select(_LINE.number, _LINE.parts, _LINE.text).where(
    _LINE.run == bindparam("run"), _LINE.number.in_(bindparam("numbers", expanding=True))
)


def read_rows(session: Session, query: SelectOfScalar[R]) -> Sequence[R]:
    """Rows that have the model's fields but are not tracked by the session, which is several times quicker."""
    return cast(Sequence[R], session.connection().execute(query).all())


def read_run(session: Session, run_id: str, plan_of: Callable[[str], LoadedPlan], *, texts: bool) -> StoredRun:
    connection, given = session.connection(), {"run": run_id}
    if (row := connection.execute(_RUN_AND_LAUNCH, given).first()) is None:
        raise Refusal(f"the run {run_id} has been deleted", code="unknown_run")
    if row.format != RUN_FORMAT:
        raise NewerDatabase(f"format {row.format}")
    plan = plan_of(row.plan)
    live = [rows.execution_from(each, plan) for each in connection.execute(_LIVE_EXECUTIONS, given)]
    if texts:
        add_outputs(session, run_id, live)
        prompts = read_texts(session, run_id, (each.text_line for each in live))
        for execution in live:
            execution.text = None if execution.text_line is None else prompts[execution.text_line]
    states = connection.scalars(_NODE_STATES, given)
    run = Run(
        plan,
        msgspec.json.decode(row.settings, type=Settings),
        msgspec.json.decode(row.state, type=RunState),
        live,
        [msgspec.json.decode(data, type=NodeState) for data in states],
    )
    return StoredRun(run_id, row.created, run, row.agents, row.epoch, row.parked_at)


def add_timeline(session: Session, record: StoredRun) -> StoredRun:
    if record.run.settings.checkpoints:
        found = session.exec(select(SpanRow.data).where(SpanRow.run == record.id))
        record.timeline = Timeline(map(msgspec.json.Decoder(Span).decode, found))
    return record


def read_executions(session: Session, run_id: str, plan: LoadedPlan, *conditions: Any) -> list[Execution]:
    """Without their texts."""
    found = session.connection().execute(_EXECUTIONS.where(*conditions), {"run": run_id})
    return [rows.execution_from(row, plan) for row in found]


def add_outputs(session: Session, run_id: str, executions: Sequence[Execution]) -> None:
    outputs = read_texts(session, run_id, (each.output_line for each in executions))
    for execution in executions:
        execution.output = None if execution.output_line is None else outputs.get(execution.output_line)


def read_lines(
    session: Session, record: StoredRun, *conditions: Any, last: int | None = None, echoes: bool = False
) -> list[Line]:
    query = select(LineRow).where(LineRow.run == record.id, *conditions)
    if not echoes:
        query = query.where(LineRow.kind != "echo")
    found = read_rows(session, query.order_by(col(LineRow.number).desc()).limit(last))
    quoting = {row.number: row.parts for row in found if row.parts is not None}
    joined = _join_parts(session, record.id, quoting)
    return [rows.line_from(row, record.run.plan, joined.get(row.number) or row.text.decode()) for row in found[::-1]]


def read_texts(session: Session, run_id: str, numbers: Iterable[int | None]) -> dict[int, str]:
    """The text of each of these lines of the log."""
    wanted = sorted({number for number in numbers if number is not None})
    texts, quoting = {}, {}
    for start in range(0, len(wanted), _NUMBERS_A_QUERY):
        given = {"run": run_id, "numbers": wanted[start : start + _NUMBERS_A_QUERY]}
        # A row at a time, so that large outputs are never all held both as bytes and as text.
        for number, parts, text in session.connection().execute(_TEXTS, given):
            if parts is None:
                texts[number] = text.decode()
            else:
                quoting[number] = parts
    return texts | _join_parts(session, run_id, quoting)


def _join_parts(session: Session, run_id: str, quoting: dict[int, bytes]) -> dict[int, str]:
    if not quoting:
        return {}
    lines = {number: rows.decode_parts(parts) for number, parts in quoting.items()}
    quoted = read_texts(session, run_id, (part for parts in lines.values() for part in parts if isinstance(part, int)))
    return {
        number: "".join(quoted[part] if isinstance(part, int) else part for part in parts)
        for number, parts in lines.items()
    }
