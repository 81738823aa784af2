"""The commit path. An ORM session would triple its cost, so it runs statements compiled once from the same tables."""

import time
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection, Table, false, update

from wfc_compiler.text import inert
from wfc_runtime.core.state import Execution
from wfc_runtime.engine.journal import Commit
from wfc_runtime.store.database import Database
from wfc_runtime.store.tables import dotted, executions, inbox, launches, log, node_states, plans, runs

IDLE_SECONDS = 0.2  # A connection that has been idle for longer goes back to the pool, which checks it.

_encode = msgspec.json.Encoder().encode


class Writer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._connection: Connection | None = None
        self._last_used = 0.0
        self._insert_run = self._compile(database.insert(runs))
        self._insert_line = self._compile(database.insert(log))
        self._insert_plan = self._upsert(plans, where=false())  # Locks a plan that is there already against deletion.
        self._put_launch = self._upsert(launches)
        self._put_execution = self._upsert(executions)
        self._put_node_state = self._upsert(node_states)

    def commit(self, commits: Sequence[Commit]) -> set[str]:
        if time.monotonic() > self._last_used + IDLE_SECONDS:
            self.close()
        connection = self._connection = self._connection or self._database.engine.connect()
        raw = connection.connection.dbapi_connection
        assert raw is not None
        try:
            cursor = raw.cursor()
            lost = self._write_runs(connection, cursor, commits)
            self._write_rows(connection, cursor, [commit for commit in commits if commit.record.id not in lost])
            if connection.in_transaction():
                connection.commit()
            else:
                raw.commit()
        except BaseException:
            self._connection = None
            connection.invalidate()  # Closing it rolls back, whatever state it is in.
            connection.close()
            raise
        self._last_used = time.monotonic()
        for commit in commits:
            commit.record.epoch = commit.record.epoch or 1
        return lost

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _write_runs(self, connection: Connection, cursor: Any, commits: Sequence[Commit]) -> set[str]:
        """Returns the runs that have passed to a newer owner."""
        database = self._database
        new_rows, changed_rows, moving = [], [], []
        for commit in commits:
            record, state = commit.record, commit.record.run.state
            if commit.hand_over is not None:
                record.parked_at = state.clock
                moving.append(commit)
            elif record.parked_at is not None and not (database.shared and record.run.has_more_to_do()):
                record.parked_at = None
                moving.append(commit)
            if record.epoch:
                changed_rows.append((state.status, record.parked_at, _encode(state), record.id, record.epoch))
            else:
                names = inert(record.run.plan.recipe.name), inert(record.run.settings.roots[0])
                new_rows.append((record.id, record.created, *names, state.status, 1, record.parked_at, _encode(state)))
        if new_rows:
            database.insert_rows(cursor, self._insert_run, new_rows)
        lost = database.update_runs(cursor, changed_rows) if changed_rows else set()
        for commit in moving:
            if commit.record.id in lost:
                continue
            if commit.hand_over is None:
                database.take_back(connection, commit.record)
            else:
                database.hand_over(connection, commit.record, commit.hand_over)
        return lost

    def _write_rows(self, connection: Connection, cursor: Any, commits: Sequence[Commit]) -> None:
        execution_rows, state_rows, line_rows, launch_rows, plan_rows = [], [], [], [], {}
        for commit in commits:
            record, changes = commit.record, commit.changes
            run_id, plan = record.id, record.run.plan
            numbers: dict[Any, int] = plan.numbers
            for (node, iterations, attempt), execution in changes.executions.items():
                key = run_id, dotted(iterations), numbers[node], attempt
                execution_rows.append((*key, execution.live, execution.output_line, _encode_execution(execution)))
            for (node, item), kept in changes.node_states.items():
                state_rows.append((run_id, numbers[node], dotted(item), _encode(kept)))
            for line in changes.lines:
                where = numbers.get(line.node), dotted(line.iterations)
                said = line.kind, line.text.encode(), line.attempt, line.event and _encode(line.event)
                line_rows.append((run_id, line.number, line.time, *where, *said))
            if commit.relaunched:
                plan_rows[plan.digest] = plan.packed
                launch_rows.append((run_id, plan.digest, _encode(record.run.settings), record.crew))
            for ticket, answer in commit.answers:
                connection.execute(update(inbox).where(inbox.c.ticket == ticket).values(answer=answer.encode()))
        for statement, rows in (
            (self._insert_plan, sorted(plan_rows.items())),
            (self._put_launch, launch_rows),
            (self._put_execution, execution_rows),
            (self._put_node_state, state_rows),
            (self._insert_line, line_rows),
        ):
            if rows:
                self._database.insert_rows(cursor, statement, rows)

    def _upsert(self, table: Table, **options: Any) -> str:
        insert = self._database.insert(table)
        changed = {column.name: insert.excluded[column.name] for column in table.c if not column.primary_key}
        key = table.primary_key.columns
        return self._compile(insert.on_conflict_do_update(index_elements=key, set_=changed, **options))

    def _compile(self, statement: Any) -> str:
        """SQL whose parameters come in the order of the table's columns."""
        return str(statement.compile(dialect=self._database.engine.dialect))


def _encode_execution(execution: Execution) -> bytes:
    """Less what the row's columns and the log hold."""
    return _encode(
        replace(execution, node="", iterations=(), attempt=1, live=True, text=None, output=None, output_line=None)
    )
