"""Merges two changes to one thing. None means that they conflict."""

import tempfile
from pathlib import Path
from typing import TypeVar

from wfc_runtime.workspace.checkpoints.store import CheckpointStore
from wfc_runtime.workspace.git import GitError

T = TypeVar("T")


def merge_values(base: T, ours: T, theirs: T) -> T | None:
    if ours == base:
        return theirs
    return ours if theirs in (base, ours) else None


def merge_blobs(store: CheckpointStore, base: str, ours: str, theirs: str) -> str | None:
    """Line by line. No merge driver runs, since a step could have named one."""
    if settled := merge_values(base, ours, theirs):
        return settled
    with tempfile.TemporaryDirectory(dir=store.path) as scratch, store.reader() as reader:
        files = {name: Path(scratch, name) for name in (ours, base, theirs)}
        for name, path in files.items():
            with path.open("wb") as file:
                file.writelines(reader.chunks(name))
        try:
            store.git.run("merge-file", "--quiet", *map(str, files.values()))
        except GitError:  # It fails both for a conflict and for a binary file.
            return None
        return store.add_file(str(files[ours]))
