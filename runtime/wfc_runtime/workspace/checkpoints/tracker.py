"""Takes the checkpoints of one folder for a live run: one at a time, in order, and off the event loop."""

import asyncio
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from wfc_compiler.errors import Refusal
from wfc_runtime.workspace.checkpoints.ignored import has_put_by, put_by
from wfc_runtime.workspace.checkpoints.scanner import Scanner
from wfc_runtime.workspace.checkpoints.store import CheckpointStore
from wfc_runtime.workspace.repository import Repository, require_repository

AT_ONCE_SECONDS = 0.25  # Work that starts this soon after a checkpoint takes that as its own first.

T = TypeVar("T")


class Tracker:
    def __init__(
        self,
        workspace: Path,
        store_for: Callable[[Repository], CheckpointStore],
        *,
        previous: str | None,
        excluded: Collection[str],
        max_file_bytes: float,
    ) -> None:
        self.workspace = workspace
        self._store_for = store_for
        self._previous = previous
        self._excluded, self._max_file_bytes = excluded, max_file_bytes
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="wfc-checkpoints")
        self._scanner: Scanner | None = None
        self._fresh_until = 0.0
        self.is_copy = False

    async def call(self, function: Callable[[], T]) -> T:
        """Run it in this folder's thread, after all that was asked for earlier, even by work since cancelled."""
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, function)
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise Refusal(f"{where}{error.strerror or error}", code="file_error") from None

    @property
    def has_scanner(self) -> bool:
        return self._scanner is not None

    def expire(self) -> None:
        """Something that owns no changes may have made some."""
        self._fresh_until = 0.0

    def close(self) -> None:
        self._thread.submit(self.drop_scanner)
        self._thread.shutdown(wait=False)

    # For its thread.

    @property
    def scanner(self) -> Scanner:
        if self._scanner is None:
            repository = require_repository(self.workspace, "a checkpoint")
            self._scanner = Scanner(
                self._store_for(repository),
                repository,
                previous=self._previous,
                excluded=set(filter(None, map(repository.path_of, self._excluded))),
                max_file_bytes=self._max_file_bytes,
            )
        return self._scanner

    def take(self, forced: Collection[str] = (), *, may_reuse: bool = False) -> str:
        """`forced` has absolute paths, to be recorded even if git ignores them."""
        try:
            scanner = self.scanner
            repository = scanner.repository
            paths = {repository.path_of(path) for path in forced} - {repository.prefix.removesuffix("/")}
            wanted = set(filter(None, paths))
            if may_reuse and scanner.latest and time.monotonic() < self._fresh_until and scanner.records(wanted):
                return scanner.latest
            self._previous = scanner.take(wanted)
            if not self.is_copy and not has_put_by(scanner.store):
                put_by(scanner)
        except BaseException:
            self.drop_scanner()
            raise
        self._fresh_until = time.monotonic() + AT_ONCE_SECONDS
        return self._previous

    def drop_scanner(self) -> None:
        if self._scanner:
            self._scanner.close()
        self._scanner = None
