"""The runs that this process owns: takes them on, serves their inbox, and lets them go."""

import asyncio
import contextlib
import os
from collections.abc import Callable, Mapping

import msgspec

from wfc_compiler.errors import Refusal
from wfc_runtime.core.events import Cancel, PauseRun
from wfc_runtime.core.state import Settings
from wfc_runtime.engine.driver import Driver
from wfc_runtime.engine.executor import Executor
from wfc_runtime.engine.host import Host
from wfc_runtime.engine.journal import StoredRun, StoreError
from wfc_runtime.engine.lifecycle import DriverState
from wfc_runtime.engine.requests import Request
from wfc_runtime.ports import Agent
from wfc_runtime.service.stop_file_claims import StopFileClaims
from wfc_runtime.store.database import Release
from wfc_runtime.store.store import Store

INBOX_SECONDS = 0.1


class Owner:
    def __init__(
        self,
        store: Store,
        provided: Mapping[str, Agent],
        *,
        host: Host | None = None,
        executor_for: Callable[[StoredRun], Executor] | None = None,
    ) -> None:
        self.host = host or Host(store)
        self.drivers: dict[str, Driver] = {}
        self._executor_for = executor_for or self._live_executor
        self._store = store
        self._provided = provided
        self._stop_files = StopFileClaims(store)
        self._inbox_timer: asyncio.TimerHandle | None = None
        self._handling: dict[int, asyncio.Task[None]] = {}

    async def create(self, record: StoredRun, *, drive: bool) -> None:
        async with self._stop_files.claim(record):
            await self._own(record, self._store.lock(record.id), None, interrupted=False, drive=drive)

    async def adopt(self, run_id: str, release: Release, request: Request | None, *, drive: bool) -> None:
        """Take over a stored run whose lock this process has just got."""
        async with contextlib.AsyncExitStack() as claims:
            try:
                record = self._store.take(run_id)
                self._require_agents(record.run.settings, request)
                if request and request.sets_moving and record.run.state.status != "completed":
                    if not self._store.database.shared:
                        _require_roots(record)
                    await claims.enter_async_context(self._stop_files.claim(record))
            except BaseException:
                release()
                raise
            if self._store.database.shared:
                if request is None and record.parked_at is None:
                    release()  # Someone else has dealt with it since its job was queued.
                    return
                # A control does not take a run from the workers, or move it to a machine that lacks its files.
                drive &= request is None or (record.parked_at is None and os.path.isdir(record.run.settings.roots[0]))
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

        driver = self.drivers[record.id] = Driver(self.host, record, self._executor_for(record), on_leave)
        try:
            await driver.adopt(interrupted=interrupted, request=request, drive=drive)
        finally:
            if driver.state is not DriverState.DRIVING:
                await driver.rest()
        self._inbox_timer = self._inbox_timer or asyncio.get_running_loop().call_later(INBOX_SECONDS, self._serve_inbox)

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

    def _live_executor(self, record: StoredRun) -> Executor:
        from wfc_runtime.service.live import (
            LiveExecutor,  # Looking at runs should not have to import agents and watches.
        )

        return LiveExecutor(record.crew, self._provided)

    def _serve_inbox(self) -> None:
        loop, drivers = asyncio.get_running_loop(), self.drivers
        self._inbox_timer = loop.call_later(INBOX_SECONDS, self._serve_inbox) if drivers else None
        try:
            self._store.check_locks()
        except StoreError as error:  # Another process may take these runs now, and a turn can last for hours.
            for lost in drivers.values():
                lost.abandon(error)
            return
        with contextlib.suppress(StoreError):  # A database that stays unreadable fails the next commit.
            for posted in self._store.requests() if drivers else ():
                driver, ticket = drivers.get(posted.run), posted.ticket
                if driver and driver.is_staying and ticket not in self._handling:
                    self._handling[ticket] = loop.create_task(self._handle(driver, ticket, posted.request))

    async def _handle(self, driver: Driver, ticket: int, request: bytes) -> None:
        try:
            with contextlib.suppress(StoreError):  # The driver reports it.
                if driver.state.can_commit:
                    await driver.handle(msgspec.json.decode(request, type=Request), ticket)
        finally:
            del self._handling[ticket]


def _require_roots(record: StoredRun) -> None:
    for root in record.run.settings.roots:
        if not os.path.isdir(root):
            raise Refusal(
                f"the run works in {root}, which is not there. Put the folder back, or cancel the run",
                code="missing_workspace",
            )
