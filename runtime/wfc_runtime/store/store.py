"""Reads and writes runs, the same way on every database."""

import contextlib
import functools
import secrets
import time
import zlib
from collections.abc import Collection, Iterator, Sequence
from typing import Any, cast

import msgspec
from sqlalchemy import Connection, Row, Select, and_, bindparam, delete, exc, insert, select, update

from wfc_compiler.errors import Refusal
from wfc_compiler.text import one_line
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.log import LogEvent
from wfc_runtime.core.nodes.kinds import AnyExecution
from wfc_runtime.core.run import Run
from wfc_runtime.core.state import FINAL, Execution, Line, NodeState, RunState, RunStatus, Settings
from wfc_runtime.engine.journal import Commit, StoredRun, StoreError
from wfc_runtime.store import migrations
from wfc_runtime.store.database import Release, default_location, open_database, opened
from wfc_runtime.store.tables import dotted, executions, inbox, launches, log, node_states, plans, runs
from wfc_runtime.store.writer import Writer

REQUEST_SECONDS = 60  # After this long, whoever posted a request has given up or died.

_DAMAGE: tuple[type[Exception], ...] = (exc.SQLAlchemyError, msgspec.DecodeError, UnicodeDecodeError, zlib.error)
_decode_execution = msgspec.json.Decoder(AnyExecution).decode
_decode_event = msgspec.json.Decoder(LogEvent).decode


class Listing(msgspec.Struct):
    id: str
    recipe: str
    status: RunStatus
    label: str
    workspace: str
    created: float
    updated: float
    lines: int  # The size of its log, which grows with every change that can be seen.


class _Headline(msgspec.Struct):
    label: str | None = None
    clock: float = 0
    log_size: int = 0


_decode_headline = msgspec.json.Decoder(_Headline).decode


