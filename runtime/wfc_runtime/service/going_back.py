"""What `undo`, `rerun` and `apply` share: holding a run still, and saying what will happen to the files."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Iterable
from typing import Literal

from msgspec import Struct

from wfc_compiler.errors import Refusal
from wfc_runtime.core.events import PauseRun
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.service.run_files import RunFiles
from wfc_runtime.service.runs import Runs
from wfc_runtime.workspace.checkpoints.ignored import gone
from wfc_runtime.workspace.checkpoints.restore import Restoration, obstacles
from wfc_runtime.workspace.checkpoints.rewind import Rewind
from wfc_runtime.workspace.checkpoints.versions import Folder, unless_folder
from wfc_runtime.workspace.repository import Repository

LOCK_SECONDS = 3  # Its last owner may be leaving, or a view may be trying the lock.
_TAKEN_BACK = "taken-back"


class FileAction(Struct, frozen=True):
    path: str
    action: Literal["create", "change", "delete"]


class FilesPreview(Struct):
    """What happens to the workspace. With any `conflicts`, nothing does."""

    files: list[FileAction] = []
    conflicts: list[str] = []  # Someone else has changed these since.
    branch: str | None = None  # That it switches to.
    commit: str | None = None  # That `HEAD` moves to.
    outside: list[str] = []  # Commands that ran outside the sandbox; what they did beyond the files stays done.
    notes: list[str] = []


def preview_of(files: RunFiles, restoration: Restoration, conflicts: Iterable[str], notes: list[str]) -> FilesPreview:
    preview = FilesPreview(conflicts=[files.shown(path) for path in sorted(conflicts)], notes=notes)
    for path, change in sorted(restoration.files.items()):
        old, new = map(unless_folder, change)
        if (old or new) and files.moved_to(None, path):
            preview.files.append(
                FileAction(files.shown(path), "change" if old and new else "delete" if old else "create")
            )
    if restoration.head and restoration.head.old and restoration.head.new:
        old_head, new_head = restoration.head.old, restoration.head.new
        preview.branch = new_head.branch if new_head.branch != old_head.branch else None
        preview.commit = new_head.commit if new_head.commit != old_head.commit else None
    return preview


def bring_back_ignored(files: RunFiles, repository: Repository, rewind: Rewind) -> None:
    folder = Folder(repository.top)
    missing = gone(files.store, folder)
    left_out = {*obstacles(folder, missing), *rewind.restoration.files}
    rewind.restoration.files |= {path: change for path, change in missing.items() if path not in left_out}


def notes_on_rewind(files: RunFiles, rewind: Rewind) -> list[str]:
    notes = []
    if rewind.skipped:
        notes.append(f"Too large or unreadable to have been kept, so left as they are: {files.listed(rewind.skipped)}.")
    if rewind.edited:
        notes.append(f"Changed since the run, and left as they are: {files.listed(rewind.edited)}.")
    return notes


def taken_back(files: RunFiles) -> set[str]:
    """The paths from which the run's changes have been removed."""
    return set(files.store.read_note(_TAKEN_BACK) or ())


def note_taken_back(files: RunFiles, paths: Iterable[str]) -> None:
    files.store.write_note(_TAKEN_BACK, sorted(paths))


def require_at_rest(runs: Runs, run: str) -> StoredRun:
    listing = runs.headline(run)
    if listing.status == "running":
        raise _running(runs, listing.id)
    return runs.store.load(listing.id, outputs=False, timeline=True)[0]


@contextlib.asynccontextmanager
async def held_still(runs: Runs, run: str) -> AsyncIterator[StoredRun]:
    """The run, which nobody can resume meanwhile. If its process died, its turns are stopped and recorded first."""
    record = require_at_rest(runs, run)
    if record.run.state.status == "running":
        await runs.rest(await runs.send(record.id, PauseRun()))
    give_up = time.monotonic() + LOCK_SECONDS
    while not (release := runs.store.lock(record.id)):
        if time.monotonic() > give_up:
            raise _running(runs, record.id)
        await asyncio.sleep(0.02)
    try:
        yield runs.store.load(record.id, outputs=False, timeline=True)[0]
    finally:
        release()


def _running(runs: Runs, run_id: str) -> Refusal:
    return Refusal(
        f"the run {run_id} is running; stop it first with: wfc pause {run_id}{runs.flags}", code="wrong_state"
    )
