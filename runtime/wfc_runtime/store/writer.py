"""The commit path, and the one place that goes below SQLModel: a session would triple the cost of a step.

Its statements are built once from the tables, and each takes any number of rows.
"""

import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Protocol

from sqlalchemy import Column, Connection, Dialect

from wfc_runtime.engine.journal import Commit
from wfc_runtime.store import inbox, rows
from wfc_runtime.store.database import Database
from wfc_runtime.store.rows import Values
from wfc_runtime.store.tables import (
    ExecutionRow,
    LaunchRow,
    LineRow,
    NodeStateRow,
    PackRow,
    PlanRow,
    Row,
    RunRow,
    SpanRow,
    StopFileRow,
    table_of,
)

IDLE_SECONDS = 0.2  # A connection that has been idle for longer goes back to the pool, which checks it.


_RUNS = table_of(RunRow)
_PROGRESS = list(_RUNS.c)[_RUNS.c.keys().index("status") :]


class Writer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._connection: Connection | None = None
        self._last_used = 0.0
        self._sql: _Sql = _PostgresSql(database.engine.dialect) if database.shared else _SqliteSql()
        self._insert_runs = self._insert(RunRow)
        self._inserts: dict[type[Row], str] = {  # In an order that suits the foreign keys.
            PlanRow: self._upsert(PlanRow) + " WHERE false",  # Locks a plan that is there already against deletion.
            LaunchRow: self._upsert(LaunchRow),
            PackRow: self._insert(PackRow),
            StopFileRow: self._insert(StopFileRow) + " ON CONFLICT DO NOTHING",
            ExecutionRow: self._upsert(ExecutionRow),
            NodeStateRow: self._upsert(NodeStateRow),
            SpanRow: self._upsert(SpanRow),
            LineRow: self._insert(LineRow),
        }

    def commit(self, commits: Sequence[Commit]) -> set[str]:
        """Returns the runs that have passed to a newer owner. If it raises, nothing has changed, in memory either."""
        if time.monotonic() > self._last_used + IDLE_SECONDS:
            self.close()
        connection = self._connection = self._connection or self._database.engine.connect()
        raw = connection.connection.dbapi_connection
        assert raw is not None
        parked_at = [self._parked_at(commit) for commit in commits]
        try:
            cursor = raw.cursor()
            lost = self._write_runs(cursor, commits, parked_at)
            self._write_rows(cursor, [commit for commit in commits if commit.record.id not in lost])
            for commit, when in zip(commits, parked_at, strict=True):
                if commit.record.id not in lost:
                    self._tell_others(connection, commit, when)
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
        for commit, when in zip(commits, parked_at, strict=True):
            commit.record.epoch, commit.record.parked_at = commit.record.epoch or 1, when
        return lost

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _parked_at(self, commit: Commit) -> float | None:
        record = commit.record
        if commit.hand_over is not None:
            return float(record.run.state.clock)
        stays_with_workers = self._database.shared and record.run.has_more_to_do()
        return record.parked_at if stays_with_workers else None

    def _write_runs(self, cursor: Any, commits: Sequence[Commit], parked_at: Sequence[float | None]) -> set[str]:
        new, changed = [], []
        for commit, when in zip(commits, parked_at, strict=True):
            record = commit.record
            if record.epoch:
                changed.append((*rows.progress(record.run, when), record.id, record.epoch))
            else:
                new.append(rows.new_run(record) + rows.progress(record.run, when))
        if new:
            self._sql.execute(cursor, self._insert_runs, new)
        return self._sql.update_runs(cursor, changed) if changed else set()

    def _write_rows(self, cursor: Any, commits: Sequence[Commit]) -> None:
        batches: defaultdict[type[Row], list[Values]] = defaultdict(list)
        for commit in commits:
            record, changes = commit.record, commit.changes
            run_id, plan = record.id, record.run.plan
            if commit.relaunched:
                batches[PlanRow].append((plan.digest, plan.packed))
                batches[LaunchRow].append(rows.launch(record))
            if not record.epoch and (remote := record.run.settings.remote):
                batches[PackRow].append((run_id, remote.start, record.first_pack))
            for path in commit.stop_files:
                batches[StopFileRow].append((run_id, rows.path_digest(path)))
            for execution in changes.executions.values():
                batches[ExecutionRow].append(rows.execution(run_id, plan, execution))
            for state in changes.node_states.values():
                batches[NodeStateRow].append(rows.node_state(run_id, plan, state))
            for span in commit.spans:
                batches[SpanRow].append((run_id, span.opened, rows.encode(span)))
            for line in changes.lines:
                batches[LineRow].append(rows.line(run_id, plan, line, changes.parts.get(line.number)))
        if PlanRow in batches:  # Each once, and in one order, so that two processes cannot wait for each other.
            batches[PlanRow] = sorted(set(batches[PlanRow]))
        for table, statement in self._inserts.items():
            if table in batches:
                self._sql.execute(cursor, statement, batches[table])

    def _tell_others(self, connection: Connection, commit: Commit, parked_at: float | None) -> None:
        for ticket, answer in commit.answers:
            inbox.answer(connection, ticket, answer)
        if commit.hand_over is not None:
            self._database.hand_over(connection, commit.record, commit.hand_over)
        elif commit.record.parked_at is not None and parked_at is None:
            self._database.take_back(connection, commit.record)

    def _insert(self, row: type[Row]) -> str:
        table = table_of(row)
        return f"INSERT INTO {table.name} ({_names(list(table.c))}) {self._sql.source(list(table.c))}"

    def _upsert(self, row: type[Row]) -> str:
        table = table_of(row)
        changes = ", ".join(f'"{each.name}" = excluded."{each.name}"' for each in table.c if not each.primary_key)
        return f"{self._insert(row)} ON CONFLICT ({_names(list(table.primary_key))}) DO UPDATE SET {changes}"


