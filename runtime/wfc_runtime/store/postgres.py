"""Runs in Postgres. An advisory lock marks each run's owner, and a run that is handed over becomes a job."""

import contextlib
import functools
import re
import threading
from collections.abc import Iterator
from typing import Any

import psycopg
from procrastinate.exceptions import ProcrastinateException
from sqlalchemy import Connection, Table, create_engine, exc, func, select
from sqlalchemy.dialects import postgresql

from wfc_compiler.errors import Refusal
from wfc_runtime.processes import withhold
from wfc_runtime.record import Record
from wfc_runtime.store import queue
from wfc_runtime.store.database import BUSY_SECONDS, Release

# Without these, each side waits for hours on a machine that has vanished. The URL may change the client's.
CLIENT_SETTINGS = {"connect_timeout": 10, "keepalives_idle": 5, "keepalives_interval": 1, "tcp_user_timeout": 10_000}
SERVER_SETTINGS = {
    "tcp_keepalives_idle": "15s",
    "tcp_keepalives_interval": "5s",
    "tcp_keepalives_count": "3",
    "tcp_user_timeout": "30s",
    "lock_timeout": f"{BUSY_SECONDS}s",
    "idle_in_transaction_session_timeout": "30s",
}
_PASSWORD_PARAMETER = re.compile(r"(?<=[?&])(?:ssl)?password=([^&]*)&?")


class Postgres:
    errors: tuple[type[Exception], ...] = (psycopg.Error, ProcrastinateException)
    shared = True

    def __init__(self, address: str, client: str) -> None:
        """`address` is what follows `://`. `client` names this process's connections on the server."""
        login, at, place = address.rpartition("@")
        given = _parse(address, login)
        self.name = f"postgresql://{login.partition(':')[0]}{at}{_PASSWORD_PARAMETER.sub('', place).rstrip('?&')}"
        self.parameters: dict[str, Any] = CLIENT_SETTINGS | given
        self.parameters |= {"application_name": client, "client_encoding": "utf8"}
        withhold(login.partition(":")[2], *_PASSWORD_PARAMETER.findall(place), given.get("password", ""))
        self.engine = create_engine(
            "postgresql+psycopg://", creator=self._connect, paramstyle="format", pool_pre_ping=True, max_overflow=-1
        )
        self._session: Connection | None = None  # Holds all of this process's locks, and is open while it has any.
        self._locked: set[str] = set()  # The server would grant a session the same lock twice.
        self._mutex = threading.Lock()

    def insert(self, table: Table) -> Any:
        return postgresql.insert(table)

    @contextlib.contextmanager
    def migrating(self) -> Iterator[Connection]:
        with self.engine.begin() as connection:
            connection.execute(select(func.pg_advisory_xact_lock(func.hashtextextended("wfc migration", 0))))
            queue.install(connection)
            yield connection

    def read_one_moment(self, connection: Connection) -> None:
        connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")

    def lock(self, run_id: str) -> Release | None:
        with self._using_session() as session:
            if run_id in self._locked or not _advisory(session, "pg_try_advisory_lock", run_id):
                return None
            self._locked.add(run_id)
        return functools.partial(self._unlock, run_id)

    def check_locks(self) -> None:
        if self._locked:
            with self._using_session() as session:
                session.exec_driver_sql("SELECT 1")

    def expects_owner(self, parked_at: float) -> bool:
        return True

    def hand_over(self, connection: Connection, record: Record, when: float) -> None:
        queue.enqueue(connection, record, when)

    def take_back(self, connection: Connection, record: Record) -> None:
        queue.dequeue(connection, record.id)

    def is_served(self, connection: Connection, record: Record) -> bool:
        return queue.is_served(connection, record.home)

    def forget(self, run_id: str) -> None:
        pass

    def _unlock(self, run_id: str) -> None:
        # A session that has ended has given up its locks already.
        with contextlib.suppress(psycopg.Error, exc.SQLAlchemyError), self._using_session() as session:
            self._locked.discard(run_id)
            _advisory(session, "pg_advisory_unlock", run_id)

    @contextlib.contextmanager
    def _using_session(self) -> Iterator[Connection]:
        with self._mutex:
            self._session = self._session or self.engine.connect().execution_options(isolation_level="AUTOCOMMIT")
            try:
                yield self._session
            except exc.PendingRollbackError:  # It is not reopened while anyone relies on the locks that it had.
                raise psycopg.OperationalError("the connection was lost") from None
            finally:
                if not self._locked:
                    self._session.close()
                    self._session = None

    def _connect(self) -> psycopg.Connection[Any]:
        connection = psycopg.connect(**self.parameters)
        connection.execute("; ".join(f"SET {name} = '{value}'" for name, value in SERVER_SETTINGS.items()))
        connection.commit()
        return connection


def _advisory(session: Connection, function: str, run_id: str) -> bool:
    return bool(session.exec_driver_sql(f"SELECT {function}(hashtextextended(%s, 0))", (f"wfc {run_id}",)).scalar())


def _parse(address: str, login: str) -> dict[str, Any]:
    # libpq would take part of such a password for the host, and its messages quote what they cannot use.
    if not set(login) & set("@/?"):
        with contextlib.suppress(psycopg.Error, UnicodeError):
            return psycopg.conninfo.conninfo_to_dict(f"postgresql://{address}")
    raise Refusal(
        "the database URL is not of the form postgresql://USER:PASSWORD@HOST:PORT/NAME?OPTION=VALUE. Check its "
        "options, and in a name or password write @ as %40, / as %2F, ? as %3F, & as %26, % as %25 and a space as %20"
    )