class Store:
    def __init__(self, location: str | None = None, client: str = "wfc") -> None:
        self.database = open_database(location or default_location(), client)
        opened.add(self.database)
        self._failures = (*_DAMAGE, *self.database.errors)
        self._program = functools.lru_cache(maxsize=64)(self._read_program)
        with self.transaction() as connection:
            current = migrations.is_current(connection)
        if not current:
            with self._errors(), self.database.migrating() as connection:
                if not migrations.is_current(connection):
                    migrations.upgrade(connection)
        self._writer = Writer(self.database)

    def close(self) -> None:
        self._writer.close()
        self.database.close()

    # Owning and writing.

    def lock(self, run_id: str) -> Release | None:
        with self._errors():
            return self.database.lock(run_id)

    def check_locks(self) -> None:
        """Raises `StoreError` if the runs that this process has locked are no longer its own."""
        with self._errors():
            self.database.check_locks()

    def take(self, run_id: str) -> StoredRun:
        """Load a run as its new owner. From here on, writes by any earlier one are rejected."""
        with self.transaction() as connection:
            connection.execute(_NEXT_EPOCH, {"run": run_id})
            return self._load(connection, run_id)

    def commit(self, commits: Sequence[Commit]) -> Collection[str]:
        try:
            return self._writer.commit(commits)
        except self._failures as error:
            raise self._error(error) from None

    def delete(self, run_id: str) -> bool:
        """False, and nothing deleted, unless the run has ended."""
        with self.transaction() as connection:
            if not connection.execute(delete(runs).where(runs.c.id == run_id, runs.c.status.in_(FINAL))).rowcount:
                return False
            plan = connection.scalar(select(launches.c.plan).where(launches.c.run == run_id))
            for table in (launches, executions, node_states, log, inbox):
                connection.execute(delete(table).where(table.c.run == run_id))
            # Waits for any launch that is relying on the plan, so that the next statement sees it.
            connection.execute(select(plans.c.digest).where(plans.c.digest == plan).with_for_update())
            in_use = select(launches.c.run).where(launches.c.plan == plan).exists()
            connection.execute(delete(plans).where(plans.c.digest == plan, ~in_use))
        self.database.forget(run_id)
        return True

    # Reading.

    def find(self, prefix: str) -> str:
        found = []
        if prefix.isascii() and prefix.isalnum():
            starts_so = runs.c.id >= prefix.lower(), runs.c.id <= prefix.lower() + "z"
            with self.transaction() as connection:
                found = list(connection.scalars(select(runs.c.id).where(*starts_so).limit(5)))
        if len(found) > 1:
            raise Refusal(
                f"several runs start with {prefix!r}, such as {', '.join(found)}; give more of the id", code="ambiguous"
            )
        if not found:
            raise Refusal(
                f"there is no run {prefix!r} in {self.database.name}; `wfc list` shows the runs", code="unknown_run"
            )
        return str(found[0])

    def listing(self, limit: int | None = None, run_id: str | None = None) -> list[Listing]:
        """Newest first. A run whose driver has died counts as paused."""
        query = select(runs).order_by(runs.c.created.desc()).limit(limit)
        with self.transaction() as connection:
            rows = connection.execute(query.where(runs.c.id == run_id) if run_id else query).all()
        listings = []
        for id_, created, recipe, workspace, status, epoch, parked_at, state in rows:
            with self._errors():
                head = _decode_headline(state)
            if status == "running" and self.is_abandoned(id_, epoch, parked_at):
                status = "paused"
            label = head.label or recipe
            listings.append(Listing(id_, recipe, status, label, workspace, created, head.clock, head.log_size))
        return listings

    def awaits_owner(self, parked_at: float | None) -> bool:
        return parked_at is not None and self.database.expects_owner(parked_at)

    def lacks_worker(self, record: StoredRun) -> bool:
        """Whether the run has been handed over, and there is nobody to take it."""
        if record.parked_at is None:
            return False
        with self.transaction() as connection:
            return not self.database.is_served(connection, record)

    def is_abandoned(self, run_id: str, epoch: int, parked_at: float | None) -> bool:
        """Whether a run that was read as running has no owner, and none on the way."""
        if self.awaits_owner(parked_at) or not (release := self.lock(run_id)):
            return False
        release()
        # Its owner may have finished, or handed it over, since it was read.
        same = runs.c.id == run_id, runs.c.status == "running", runs.c.epoch == epoch, runs.c.parked_at == parked_at
        with self.transaction() as connection:
            return connection.scalar(select(runs.c.id).where(*same)) is not None

    def load(self, run_id: str, *, history: bool = False) -> tuple[StoredRun, list[Execution]]:
        """A run as of one commit, and with `history` the executions of all its iterations and attempts."""
        with self.transaction() as connection:
            self.database.read_one_moment(connection)
            record = self._load(connection, run_id)
            return record, _executions(connection, _EXECUTIONS, record.run.plan, run=run_id) if history else []

    def lines(
        self,
        record: StoredRun,
        *,
        node: str | None = None,
        start: int = 0,
        end: int | None = None,
        last: int | None = None,
    ) -> list[Line]:
        end = record.run.state.log_size if end is None else end
        query = select(log).where(log.c.number >= start, log.c.number < end)
        if node is not None:
            query = query.where(log.c.node == record.run.plan.numbers[node])
        return self._lines(record, query.order_by(log.c.number.desc()).limit(last))[::-1]

    def lines_of(self, record: StoredRun, execution: Execution) -> list[Line]:
        end = record.run.state.log_size if execution.last_line is None else execution.last_line
        query = select(log).where(
            log.c.number.between(execution.first_line, end),
            log.c.node == record.run.plan.numbers[execution.node],
            log.c.iterations == dotted(execution.iterations),
        )
        return self._lines(record, query.order_by(log.c.number))

    def execution(
        self, record: StoredRun, node: str, iterations: tuple[int, ...], attempt: int | None = None
    ) -> Execution | None:
        """By default its last attempt."""
        plan = record.run.plan
        query = _EXECUTIONS.where(
            executions.c.node == plan.numbers[node], executions.c.iterations == dotted(iterations)
        )
        if attempt is not None:
            query = query.where(executions.c.attempt == attempt)
        with self.transaction() as connection:
            found = _executions(connection, query.order_by(executions.c.attempt.desc()).limit(1), plan, run=record.id)
        return found[0] if found else None

    # The inbox.

    def post(self, run_id: str, request: bytes) -> int:
        ticket, now = secrets.randbits(62), time.time()
        with self.transaction() as connection:
            connection.execute(insert(inbox).values(ticket=ticket, run=run_id, posted=now, request=request))
        return ticket

    def requests(self) -> Sequence[Row[int, str, bytes]]:
        """The ticket, run and content of each request that awaits an answer, oldest first."""
        with self.transaction() as connection:
            return connection.execute(_OPEN_REQUESTS, {"since": time.time() - REQUEST_SECONDS}).all()

    def collect(self, ticket: int, *, withdraw: bool = False) -> str | None:
        """The answer, if there is one yet. An answered or withdrawn request is removed."""
        mine = inbox.c.ticket == ticket
        with self.transaction() as connection:
            if not withdraw and connection.scalar(select(inbox.c.answer).where(mine)) is None:
                return None
            # Locks the row against a late answer. DELETE … RETURNING would too, but older systems' SQLite lacks it.
            connection.execute(update(inbox).where(mine).values(posted=0))
            answer = connection.scalar(select(inbox.c.answer).where(mine))
            connection.execute(delete(inbox).where(mine))
        return None if answer is None else cast(bytes, answer).decode()

    def _load(self, connection: Connection, run_id: str) -> StoredRun:
        if (row := connection.execute(_RUN, {"run": run_id}).first()) is None:
            raise Refusal(f"the run {run_id} has been deleted", code="unknown_run")
        program = self._program(row.plan)
        live = _executions(connection, _LIVE_EXECUTIONS, program, run=run_id)
        for execution in live:
            if execution.text_line is not None:
                text = select(log.c.text).where(log.c.run == run_id, log.c.number == execution.text_line)
                execution.text = connection.execute(text).scalar_one().decode()
        remembered = connection.scalars(_NODE_STATES, {"run": run_id})
        run = Run(
            program,
            msgspec.json.decode(row.settings, type=Settings),
            msgspec.json.decode(row.state, type=RunState),
            live,
            [msgspec.json.decode(data, type=NodeState) for data in remembered],
        )
        return StoredRun(run_id, row.created, run, row.crew, row.epoch, row.parked_at)

    def _read_program(self, digest: str) -> LoadedPlan:
        with self.transaction() as connection:
            data = connection.execute(select(plans.c.data).where(plans.c.digest == digest)).scalar_one()
        return LoadedPlan.unpack(data)

    def _lines(self, record: StoredRun, query: Select[*tuple[Any, ...]]) -> list[Line]:
        ids = record.run.plan.ids
        with self.transaction() as connection:
            return [
                Line(
                    number,
                    at,
                    None if node is None else ids[node],
                    _undotted(iterations),
                    kind,
                    text.decode(),
                    attempt,
                    None if event is None else _decode_event(event),
                )
                for _, number, at, node, iterations, kind, text, attempt, event in connection.execute(
                    query.where(log.c.run == record.id, log.c.kind != "echo")
                )
            ]

    @contextlib.contextmanager
    def transaction(self) -> Iterator[Connection]:
        with self._errors(), self.database.engine.begin() as connection:
            yield connection

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except self._failures as error:
            raise self._error(error) from None

    def _error(self, error: Exception) -> StoreError:
        cause = error.orig if isinstance(error, exc.DBAPIError) else error
        said = one_line(str(cause), 400).rstrip(".?")
        return StoreError(f"cannot use the run database {self.database.name}: {said}. Put that right, or use --db")


