"""What the runs of one process share: the journal, the clock, and their commits."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from wfc_runtime.engine.journal import Commit, Journal, StoreError
from wfc_runtime.messages import Access

if TYPE_CHECKING:
    from wfc_runtime.engine.driver import Driver

POLLS_AT_ONCE = 64  # Each holds two pipes, and macOS lets a process have 256 open files.
TRANSCRIPT_DELAY = 0.05  # Transcript lines decide nothing, so they wait this long for a commit to share.

# Given a node and what it wants: whether that is allowed, and whether for the rest of the run. None for no answer.
Asker = Callable[[str, Access], Awaitable[tuple[bool, bool] | None]]


class GroupCommitter:
    def __init__(self, journal: Journal, clock: Callable[[], float] = time.time) -> None:
        self.journal = journal
        self.clock = clock
        self.drivers: dict[str, Driver] = {}
        self.listeners: list[Callable[[Commit], None]] = []  # Told of each commit once it is durable.
        self.asker: Asker | None = None
        self.polls = asyncio.Semaphore(POLLS_AT_ONCE)
        self.patience = 0.0  # Seconds that a commit waits, after each run that joins it, for another.
        self._dirty: dict[Driver, None] = {}
        self._soon: asyncio.Handle | None = None
        self._later: asyncio.Handle | None = None

    def schedule(self, driver: "Driver", *, urgent: bool = True) -> None:
        """Commit the driver's changes, along with any others that come in the same turn of the event loop."""
        if self.patience and self._soon and urgent and driver not in self._dirty:
            self._soon.cancel()
            self._soon = None
        self._dirty[driver] = None
        if urgent and self.patience:
            self._soon = self._soon or driver.loop.call_later(self.patience, self._commit)
        elif urgent:
            self._soon = self._soon or driver.loop.call_soon(self._commit)
        else:
            self._later = self._later or driver.loop.call_later(TRANSCRIPT_DELAY, self._commit)

    def _commit(self) -> None:
        for handle in (self._soon, self._later):
            if handle is not None:
                handle.cancel()
        drivers = [driver for driver in self._dirty if not driver.ending]
        self._soon, self._later, self._dirty = None, None, {}
        try:
            commits = [driver.prepare_commit() for driver in drivers]
            lost = self.journal.commit(commits) if commits else ()
        except Exception as error:
            for driver in drivers:
                driver.abandon(error)
            return
        for driver, commit in zip(drivers, commits, strict=True):
            if commit.record.id in lost:
                driver.abandon(StoreError(f"another process has taken over the run {commit.record.id}"))
                continue
            driver.carry_out(commit)
            for listener in self.listeners:
                listener(commit)
