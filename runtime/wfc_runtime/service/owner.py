"""The runs that this process owns: takes them on, serves their inbox, and lets them go."""

import asyncio
import contextlib
import os
from collections.abc import Callable, Mapping

import msgspec
from msgspec.structs import replace

from wfc_compiler.errors import Refusal
from wfc_runtime.core.events import Cancel, PauseRun
from wfc_runtime.core.state import Settings
from wfc_runtime.engine.driver import Driver
from wfc_runtime.engine.executor import Executor
from wfc_runtime.engine.host import Host
from wfc_runtime.engine.journal import StoredRun, StoreError
from wfc_runtime.engine.lifecycle import DriverState
from wfc_runtime.engine.recorder import Recorder
from wfc_runtime.engine.requests import Request
from wfc_runtime.engine.subscriptions import Update
from wfc_runtime.ports import Agent
from wfc_runtime.service.environments import launch_environment, restore_environment
from wfc_runtime.service.live import LiveExecutor
from wfc_runtime.service.recorder import LiveRecorder
from wfc_runtime.service.remote.revision import ControlExecutor
from wfc_runtime.service.stop_file_claims import StopFileClaims
from wfc_runtime.store.database import Release
from wfc_runtime.store.store import Store
from wfc_runtime.system.environment import forget_environment
from wfc_runtime.telemetry.tracing import span_subscriber

INBOX_SECONDS = 0.1