# A worker runs these for every job, and building a statement costs more than running it.
_IS_THE_RUN = runs.c.id == bindparam("run")
_NEXT_EPOCH = update(runs).where(_IS_THE_RUN).values(epoch=runs.c.epoch + 1)
_RUN = select(runs, launches).where(_IS_THE_RUN, launches.c.run == runs.c.id)
_NODE_STATES = select(node_states.c.data).where(node_states.c.run == bindparam("run"))
_EXECUTIONS = (
    select(*executions.c["node", "iterations", "attempt", "live", "output_line", "data"], log.c.text)
    .outerjoin(log, and_(log.c.run == executions.c.run, log.c.number == executions.c.output_line))
    .where(executions.c.run == bindparam("run"))
)
_LIVE_EXECUTIONS = _EXECUTIONS.where(executions.c.live)
_OPEN_REQUESTS = (
    select(inbox.c.ticket, inbox.c.run, inbox.c.request)
    .where(inbox.c.answer.is_(None), inbox.c.posted > bindparam("since"))
    .order_by(inbox.c.posted)
)


def _executions(
    connection: Connection, query: Select[*tuple[Any, ...]], plan: LoadedPlan, **parameters: str
) -> list[Execution]:
    found: list[Execution] = []
    for node, iterations, attempt, live, output_line, data, output in connection.execute(query, parameters):
        execution = _decode_execution(data)
        execution.node, execution.iterations = plan.ids[node], _undotted(iterations)
        execution.attempt, execution.live = attempt, live
        execution.output_line, execution.output = output_line, None if output is None else output.decode()
        found.append(execution)
    return found


def _undotted(iterations: str) -> tuple[int, ...]:
    return tuple(map(int, iterations.split("."))) if iterations else ()
