"""What a process provides to all the runs that it drives."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from wfc_runtime.engine.committer import GroupCommitter
from wfc_runtime.engine.journal import Journal
from wfc_runtime.engine.subscriptions import Subscriptions
from wfc_runtime.messages import Access, Answer

POLLS_AT_ONCE = 64  # Each holds two pipes, and macOS lets a process have 256 open files.

# Given a node and what it wants: the answer, and whether it is for the rest of the run. None for no answer.
Asker = Callable[[str, Access], Awaitable[tuple[Answer, bool] | None]]


class Host:
    def __init__(
        self,
        journal: Journal,
        clock: Callable[[], float] = time.time,
        *,
        patience: float = 0,
        linger: float | None = None,
    ) -> None:
        """With `linger`, a run that has nothing to do for longer than that many seconds is handed over."""
        self.journal = journal
        self.clock = clock
        self.linger = linger
        self.committer = GroupCommitter(journal, patience)
        self.subscriptions = Subscriptions()
        self.poll_slots = asyncio.Semaphore(POLLS_AT_ONCE)
        self.asker: Asker | None = None
