"""Gathers a remote run's checkpoints from a clone of its repository and the packs in the database."""

import asyncio
from pathlib import Path

from wfc_compiler.errors import Refusal
from wfc_runtime.core.state import Remote
from wfc_runtime.service.run_files import RunFiles
from wfc_runtime.store.packs import packed_checkpoints, read_pack
from wfc_runtime.store.store import Store
from wfc_runtime.workspace.checkpoints.packs import import_pack
from wfc_runtime.workspace.checkpoints.store import CheckpointStore, missing_objects
from wfc_runtime.workspace.git import GitError
from wfc_runtime.workspace.origin import fetch_commits, origin_name
from wfc_runtime.workspace.repository import Repository


async def fetch_checkpoints(files: RunFiles, database: Store, near: Path) -> None:
    """Make a remote run's `files` readable here, through the clone around `near` or else the launcher's."""
    record = files.record
    if (remote := record.run.settings.remote) is None or not record.timeline.spans:
        return
    clone = await asyncio.to_thread(_clone_of, remote, near.resolve(), Path(record.home))
    await require_published(clone, remote)

    def gather() -> CheckpointStore:
        store = CheckpointStore.find_or_create(fetched_name(record.id), clone, umask=remote.umask)
        store.borrow(clone)
        import_packs(store, database, record.id)
        return store

    try:
        files.store = await asyncio.to_thread(gather)
    except OSError as error:
        raise Refusal(f"cannot keep the run's checkpoints here: {error}", code="file_error") from None


def fetched_name(run_id: str) -> str:
    """Not the name of the store that a worker on this machine may be writing."""
    return f"{run_id}-fetched"


async def require_published(clone: Repository, remote: Remote) -> None:
    if missing := await asyncio.to_thread(missing_objects, clone.git, remote.published):
        try:
            await fetch_commits(clone, missing)
        except GitError as error:
            raise GitError(
                f"the run starts from the commit {missing[0]}, which cannot be fetched from {remote.repository} "
                f"({error}). If it is gone from there, push it from the clone that launched the run"
            ) from None


def import_packs(store: CheckpointStore, database: Store, run_id: str) -> None:
    for checkpoint in missing_objects(store.git, packed_checkpoints(database, run_id)):
        import_pack(store, read_pack(database, run_id, checkpoint))


def _clone_of(remote: Remote, near: Path, home: Path) -> Repository:
    clones = [clone for folder in (near, home) if folder.is_dir() and (clone := Repository.around(folder))]
    for clone in clones:
        has_its_start = remote.published and not missing_objects(clone.git, remote.published)
        if has_its_start or origin_name(clone) == remote.repository:
            return clone
    raise Refusal(f"the run's files can be read only in a clone of {remote.repository}", code="no_checkpoint")
