"""Procrastinate's side of a Postgres database: a queue for each place, and at most one waiting job for each run.

A job only asks a worker to look at a run. The run's lock and epoch decide who drives it.
"""

import functools
import hashlib
import time
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any

from procrastinate import App, SyncPsycopgConnector
from sqlalchemy import Connection, column, func, table, tuple_
from sqlmodel import col, delete, insert, select

from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.store.tables import RunRow, WorkerRow

TASK = "wfc.drive"
LONGEST_DELAY = 365 * 86400  # A run that is woken too early is only handed over again.

_jobs = table("procrastinate_jobs", column("queueing_lock"))
_heartbeats = table("procrastinate_workers", column("id"), column("last_heartbeat"))
_connections = table("pg_stat_activity", column("pid"), column("application_name"))
_is_registered = select(_heartbeats.c.id).where(_heartbeats.c.id == col(WorkerRow.id)).exists()


def place_of(record: StoredRun) -> str:
    """What a worker has to serve in order to take the run: a workspace or a repository."""
    remote = record.run.settings.remote
    return place_of_repository(remote.repository) if remote else record.home


def place_of_repository(name: str) -> str:
    return f"the repository {name}"


def name_for(place: str) -> str:
    """A digest, because a queue's name becomes that of a channel, which has room for 63 bytes."""
    return f"wfc-{hashlib.sha256(place.encode()).hexdigest()[:32]}"


def install(connection: Connection) -> None:
    if connection.scalar(select(func.to_regclass(_jobs.name))) is None:
        _raw(connection).execute(_app().schema_manager.get_schema())


def enqueue(connection: Connection, record: StoredRun, when: float) -> None:
    """Replace the run's waiting job. Only the holder of the run's lock may."""
    delay = min(when - time.time(), LONGEST_DELAY)
    now = dequeue(connection, record.id)
    _app().configure_task(
        TASK,
        queue=name_for(place_of(record)),
        queueing_lock=record.id,
        schedule_at=now + timedelta(seconds=delay) if delay > 0 else None,
        connection=_raw(connection),
    ).defer(run=record.id)


def dequeue(connection: Connection, run_id: str) -> datetime:
    """Remove the run's waiting job. Returns the time on the server, by whose clock jobs fall due."""
    removal = "DELETE FROM procrastinate_jobs WHERE queueing_lock = %s AND status = 'todo'"
    now: datetime = _raw(connection).execute(f"WITH _ AS ({removal}) SELECT clock_timestamp()", [run_id]).fetchone()[0]
    return now


def runs_without_a_job(connection: Connection) -> Sequence[str]:
    """Those that were handed over and have lost theirs. Jobs are deleted as they end, so any job counts."""
    has_job = select(_jobs.c.queueing_lock).where(_jobs.c.queueing_lock == col(RunRow.id)).exists()
    return connection.scalars(select(col(RunRow.id)).where(col(RunRow.parked_at).is_not(None), ~has_job)).all()


def enlist(connection: Connection, worker_id: int, client: str, places: Iterable[str], timeout: float) -> None:
    rows = [{"id": worker_id, "queue": name_for(each), "client": client, "timeout": timeout} for each in places]
    connection.execute(insert(WorkerRow), rows)


def is_enlisted(connection: Connection, worker_id: int) -> bool:
    return bool(
        connection.scalar(select(select(WorkerRow).where(col(WorkerRow.id) == worker_id, _is_registered).exists()))
    )


def is_served(connection: Connection, place: str) -> bool:
    silence = func.extract("epoch", func.now() - _heartbeats.c.last_heartbeat)
    alive = (
        select(WorkerRow)
        .join(_heartbeats, _heartbeats.c.id == col(WorkerRow.id))
        .where(silence < col(WorkerRow.timeout))
    )
    return bool(connection.scalar(select(alive.where(col(WorkerRow.queue) == name_for(place)).exists())))


def disconnect_unregistered(connection: Connection) -> None:
    """Cut off the workers that Procrastinate has given up on. One that is frozen still has its locks until then."""
    # A row that is locked is being seen to by another worker, which may have frozen in its turn.
    gone = select(col(WorkerRow.client), col(WorkerRow.queue)).where(~_is_registered).with_for_update(skip_locked=True)
    if rows := connection.execute(gone).all():
        theirs = _connections.c.application_name.in_({row.client for row in rows})
        connection.execute(select(func.pg_terminate_backend(_connections.c.pid)).where(theirs))
        connection.execute(delete(WorkerRow).where(tuple_(col(WorkerRow.client), col(WorkerRow.queue)).in_(rows)))


def _raw(connection: Connection) -> Any:
    return connection.connection.dbapi_connection


@functools.cache
def _app() -> App:
    """It is never opened: every call brings the connection of the transaction that it belongs in."""
    return App(connector=SyncPsycopgConnector())
