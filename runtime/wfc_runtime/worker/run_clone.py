"""A remote run's own clone on its worker: laid out from the last checkpoint when first needed, and then set up."""

import asyncio
import contextlib
import os
import tempfile
from pathlib import Path

from msgspec.structs import replace

from wfc_compiler.errors import Refusal
from wfc_runtime.config import command_line
from wfc_runtime.core.values import RUN_DIRS
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.messages import Failed, Suspended
from wfc_runtime.ports import WorkContext
from wfc_runtime.sandbox.sandbox import SANDBOXES
from wfc_runtime.service.remote.checkpoints import import_packs
from wfc_runtime.store.store import Store
from wfc_runtime.system.run_folder import run_folder
from wfc_runtime.worker.clones import Clone, fill, ignored_in
from wfc_runtime.worker.folders import FolderState, RunFolder
from wfc_runtime.workspace.checkpoints.packs import is_whole
from wfc_runtime.workspace.checkpoints.store import CheckpointStore
from wfc_runtime.workspace.checkpoints.timeline import WORKSPACE
from wfc_runtime.workspace.copies.layout import remove_path
from wfc_runtime.workspace.copies.setup import bring_ignored, run_setup
from wfc_runtime.workspace.git import GitError
from wfc_runtime.workspace.repository import Repository
from wfc_runtime.workspace.run_dirs import make_run_dir
from wfc_runtime.workspace.stop_files import file_clock


class RunClone:
    def __init__(self, record: StoredRun, store: Store, source: Clone, folder: RunFolder) -> None:
        assert record.run.settings.remote and record.run.settings.checkpoints
        self._record, self._store, self._source, self.folder = record, store, source, folder
        self._remote, self._prefix = record.run.settings.remote, record.run.settings.checkpoints.prefix
        self._lock = asyncio.Lock()
        left = folder.enter(record.timeline)
        self.state, self.is_laid_out = left or FolderState(), left is not None
        self.cut_short = set() if left else self._go_back_to_last_checkpoint()  # Nodes, with their iterations.

    async def lay_out(self) -> None:
        async with self._lock:
            if self.is_laid_out:
                return
            timeline = self._record.timeline
            last = timeline.latest(WORKSPACE) or self._remote.start
            earlier = [self._remote.start, *(each.after for each in timeline.intervals(WORKSPACE) if each.after)]
            await self._source.fetch_for(self._remote)
            try:
                self.folder.path.mkdir(exist_ok=True)
                self.folder.reserve_room_to_leave()
                # In a folder of its own, since the thread goes on even if this is cancelled.
                staging = Path(tempfile.mkdtemp(dir=self.folder.path), "work")
                since = await asyncio.to_thread(self._fill, staging, last, earlier)
                staging.rename(self.folder.top)
            except (OSError, Refusal) as error:
                self.folder.discard()
                raise Refusal(str(error), code="file_error") from None
            self._record.run.settings = replace(self._record.run.settings, since=since)
            self.is_laid_out = True

    async def set_up(self, context: WorkContext) -> Failed | Suspended | None:
        async with self._lock:
            if self.state.is_set_up:
                return None
            settings = self._record.run.settings
            if setup := settings.worktree.setup:
                if held := await context.admit(command_line(setup)):
                    return held
                context.log("note", "running `setup` in the worker's clone")
                await run_setup(setup, Path(settings.roots[0]), context.spawner, settings.limits.turn_timeout)
            self.state.private = await asyncio.to_thread(self._private_paths)
            self.state.is_set_up = True
        return None

    def leave(self) -> None:
        if self.is_laid_out and not self._record.timeline.open_spans():
            with contextlib.suppress(OSError):  # Without the note it is laid out afresh.
                self.folder.leave(self.state, self._record.timeline)

    def _go_back_to_last_checkpoint(self) -> set[tuple[str, tuple[int, ...]]]:
        """What unfinished work did after it is lost with the disk that it was done on."""
        run, timeline = self._record.run, self._record.timeline
        for span in timeline.open_spans():
            timeline.put(replace(span, after=timeline.latest(span.folder), closed=timeline.next_number()))
        for execution in run.executions.values():
            if execution.stamps:  # The stop files are about to get new times, which is not its doing.
                run.touch(execution).stamps = {}
        return {place for place, execution in run.executions.items() if execution.text is not None}

    def _fill(self, top: Path, last: str, earlier: list[str]) -> int:
        """Returns the moment from which a stop file counts as written by the run."""
        run_id, clone = self._record.id, self._source.clone_into(top)
        # What a crash left in a sandbox would be carried into the new clone, though it came after the checkpoint.
        remove_path(run_folder(run_id, create=False) / SANDBOXES)
        store = CheckpointStore.find_or_create(run_id, clone, shared=True, umask=self._remote.umask)
        store.borrow(clone)
        import_packs(store, self._store, run_id)
        if not is_whole(store, last):
            raise GitError(f"its last checkpoint needs objects that {self._remote.repository} does not have")
        fill(clone, store, last, earlier)
        workspace = top / self._prefix
        workspace.mkdir(parents=True, exist_ok=True)
        bring_ignored(self._source.folder / self._prefix, workspace, self._record.run.settings.worktree.copy)
        if (run_dir := workspace / RUN_DIRS / run_id).is_dir():
            make_run_dir(str(run_dir))  # For the file that has git ignore it.
        since = file_clock(str(top), past=file_clock(str(top)))
        [delta] = store.deltas([(self._remote.start, last)])
        for path, (_, new) in delta.files.items():
            # The run knows who wrote those that it has stamped. Others are judged by their times.
            if new and path.removeprefix(self._prefix) not in self._record.run.state.stop_files:
                os.utime(top / path, follow_symlinks=False)
        return since

    def _private_paths(self) -> set[str]:
        """What `copy` brought, and the files that `setup` wrote. A folder that it made may come to hold artifacts."""
        repository = Repository(self.folder.top)
        store = CheckpointStore.find_or_create(self._record.id, repository)
        recorded = store.versions(self._record.timeline.latest(WORKSPACE) or self._remote.start)
        brought = self._source.ignored_paths()
        ignored = (path for path in ignored_in(repository) if path in brought or not path.endswith("/"))
        return {path.removesuffix("/") for path in ignored if path not in recorded}