def _names(columns: Sequence[Column[Any]]) -> str:
    return ", ".join(f'"{column.name}"' for column in columns)


class _Sql(Protocol):
    def source(self, columns: Sequence[Column[Any]]) -> str:
        """The part of an INSERT that takes its rows from `execute`."""

    def execute(self, cursor: Any, statement: str, values: Sequence[Values]) -> None: ...

    def update_runs(self, cursor: Any, values: Sequence[Values]) -> set[str]:
        """Each row is a run's progress, id and epoch. Returns the ids that have no match."""


class _SqliteSql:
    def __init__(self) -> None:
        changes = ", ".join(f'"{column.name}" = ?' for column in _PROGRESS)
        self._update = f"UPDATE {_RUNS.name} SET {changes} WHERE id = ? AND epoch = ?"

    def source(self, columns: Sequence[Column[Any]]) -> str:
        return f"VALUES ({', '.join('?' * len(columns))})"

    def execute(self, cursor: Any, statement: str, values: Sequence[Values]) -> None:
        cursor.executemany(statement, values)

    def update_runs(self, cursor: Any, values: Sequence[Values]) -> set[str]:
        return {row[-2] for row in values if not cursor.execute(self._update, row).rowcount}


class _PostgresSql:
    """Its parameters are whole columns, so any number of rows takes one round trip."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        given = [*_PROGRESS, _RUNS.c.id, _RUNS.c.epoch]
        changes = ", ".join(f'"{column.name}" = given."{column.name}"' for column in _PROGRESS)
        self._update = (
            f"UPDATE {_RUNS.name} AS run SET {changes} FROM ({self.source(given)}) AS given ({_names(given)}) "
            "WHERE run.id = given.id AND run.epoch = given.epoch RETURNING run.id"
        )

    def source(self, columns: Sequence[Column[Any]]) -> str:
        types = (column.type.compile(self._dialect).partition(" COLLATE")[0] for column in columns)
        return f"SELECT * FROM unnest({', '.join(f'%b::{name}[]' for name in types)})"

    def execute(self, cursor: Any, statement: str, values: Sequence[Values]) -> None:
        cursor.execute(statement, [list(column) for column in zip(*values, strict=True)])

    def update_runs(self, cursor: Any, values: Sequence[Values]) -> set[str]:
        self.execute(cursor, self._update, values)
        return {row[-2] for row in values} - {run_id for (run_id,) in cursor.fetchall()}
