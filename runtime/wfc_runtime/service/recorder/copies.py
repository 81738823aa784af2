"""The isolated copies of a live run: makes each when it is first needed, and clears it away when it no longer is."""

import asyncio
import contextlib
import logging
from collections.abc import Collection, Coroutine
from pathlib import Path
from typing import Any

from wfc_compiler.errors import Refusal
from wfc_runtime.config import command_line
from wfc_runtime.core.values import RUN_DIRS
from wfc_runtime.messages import Failed, Suspended
from wfc_runtime.ports import WorkContext
from wfc_runtime.service.recorder.trackers import Trackers
from wfc_runtime.service.run_files import RunFiles
from wfc_runtime.workspace.checkpoints.timeline import WORKSPACE
from wfc_runtime.workspace.checkpoints.tracker import Tracker
from wfc_runtime.workspace.copies import layout
from wfc_runtime.workspace.copies.setup import bring_ignored, run_setup
from wfc_runtime.workspace.repository import Repository
from wfc_runtime.workspace.run_dirs import make_run_dir

logger = logging.getLogger(__name__)


class Copies:
    def __init__(self, files: RunFiles, trackers: Trackers) -> None:
        self._files, self._trackers = files, trackers
        self._table = files.record.run.settings.worktree
        self._root = Path(files.settings.copies)
        self._locks: dict[str, asyncio.Lock] = {}
        self._ready = {WORKSPACE}
        self._spares: list[tuple[str, Tracker]] = []  # Finished with, and kept for the items to come.
        self.on_disk = {path.name for path in self._root.glob("*") if path.is_dir()}  # Spares aside.

    @property
    def has_any(self) -> bool:
        return bool(self.on_disk or self._spares)

    def top_of(self, name: str) -> Path | None:
        """None unless it is on this disk, whole."""
        return self._root / name if self._marker(name).exists() and (self._root / name).is_dir() else None

    async def make_ready(self, name: str, context: WorkContext) -> Failed | Suspended | None:
        """It is laid out from its last checkpoint, so one that was cleared away comes back for a retry."""
        if name in self._ready:
            return None
        async with self._locks.setdefault(name, asyncio.Lock()):
            if self.top_of(name) is None:
                setup = self._table.setup
                if setup and (held := await context.admit(command_line(setup))):
                    return held
                await self._lay_out(name)
                if setup:
                    context.log("note", "running `setup` in its copy of the workspace")
                    await run_setup(
                        setup,
                        self._files.folder_of(name),
                        context.spawner,
                        self._files.record.run.settings.limits.turn_timeout,
                    )
                self._marker(name).touch()
            self._ready.add(name)
        return None

    def tidy(self, needed: Collection[str], to_come: int) -> Coroutine[Any, Any, None] | None:
        """What removes the copies that are not `needed`, but for a spare for each that is yet to be laid out."""
        for name in sorted(self.on_disk.difference(needed)):
            self._marker(name).unlink(missing_ok=True)
            self._spares.append((name, self._trackers.pop(name)))
            self.on_disk.remove(name)
            self._ready.discard(name)
        kept = [spare for spare in self._spares if spare[0] not in needed][: to_come + len(set(needed) - self.on_disk)]
        doomed, self._spares = [spare for spare in self._spares if spare not in kept], kept
        return self._remove_all(doomed) if doomed else None

    async def _lay_out(self, name: str) -> None:
        files, top = self._files, self._root / name
        checkpoint = str(files.timeline.latest(name))
        parent = files.timeline.fork_of(name).folder
        source_folder = files.folder_of(parent if self.top_of(parent) else WORKSPACE)
        spare = self._spares.pop() if self._spares else None

        def lay_out() -> None:
            source = Repository(source_folder)
            if top.exists():  # A crash or a failed setup left it.
                layout.remove_worktree(source, top)
            if not (spare and self._reuse(*spare, checkpoint, source, top)):
                layout.lay_out(files.store, checkpoint, source, top)
            bring_ignored(files.workspace, files.folder_of(name), self._table.copy)
            _adopt_run_dir(files.folder_of(name) / RUN_DIRS, files.record.id)

        self.on_disk.add(name)
        try:
            await self._trackers[name].call(lay_out)
        except Refusal as refusal:
            raise Refusal(f"its copy of the workspace could not be made: {refusal}", refusal.code) from None

    def _reuse(self, name: str, spare: Tracker, checkpoint: str, source: Repository, top: Path) -> bool:
        """The spare is gone afterwards, either way."""
        with contextlib.closing(spare):
            with contextlib.suppress(Refusal, OSError):
                if spare.has_scanner and layout.reuse(spare.scanner, checkpoint, source, top):
                    return True
            layout.remove_worktree(source, self._root / name)
        return False

    async def _remove_all(self, doomed: list[tuple[str, Tracker]]) -> None:
        await asyncio.gather(*(self._remove(name, tracker) for name, tracker in doomed))
        with contextlib.suppress(OSError):  # Others are still in use.
            if not self.has_any:
                self._root.rmdir()

    async def _remove(self, name: str, tracker: Tracker) -> None:
        async with self._locks.setdefault(name, asyncio.Lock()):  # A retry may want it again at once.
            try:
                await tracker.call(lambda: layout.remove_worktree(Repository(self._files.workspace), self._root / name))
            except Refusal as refusal:
                logger.warning("could not remove the copy %s: %s", self._root / name, refusal)
            tracker.close()

    def _marker(self, name: str) -> Path:
        return self._root / f"{name}.ready"


def _adopt_run_dir(run_dirs: Path, run_id: str) -> None:
    """A checkpoint that a rerun took over has `run.dir` under the old run's name."""
    for folder in sorted(run_dirs.glob("*"), key=lambda path: path.name != run_id):
        if folder.is_dir() and not (run_dirs / run_id).exists():
            folder.rename(run_dirs / run_id)
    if (run_dirs / run_id).is_dir():
        make_run_dir(str(run_dirs / run_id))  # For the file that has git ignore it.
