"""Reads and writes runs, the same way on every database."""

import contextlib
import functools
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, cast

import msgspec
from sqlalchemy import Connection, exc
from sqlmodel import Session, col, or_, select, update

from wfc_compiler.errors import Refusal
from wfc_compiler.text import inert, one_line
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.pauses import INTERRUPTED
from wfc_runtime.core.state import FINAL, Execution, Iterations, Line, RunStatus
from wfc_runtime.engine.journal import Commit, Outcome, OutOfSpace, StoredRun, StoreError
from wfc_runtime.messages import LogKind
from wfc_runtime.store import inbox, migrations, reading, rows
from wfc_runtime.store.database import Release, opened
from wfc_runtime.store.listing import Listing
from wfc_runtime.store.locations import default_location, open_database
from wfc_runtime.store.tables import ExecutionRow, LaunchRow, LineRow, PlanRow, RequestRow, RunRow, StopFileRow
from wfc_runtime.store.writer import Writer

_DAMAGE: tuple[type[Exception], ...] = (exc.SQLAlchemyError, msgspec.DecodeError, UnicodeDecodeError, zlib.error)


class Store:
    def __init__(self, location: str | None = None, client: str = "wfc") -> None:
        self.database = open_database(location or default_location(), client)
        opened.add(self.database)
        self._failures = (*_DAMAGE, *self.database.errors)
        self._plan = functools.lru_cache(maxsize=64)(self._read_plan)
        try:
            self._migrate()
            self.database.keep_reserve()
        except OutOfSpace:  # Even reading takes a little room, and the way out is to list runs and delete some.
            self.database.release_reserve()
            self._migrate()
        self._writer = Writer(self.database)

    def close(self) -> None:
        self._writer.close()
        self.database.close()

    # Owning and writing.

    def lock(self, name: str) -> Release | None:
        with self.translated_errors():
            return self.database.lock(name)

    def check_locks(self) -> None:
        """Raises `StoreError` if the runs that this process has locked are no longer its own."""
        with self.translated_errors():
            self.database.check_locks()

    def take(self, run_id: str) -> StoredRun:
        """Load a run as its new owner. From here on, writes by any earlier one are rejected."""
        with self.session() as session:
            next_epoch = update(RunRow).where(col(RunRow.id) == run_id).values(epoch=RunRow.epoch + 1)
            session.connection().execute(next_epoch)
            return reading.add_timeline(session, reading.read_run(session, run_id, self._plan, texts=True))

    def commit(self, commits: Sequence[Commit]) -> Collection[str]:
        try:
            return self._writer.commit(commits)
        except self._failures as error:
            raise self._translate(error) from None

    # Reading across runs.

    def find(self, prefix: str) -> str:
        found: Sequence[str] = []
        if prefix.isascii() and prefix.isalnum():
            starts_so = RunRow.id >= prefix.lower(), RunRow.id <= prefix.lower() + "z"
            with self.session() as session:
                found = session.exec(select(RunRow.id).where(*starts_so).limit(5)).all()
        if len(found) > 1:
            raise Refusal(
                f"several runs start with {prefix!r}, such as {', '.join(found)}; give more of the id", code="ambiguous"
            )
        if not found:
            raise Refusal(
                f"there is no run {prefix!r} in {self.database.name}; `wfc list` shows the runs", code="unknown_run"
            )
        return found[0]

    def listing(
        self,
        limit: int | None = None,
        run_id: str | None = None,
        *,
        recipe: str | None = None,
        search: str = "",
        unfinished: bool = False,
    ) -> list[Listing]:
        """Newest first. A run whose driver has died counts as paused. Each word of `search` must be in it."""
        query = select(RunRow).order_by(col(RunRow.created).desc()).limit(limit)
        if run_id is not None:
            query = query.where(RunRow.id == run_id)
        if recipe is not None:
            query = query.where(RunRow.recipe == inert(recipe))
        if unfinished:
            query = query.where(col(RunRow.status).not_in(FINAL))
        if words := inert(search).split():
            searched = RunRow.id, RunRow.recipe, RunRow.label, RunRow.workspace, LaunchRow.inputs
            holds = (or_(*(col(column).icontains(word, autoescape=True) for column in searched)) for word in words)
            query = query.join(LaunchRow).where(*holds)
        with self.session() as session:
            found = reading.read_rows(session, query)
        with self.translated_errors():
            return [self._listing(row) for row in found]

    def moving_run_with_stop_file(self, paths: Iterable[str], other_than: str) -> tuple[str, str] | None:
        """A run that uses one of these files and is running or will go on by itself; and that file."""
        by_digest = {rows.path_digest(path): path for path in paths}
        query = select(RunRow, StopFileRow.path_digest).join(StopFileRow)
        query = query.where(col(StopFileRow.path_digest).in_(by_digest), col(RunRow.status).not_in(FINAL))
        with self.session() as session:
            found = session.exec(query.where(RunRow.id != other_than)).all()
        for row, digest in found:
            if self._has_or_awaits_owner(row.id, row.parked_at):
                return row.id, by_digest[digest]
        return None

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
        if self._has_or_awaits_owner(run_id, parked_at):
            return False
        # Its owner may have finished, or handed it over, since it was read.
        with self.session() as session:
            row = session.get(RunRow, run_id)
        return row is not None and (row.status, row.epoch, row.parked_at) == ("running", epoch, parked_at)

    # Reading one run.

    def load(
        self,
        run_id: str,
        *,
        history: bool = False,
        outputs: bool = True,
        old_outputs: bool = True,
        timeline: bool = False,
    ) -> tuple[StoredRun, list[Execution]]:
        """A run as of one commit, and with `history` the executions of all its iterations and attempts."""
        with self.session() as session:
            self.database.read_one_moment(session.connection())
            record = reading.read_run(session, run_id, self._plan, texts=outputs)
            if timeline:
                reading.add_timeline(session, record)
            if not history:
                return record, []
            earlier = reading.read_executions(session, run_id, record.run.plan, ~col(ExecutionRow.live))
            if outputs and old_outputs:
                reading.add_outputs(session, run_id, earlier)
            return record, [*earlier, *record.run.executions.values()]

    def execution(
        self, record: StoredRun, node: str, iterations: Iterations, attempt: int | None = None
    ) -> Execution | None:
        """By default its last attempt."""
        plan = record.run.plan
        place = ExecutionRow.node == plan.numbers[node], ExecutionRow.iterations == rows.dotted(iterations)
        with self.session() as session:
            attempts = reading.read_executions(session, record.id, plan, *place)
            chosen = sorted((each for each in attempts if attempt in (None, each.attempt)), key=_attempt_of)[-1:]
            reading.add_outputs(session, record.id, chosen)
        return chosen[0] if chosen else None

    def lines(
        self,
        record: StoredRun,
        *,
        nodes: Collection[str] | None = None,
        iterations: Iterations = (),
        attempt: int | None = None,
        without: Collection[LogKind] = (),
        start: int = 0,
        end: int | None = None,
        last: int | None = None,
    ) -> list[Line]:
        """From line `start` to before `end`, or the `last` so many of those. `iterations` covers those inside it."""
        end = record.run.state.log_size if end is None else end
        conditions: list[Any] = [LineRow.number >= start, LineRow.number < end]
        if nodes is not None:
            conditions.append(col(LineRow.node).in_([record.run.plan.numbers[node] for node in nodes]))
        if iterations:
            conditions.append((col(LineRow.iterations) + ".").startswith(f"{rows.dotted(iterations)}."))
        if attempt is not None:
            conditions.append(LineRow.attempt == attempt)
        if without:
            conditions.append(col(LineRow.kind).not_in(without))
        with self.session() as session:
            return reading.read_lines(session, record, *conditions, last=last)

    def recorded_lines(self, record: StoredRun, kinds: Collection[LogKind], start: int = 0) -> list[Line]:
        """Those of these kinds, echoes included, and every other that has an event besides a change of status."""
        wanted = col(LineRow.kind).in_(kinds) | (col(LineRow.event).is_not(None) & (LineRow.kind != "status"))
        with self.session() as session:
            return reading.read_lines(session, record, wanted, LineRow.number >= start, echoes=True)

    def lines_of(
        self, record: StoredRun, execution: Execution, *, without: Collection[LogKind] = (), last: int | None = None
    ) -> list[Line]:
        end = record.run.state.log_size if execution.last_line is None else execution.last_line
        conditions = (
            col(LineRow.number).between(execution.first_line, end),
            LineRow.node == record.run.plan.numbers[execution.node],
            LineRow.iterations == rows.dotted(execution.iterations),
            col(LineRow.kind).not_in(without),
        )
        with self.session() as session:
            return reading.read_lines(session, record, *conditions, last=last)

    # The inbox.

    def post(self, run_id: str, request: bytes) -> int:
        with self.session() as session:
            return inbox.post(session, run_id, request)

    def requests(self) -> Sequence[RequestRow]:
        with self.transaction() as connection:
            return inbox.open_requests(connection)

    def collect(self, ticket: int, *, withdraw: bool = False) -> Outcome | None:
        with self.session() as session:
            return inbox.collect(session, ticket, withdraw=withdraw)

    # Transactions.

    @contextlib.contextmanager
    def session(self) -> Iterator[Session]:
        """One transaction. Its rows can be read after it has ended."""
        with (
            self.translated_errors(),
            Session(self.database.engine, expire_on_commit=False) as session,
            session.begin(),
        ):
            yield session

    @contextlib.contextmanager
    def transaction(self) -> Iterator[Connection]:
        with self.translated_errors(), self.database.engine.begin() as connection:
            yield connection

    @contextlib.contextmanager
    def translated_errors(self) -> Iterator[None]:
        try:
            yield
        except self._failures as error:
            raise self._translate(error) from None

    def _translate(self, error: Exception) -> StoreError:
        cause = error.orig if isinstance(error, exc.DBAPIError) and error.orig else error
        said = one_line(str(cause), 400).rstrip(".?")
        kind = self.database.classify(cause)
        way_out = "Make room, as with `wfc delete`," if kind is OutOfSpace else "Put that right,"
        return kind(f"cannot use the run database {self.database.name}: {said}. {way_out} or use --db")

    def _migrate(self) -> None:
        with self.transaction() as connection:
            if migrations.is_current(connection):
                return
        with self.translated_errors(), self.database.migrating() as connection:
            if not migrations.is_current(connection):
                migrations.upgrade(connection)

    def _read_plan(self, digest: str) -> LoadedPlan:
        with self.session() as session:
            return LoadedPlan.unpack(session.get_one(PlanRow, digest).data)

    def _has_or_awaits_owner(self, run_id: str, parked_at: float | None) -> bool:
        if self.awaits_owner(parked_at) or not (release := self.lock(run_id)):
            return True
        release()
        return False

    def _listing(self, row: RunRow) -> Listing:
        status = cast(RunStatus, row.status)
        if row.pauses is None:
            pauses = rows.brief_pauses(self.load(row.id, outputs=False)[0].run)
        else:
            pauses = rows.decode_pauses(row.pauses)
        if status == "running" and self.is_abandoned(row.id, row.epoch, row.parked_at):
            status, pauses = "paused", (*pauses, INTERRUPTED)
        return Listing(
            row.id,
            row.recipe,
            status,
            row.label or row.recipe,
            row.workspace,
            row.created,
            row.updated,
            row.lines,
            row.seconds,
            row.tokens,
            row.cost,
            row.has_caveats,
            pauses,
            row.dry,
        )


def _attempt_of(execution: Execution) -> int:
    return execution.attempt
