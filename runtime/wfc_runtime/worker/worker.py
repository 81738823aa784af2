"""Drives one run for each job, and outlasts the loss of its database."""

import asyncio
import contextlib
import os
import secrets
from collections.abc import Callable
from typing import Any

import psycopg
from msgspec import Struct
from procrastinate import App, PsycopgConnector
from procrastinate.exceptions import ConnectorException
from psycopg_pool import AsyncConnectionPool

from wfc_compiler.errors import Refusal
from wfc_runtime.engine.driver import Driver
from wfc_runtime.engine.host import Host
from wfc_runtime.engine.journal import NewerDatabase, StoreError
from wfc_runtime.service.owner import Owner
from wfc_runtime.store import queue
from wfc_runtime.store.database import Release
from wfc_runtime.store.locations import open_database
from wfc_runtime.store.postgres import Postgres
from wfc_runtime.store.store import Store
from wfc_runtime.system.signals import first_of
from wfc_runtime.worker.folders import WorkerFolder
from wfc_runtime.worker.registry import WorkerRegistry
from wfc_runtime.worker.remote_runs import RemoteRuns
from wfc_runtime.worker.scope import CappedExecutor, WorkerScope

HEARTBEAT_SECONDS = 1  # The same for all, so that workers with different timeouts can judge each other.
FETCH_SECONDS = 0.5  # How late a scheduled job can be. A shorter wait is not worth a job.
COMMIT_SECONDS = 0.002  # Nothing to an agent, and long enough for the runs in progress to share their commits.
RECONNECT_SECONDS = 1
FOLDER_SWEEP_SECONDS = 2
POOL_SECONDS = 3
LOCK_ATTEMPTS = 50
LOCK_RETRY_SECONDS = 0.02


class Worker(Struct, frozen=True, kw_only=True):
    db: str
    scope: WorkerScope
    concurrency: int
    heartbeat_timeout: float
    drain_timeout: float
    report: Callable[[str], None]

    async def serve(self, stop: asyncio.Event) -> None:
        """Until `stop` is set and the runs are handed over. Setting it again cuts their turns short."""
        folder = WorkerFolder(open_database(self.db, "wfc").name) if self.scope.clones else None
        # A database that is out of reach from the start is more likely a mistake, so that is not waited for.
        registration = _Registration(self, folder, None)
        while not await registration.work(stop):
            self.report("lost the database, and stopped its agents; connecting again")
            while True:
                await first_of(stop.wait(), asyncio.sleep(RECONNECT_SECONDS))
                if stop.is_set():
                    return
                try:
                    last = registration.registry
                    registration = _Registration(self, folder, last.worker_id or last.predecessor)
                    break
                except NewerDatabase:
                    raise
                except StoreError:
                    continue


class _Registration:
    """A worker from when it joins the others to when it leaves. To them, one that fails is a worker that died."""

    def __init__(self, worker: Worker, folder: WorkerFolder | None, predecessor: int | None) -> None:
        self._worker = worker
        client = f"wfc worker {os.getpid()} {secrets.token_hex(6)}"
        self._store = store = Store(worker.db, client)
        assert isinstance(store.database, Postgres)
        self._remote_runs = folder and RemoteRuns(store, worker.scope, folder)
        self._owner = Owner(
            store,
            worker.scope.agents,
            host=Host(store, patience=COMMIT_SECONDS, linger=FETCH_SECONDS),
            executor_for=lambda record: CappedExecutor(record, worker.scope, store),
            take_in=self._remote_runs.take_in if self._remote_runs else None,
        )
        # Procrastinate's own pool would ping before each query. Here a lost connection simply ends the registration.
        self._pool = AsyncConnectionPool(
            kwargs=store.database.parameters, configure=_configure, min_size=2, timeout=POOL_SECONDS, open=False
        )
        connector = PsycopgConnector()
        self._app = App(connector=connector)
        self.registry = WorkerRegistry(
            connector, store, client, worker.scope.places, worker.heartbeat_timeout, worker.report
        )
        self.registry.predecessor = predecessor
        self._app.job_manager = self.registry
        self._app.task(name=queue.TASK)(self._do_job)
        self._draining = asyncio.Event()

    async def work(self, stop: asyncio.Event) -> bool:
        """True if it ended because it was asked to."""
        try:
            with contextlib.suppress(ConnectorException, psycopg.Error, StoreError):
                await first_of(self._take_jobs(), self._drain(stop), self._sweep_folders(), self.registry.broken.wait())
        finally:
            self._store.close()
        return self._draining.is_set()

    async def _take_jobs(self) -> None:
        """As it ends, for whatever reason, it cancels the jobs in progress."""
        async with self._pool, self._app.open_async(self._pool):
            await self._app.run_worker_async(
                queues=[queue.name_for(place) for place in self._worker.scope.places],
                concurrency=self._worker.concurrency,
                fetch_job_polling_interval=FETCH_SECONDS,
                update_heartbeat_interval=HEARTBEAT_SECONDS,
                stalled_worker_timeout=self._worker.heartbeat_timeout,
                shutdown_graceful_timeout=0,
                delete_jobs="always",
                install_signal_handlers=False,
            )

    async def _drain(self, stop: asyncio.Event) -> None:
        # Procrastinate's own graceful stop ends the heartbeat first, so the others would take the runs in mid-turn.
        await stop.wait()
        stop.clear()
        self.registry.taking_jobs = False
        self._draining.set()
        if resting := [driver.left for driver in self._owner.drivers.values()]:
            seconds = self._worker.drain_timeout
            self._worker.report(f"draining: turns have {seconds:g} s to end; a second signal stops them now")
            await first_of(stop.wait(), asyncio.wait(resting, timeout=seconds))

    async def _sweep_folders(self) -> None:
        while True:
            if self._remote_runs:
                await self._remote_runs.sweep(self._owner.drivers)
            await asyncio.sleep(FOLDER_SWEEP_SECONDS)

    async def _do_job(self, run: str) -> None:
        try:
            if not (release := await self._claim(run)):
                return
            await self._owner.adopt(run, release, None, drive=not self._draining.is_set())
            if driver := self._owner.drivers.get(run):
                await self._follow(driver)
        except asyncio.CancelledError:
            if driver := self._owner.drivers.get(run):
                with contextlib.suppress(StoreError):
                    await driver.stop(interrupted=False)
            raise
        except Exception as error:  # The run stands as last committed, and a sweep will queue it again.
            self._worker.report(f"{run}: {error if isinstance(error, Refusal) else repr(error)}")

    async def _claim(self, run_id: str) -> Release | None:
        # The process that queued the job, or one that is passing the run a control, may hold it for a moment yet.
        for _ in range(LOCK_ATTEMPTS):
            if release := self._store.lock(run_id):
                return release
            await asyncio.sleep(LOCK_RETRY_SECONDS)
        self.registry.sweep_at = 0
        return None

    async def _follow(self, driver: Driver) -> None:
        await first_of(driver.rest(), self._draining.wait())
        driver.park()
        await driver.rest()
        if (status := driver.run.state.status) != "running":
            self._worker.report(f"{driver.record.id} {status}")


async def _configure(connection: psycopg.AsyncConnection[Any]) -> None:
    await connection.set_autocommit(True)  # So that a worker which freezes holds no job's row.
    await connection.execute("SET synchronous_commit = off")  # A job that comes back after a crash does no harm.