class Owner:
    def __init__(
        self,
        store: Store,
        provided: Mapping[str, Agent],
        *,
        host: Host | None = None,
        executor_for: Callable[[StoredRun], Executor] | None = None,
        take_in: Callable[[StoredRun], tuple[Executor, Recorder]] | None = None,
    ) -> None:
        """Only a worker, which gives `take_in`, can drive a remote run."""
        self.host = host or Host(store)
        if subscriber := span_subscriber():
            self.host.subscriptions.subscribe(subscriber)
        self.drivers: dict[str, Driver] = {}
        self._executor_for = executor_for or self._live_executor
        self._take_in = take_in
        self._store = store
        self._provided = provided
        self.host.subscriptions.subscribe(self._forget_environment)
        self._stop_files = StopFileClaims(store)
        self._inbox_timer: asyncio.TimerHandle | None = None
        self._handling: dict[int, asyncio.Task[None]] = {}

    async def create(self, record: StoredRun, *, drive: bool) -> None:
        if record.run.settings.remote:
            self._require_workers()
            drive = False
        goes_to_workers = self._store.database.shared and not drive
        async with self._stop_files.claim(record):
            with contextlib.nullcontext() if goes_to_workers else launch_environment(record):
                await self._own(record, self._store.lock(record.id), None, interrupted=False, drive=drive)

    async def adopt(self, run_id: str, release: Release, request: Request | None, *, drive: bool) -> None:
        """Take over a stored run whose lock this process has just got."""
        async with contextlib.AsyncExitStack() as claims:
            try:
                record = self._store.take(run_id)
                self._require_agents(record.run.settings, request)
                cleans_up = self._must_clean_up(record, request)
                sets_moving = request is None or request.sets_moving or cleans_up
                drive &= sets_moving
                is_shared, is_queued = self._store.database.shared, record.parked_at is not None
                if is_shared and request:
                    # A control does not take a run from the workers, or move it to a machine that lacks its files.
                    settings = record.run.settings
                    drive &= not is_queued and not settings.remote and os.path.isdir(settings.roots[0])
                may_move = sets_moving and record.run.state.status != "completed"
                if is_shared and (is_queued or (may_move and not (drive and request))):
                    request = self._for_workers(record, request)
                else:
                    _prepare_here(record, request, may_move)
                if request and may_move and not cleans_up:
                    await claims.enter_async_context(self._stop_files.claim(record))
            except BaseException:
                release()
                raise
            if is_shared and request is None and not is_queued:
                release()  # Someone else has dealt with it since its job was queued.
                return
            crashed = record.run.state.status == "running" and not self._store.awaits_owner(record.parked_at)
            await self._own(record, release, request, interrupted=crashed and request is not None, drive=drive)

    async def stop(self, *, interrupted: bool = True) -> None:
        """End the processes of every run driven here, and leave each paused, or else to another process."""
        endings = [
            driver.stop(interrupted=interrupted) if driver.state is DriverState.DRIVING else driver.rest()
            for driver in self.drivers.values()
        ]
        await asyncio.gather(*endings)

    async def _own(
        self, record: StoredRun, release: Release | None, request: Request | None, *, interrupted: bool, drive: bool
    ) -> None:
        def on_leave() -> None:
            del self.drivers[record.id]
            if release:
                release()

        try:
            executor, recorder = self._equip(record)
        except BaseException:
            if release:
                release()
            raise
        driver = self.drivers[record.id] = Driver(self.host, record, executor, on_leave, recorder)
        try:
            await driver.adopt(interrupted=interrupted, request=request, drive=drive)
        finally:
            if driver.state is not DriverState.DRIVING:
                await driver.rest()
        self._inbox_timer = self._inbox_timer or asyncio.get_running_loop().call_later(INBOX_SECONDS, self._serve_inbox)

    def _equip(self, record: StoredRun) -> tuple[Executor, Recorder | None]:
        settings = record.run.settings
        if settings.remote:
            return self._take_in(record) if self._take_in else (ControlExecutor(record.agents, {}), None)
        return self._executor_for(record), LiveRecorder(record, self._store.database) if settings.checkpoints else None

    def _require_workers(self) -> None:
        if not self._store.database.shared:
            raise Refusal("--remote needs a database that workers share: set WFC_DB=postgresql://…", code="usage")

    def _for_workers(self, record: StoredRun, request: Request | None) -> Request | None:
        """Workers use their own environment, whatever the run was launched with or is offered."""
        if record.parked_at is not None:
            record.run.state.keeps_environment = False
        return request and replace(request, new_env=False)

    def _forget_environment(self, update: Update) -> None:
        """It may hold keys. A run that failed or was cancelled still needs it, for a retry."""
        state = update.run.run.state
        went_to_workers = update.handed_over and self._store.database.shared
        if state.keeps_environment and (state.status == "completed" or went_to_workers):
            forget_environment(update.run.id)

    def _require_agents(self, settings: Settings, request: Request | None) -> None:
        """Refuse to set a run moving whose agents are not to be had in this process."""
        control = request and request.control
        if settings.dry and not isinstance(control, Cancel):
            raise Refusal(
                "this was a dry run, and its script is over; add the control to its scenario", code="wrong_state"
            )
        missing = [name for name in settings.functions if name not in self._provided]
        if missing and not isinstance(control, Cancel | PauseRun):
            raise Refusal(
                f"the agent {missing[0]!r} is a Python function; go on from the program that has it",
                code="unknown_agent",
            )

    def _must_clean_up(self, record: StoredRun, request: Request | None) -> bool:
        """Whether it is a cancel that leaves a `finally` to run. It is refused if that cannot be done from here."""
        cancel = request and request.control
        if not isinstance(cancel, Cancel) or cancel.now or not record.run.owes_cleanup():
            return False
        try:
            self._require_agents(record.run.settings, None)
            if not self._store.database.shared:
                _prepare_here(record, request, may_move=True)
        except Refusal as refusal:
            message = f"the run's `finally` cannot run: {refusal}. To cancel without it, add --now"
            raise Refusal(message, code=refusal.code) from None
        return True

    def _live_executor(self, record: StoredRun) -> Executor:
        return LiveExecutor(record.agents, self._provided, checkpointed=record.run.settings.checkpoints is not None)

    def _serve_inbox(self) -> None:
        loop, drivers = asyncio.get_running_loop(), self.drivers
        self._inbox_timer = loop.call_later(INBOX_SECONDS, self._serve_inbox) if drivers else None
        try:
            self._store.check_locks()
        except StoreError as error:  # Another process may take these runs now, and a turn can last for hours.
            for lost in drivers.values():
                lost.abandon(error)
            return
        for driver in drivers.values():
            driver.look_at_clock()
        with contextlib.suppress(StoreError):  # A database that stays unreadable fails the next commit.
            for posted in self._store.requests() if drivers else ():
                if posted.run in drivers and drivers[posted.run].is_staying and posted.ticket not in self._handling:
                    handling = self._handle(drivers[posted.run], posted.ticket, posted.request)
                    self._handling[posted.ticket] = loop.create_task(handling)

    async def _handle(self, driver: Driver, ticket: int, encoded: bytes) -> None:
        try:
            request = msgspec.json.decode(encoded, type=Request)
            if self._store.database.shared and driver.record.parked_at is not None:
                request = replace(request, new_env=False)  # This is a worker.
            with contextlib.suppress(StoreError):  # The driver reports it.
                if driver.state.can_commit:
                    await driver.handle(request, ticket)
        finally:
            del self._handling[ticket]


def _prepare_here(record: StoredRun, request: Request | None, may_move: bool) -> None:
    """For a run that is to go on, if at all, on this machine."""
    for root in record.run.settings.roots if may_move else ():
        if not os.path.isdir(root):
            raise Refusal(
                f"the run works in {root}, which is not there. Put the folder back, or cancel the run",
                code="missing_workspace",
            )
    restore_environment(record, required=may_move and not (request and request.new_env))
