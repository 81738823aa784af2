"""Keeps two running runs from sharing a stop file, where one's verdict would end the other's loop."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator

from wfc_compiler.errors import Refusal
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.engine.stop_file_paths import known_stop_files
from wfc_runtime.store.database import BUSY_SECONDS, Release
from wfc_runtime.store.rows import path_digest
from wfc_runtime.store.store import Store

LOCK_RETRY_SECONDS = 0.01


class StopFileClaims:
    def __init__(self, store: Store) -> None:
        self._store = store

    @contextlib.asynccontextmanager
    async def claim(self, record: StoredRun) -> AsyncIterator[None]:
        """Commit the run as running inside this, so that a rival that comes at the same moment finds it."""
        paths = known_stop_files(record.run)
        with contextlib.ExitStack() as locks:
            # A few locks stand for all paths, since SQLite's are files. In order, so that no two wait for each other.
            for name in sorted({f"stop-files-{path_digest(path)[0]}" for path in paths}):
                locks.callback(await self._lock(name))
            if paths and (rival := self._store.moving_run_with_stop_file(paths, other_than=record.id)):
                raise Refusal(
                    f"the run {rival[0]} is running, and also uses {rival[1]} to tell when to stop, so either could "
                    "end the other's loop. Wait for that run or cancel it, or launch with --worktree",
                    code="conflict",
                )
            yield

    async def _lock(self, name: str) -> Release:
        give_up = time.monotonic() + BUSY_SECONDS
        while not (release := self._store.lock(name)):
            if time.monotonic() > give_up:
                raise Refusal("another wfc process is stuck in starting a run; is it suspended?", code="no_answer")
            await asyncio.sleep(LOCK_RETRY_SECONDS)
        return release
