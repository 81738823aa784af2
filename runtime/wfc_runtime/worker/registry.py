"""A worker's place among the others: its heartbeat, and its watch over theirs."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterable, Sequence

from procrastinate import BaseConnector
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job, Status
from procrastinate.manager import JobManager, NotificationCallback

from wfc_compiler.errors import Refusal
from wfc_compiler.text import one_line
from wfc_runtime.engine.journal import StoreError
from wfc_runtime.store import migrations, queue
from wfc_runtime.store.store import Store


class WorkerRegistry(JobManager):
    """Procrastinate's worker calls these methods."""

    def __init__(
        self,
        connector: BaseConnector,
        store: Store,
        client: str,
        places: Sequence[str],
        timeout: float,
        report: Callable[[str], None],
    ) -> None:
        super().__init__(connector)
        self.worker_id: int | None = None
        self.predecessor: int | None = None  # This process's id before it lost the database.
        self.taking_jobs = True
        self.sweep_at = 0.0
        # Procrastinate's worker would carry on without its heartbeat or its notifications.
        self.broken = asyncio.Event()
        self._store, self._client, self._places = store, client, places
        self._timeout, self._report = timeout, report

    async def register_worker(self) -> int:
        if self.predecessor is not None:
            await self.unregister_worker(self.predecessor)  # Its jobs need not wait for the timeout.
        self.worker_id = await super().register_worker()
        with self._store.transaction() as connection:
            queue.enlist(connection, self.worker_id, self._client, self._places, self._timeout)
        self._report(f"serving {', '.join(self._places)} from {self._store.database.name}")
        return self.worker_id

    async def fetch_job(self, queues: Iterable[str] | None, worker_id: int) -> Job | None:
        return await super().fetch_job(queues, worker_id) if self.taking_jobs else None

    async def finish_job(self, job: Job, status: Status, delete_job: bool) -> None:
        try:
            await super().finish_job(job, status, delete_job)
        except ConnectorException:
            self.broken.set()  # The job counts as in progress for as long as this worker is registered.

    async def listen_for_jobs(
        self, *, on_notification: NotificationCallback, queues: Iterable[str] | None = None
    ) -> None:
        try:
            await super().listen_for_jobs(on_notification=on_notification, queues=queues)
        finally:
            self.broken.set()

    async def update_heartbeat(self, worker_id: int) -> None:
        try:
            await super().update_heartbeat(worker_id)
            with self._store.transaction() as connection:
                migrations.require_known(connection)
                if not queue.is_enlisted(connection, worker_id):
                    raise StoreError("this worker was silent for so long that the others gave up on it")
            await self._clear_away_the_stalled()
            if time.monotonic() >= self.sweep_at:
                self._sweep()
        except Exception as error:
            self._report(f"the heartbeat failed: {one_line(str(error.__cause__ or error), 400)}")
            self.broken.set()

    async def _clear_away_the_stalled(self) -> None:
        await self.prune_stalled_workers(self._timeout)
        try:
            with self._store.transaction() as connection:
                queue.disconnect_unregistered(connection)
        except StoreError as error:
            self._report(f"could not disconnect a stalled worker: {error}")
        # Not `retry_job`: a frozen worker that woke would mark the retried job as done.
        for job in await self.get_stalled_jobs(task_name=queue.TASK, seconds_since_heartbeat=self._timeout):
            self.sweep_at = 0
            with contextlib.suppress(ConnectorException):  # Another worker was quicker.
                await super().finish_job(job, Status.FAILED, delete_job=True)

    def _sweep(self) -> None:
        """Give a new job to each run that has lost its own."""
        self.sweep_at = time.monotonic() + self._timeout
        with self._store.transaction() as connection:
            run_ids = queue.runs_without_a_job(connection)
        for run_id in run_ids:
            if not (release := self._store.lock(run_id)):
                self.sweep_at = 0  # Whoever has it may be about to lose it.
                continue
            try:
                record, _ = self._store.load(run_id)
                if record.parked_at is not None:
                    with self._store.transaction() as connection:
                        queue.enqueue(connection, record, 0)
                    self._report(f"{run_id} lost its worker, and is queued again")
            except Refusal as refusal:
                self._report(f"{run_id}: {refusal}")
            finally:
                release()
