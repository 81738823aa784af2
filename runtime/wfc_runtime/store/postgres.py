"""Runs in Postgres. An advisory lock marks each run's owner, and a run that is handed over becomes a job."""

import contextlib
import functools
import os
import re
import select
import threading
import time
from collections.abc import Collection, Iterator
from typing import Any, LiteralString

import psycopg
from procrastinate.exceptions import ProcrastinateException
from sqlalchemy import Connection, create_engine, event, exc

from wfc_compiler.errors import Refusal
from wfc_runtime.engine.journal import DataRejected, StoredRun, StoreError
from wfc_runtime.store import queue
from wfc_runtime.store.database import BUSY_SECONDS, Release
from wfc_runtime.system.environment import withhold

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
SURE_SECONDS = 1  # How long an answer from the server is taken as proof of the locks.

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
        withhold(os.environ.get("PGPASSWORD", ""))
        self.engine = create_engine("postgresql+psycopg://", creator=self._connect, max_overflow=-1)
        event.listen(self.engine, "checkout", _replace_if_ended)
        self._session: psycopg.Connection[Any] | None = None  # Holds all of this process's locks.
        self._locked: set[str] = set()  # The server would grant a session the same lock twice.
        self._sure_until = 0.0
        self._mutex = threading.Lock()

    def classify(self, error: BaseException) -> type[StoreError]:
        is_about_data = psycopg.DataError | psycopg.IntegrityError | psycopg.errors.ProgramLimitExceeded
        return DataRejected if isinstance(error, is_about_data) else StoreError

    @contextlib.contextmanager
    def migrating(self) -> Iterator[Connection]:
        with self.engine.begin() as connection:
            connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtextextended('wfc migration', 0))")
            queue.install(connection)
            yield connection

    def read_one_moment(self, connection: Connection) -> None:
        connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")

    def lock(self, run_id: str) -> Release | None:
        with self._mutex:
            # A session that has ended is not replaced while anyone relies on the locks that it had.
            if not self._locked and (self._session is None or _has_ended(self._session)):
                self._close_session()
                self._session = self._connect(autocommit=True)
            if run_id in self._locked or not self._ask("SELECT pg_try_advisory_lock(hashtextextended(%s, 0))", run_id):
                return None
            self._locked.add(run_id)
        return functools.partial(self._unlock, run_id)

    def lock_descriptors(self) -> Collection[int]:
        return [self._session.fileno()] if self._session and not self._session.closed else []

    def check_locks(self) -> None:
        with self._mutex:
            # A loop, since the process may be frozen while it waits for the answer. The wall clock counts a suspend.
            while self._session and self._locked and (_has_ended(self._session) or time.time() > self._sure_until):
                self._sure_until = time.time() + SURE_SECONDS
                self._ask("SELECT true")

    def expects_owner(self, parked_at: float) -> bool:
        return True

    def hand_over(self, connection: Connection, record: StoredRun, when: float) -> None:
        queue.enqueue(connection, record, when)

    def take_back(self, connection: Connection, record: StoredRun) -> None:
        queue.dequeue(connection, record.id)

    def is_served(self, connection: Connection, record: StoredRun) -> bool:
        return queue.is_served(connection, queue.place_of(record))

    def forget(self, run_id: str) -> None:
        pass

    # The server looks after its own disk.

    def shrink(self) -> None:
        pass

    def keep_reserve(self) -> None:
        pass

    def release_reserve(self) -> None:
        pass

    def close(self) -> None:
        self.engine.dispose()
        self._close_session()

    def _close_session(self) -> None:
        if self._session:
            self._session.close()

    def _unlock(self, run_id: str) -> None:
        with self._mutex, contextlib.suppress(psycopg.Error):  # A session that has ended has no locks.
            self._locked.discard(run_id)
            self._ask("SELECT pg_advisory_unlock(hashtextextended(%s, 0))", run_id)

    def _ask(self, query: LiteralString, *parameters: str) -> bool:
        assert self._session
        return self._session.execute(query, parameters).fetchone() == (True,)

    def _connect(self, *, autocommit: bool = False) -> psycopg.Connection[Any]:
        connection = psycopg.connect(**self.parameters, autocommit=True)
        connection.execute("; ".join(f"SET {name} = '{value}'" for name, value in SERVER_SETTINGS.items()))
        connection.autocommit = autocommit
        return connection


def _has_ended(idle: psycopg.Connection[Any]) -> bool:
    """Without the round trip of a ping: an idle connection has something to read only if the server has hung up."""
    if idle.closed:
        return True
    poll = select.poll()
    poll.register(idle, select.POLLIN)
    return bool(poll.poll(0))


def _replace_if_ended(connection: psycopg.Connection[Any], *_: object) -> None:
    if _has_ended(connection):
        raise exc.DisconnectionError


def _parse(address: str, login: str) -> dict[str, Any]:
    # libpq would take part of such a password for the host, and its messages quote what they cannot use.
    if not set(login) & set("@/?"):
        with contextlib.suppress(psycopg.Error, UnicodeError):
            return psycopg.conninfo.conninfo_to_dict(f"postgresql://{address}")
    raise Refusal(
        "the database URL is not of the form postgresql://USER:PASSWORD@HOST:PORT/NAME?OPTION=VALUE. Check its "
        "options, and in a name or password write @ as %40, / as %2F, ? as %3F, & as %26, % as %25 and a space as %20",
        code="usage",
    )
