"""Checkpoints as git packs, for a machine that has a clone of the repository but not this disk."""

import os
import re
from collections.abc import Collection, Container, Iterable

from wfc_compiler.errors import Refusal
from wfc_compiler.text import one_line, storable
from wfc_runtime.workspace.checkpoints.store import INDEX, CheckpointStore
from wfc_runtime.workspace.checkpoints.versions import is_beneath
from wfc_runtime.workspace.git import GitError

NAMED_AT_MOST = 3

_PART = re.compile(rf"^(?:files|{INDEX}|[0-7]{{4}})/")


def export_pack(
    store: CheckpointStore, checkpoint: str, *, known: Collection[str], limit: int, private: Container[str] = ()
) -> bytes:
    """All that `checkpoint` needs, commits included, less what is in the `known` commits or checkpoints.

    It is refused if it would lack a file, hold one of the `private` paths, or be over `limit` bytes.
    """
    # A checkpoint is not the parent of the next, so git has to be told of its tree too.
    lines = (checkpoint, *(f"^{name}" for name in known), *(f"^{name}^{{tree}}" for name in known), "")
    revisions = "".join(f"{line}\n" for line in lines).encode()
    size = f"{limit / 2**20:.4g} MB (`max_transfer_mb` under [checkpoints] in wfc.toml)"
    others = store.versions(checkpoint, outside_files=True)
    if skipped := sorted(path for path, version in others.items() if version.kind == "skipped"):
        raise Refusal(f"{_named(skipped)} cannot be read, or is larger than {size}", code="too_large")
    if private and (exposed := [path for path in _contents(store, revisions) if is_beneath(path, private)]):
        message = f"{_named(exposed)} was ignored, and so may hold secrets, but is now staged or no longer ignored"
        raise Refusal(message, code="not_permitted")
    # The sparse walk matches trees by their paths, and a checkpoint has the user's one level down.
    call = store.git.start("pack-objects", "--revs", "--no-sparse", "--stdout", "--quiet", "--missing=allow-any")
    call.stdin.write(revisions)
    call.stdin.flush()
    pack = call.stdout.read(limit + 1)
    if len(pack) > limit:
        call.abandon()
        largest = _named(_contents(store, revisions))
        raise Refusal(f"the changes come to more than {size}; the largest are {largest}", code="too_large")
    call.finish()
    return pack


def import_pack(store: CheckpointStore, pack: bytes) -> None:
    store.git.run("index-pack", "--stdin", stdin=pack)


def is_whole(store: CheckpointStore, checkpoint: str) -> bool:
    """Whether the store has the checkpoint, its files and the commit that it was taken on."""
    try:
        store.git.run("rev-list", "--quiet", "--objects", "--max-count=2", checkpoint)
    except GitError:
        return False
    return True


def _contents(store: CheckpointStore, revisions: bytes) -> list[str]:
    """The paths of the files that a pack would hold, largest first."""
    objects = store.git.run("rev-list", "--objects", "--missing=allow-any", "--stdin", stdin=revisions)
    described = store.git.run("cat-file", "--batch-check=%(objecttype) %(objectsize) %(rest)", stdin=objects)
    blobs = [line.split(" ", 2) for line in os.fsdecode(described).split("\n") if line.startswith("blob ")]
    blobs.sort(key=lambda blob: -int(blob[1]))
    return list(dict.fromkeys(_PART.sub("", path) for _, _, path in blobs if path != "unrecorded"))


def _named(paths: Iterable[str]) -> str:
    return ", ".join(one_line(storable(path)) for path in list(paths)[:NAMED_AT_MOST])
