"""Checkpoints as git packs, for a machine that has a clone of the repository but not this disk."""

from collections.abc import Iterable

from wfc_compiler.errors import Refusal
from wfc_runtime.workspace.checkpoints.store import CheckpointStore, missing_objects
from wfc_runtime.workspace.git import GitError


def export_pack(store: CheckpointStore, checkpoints: Iterable[str], *, known: Iterable[str], limit: int) -> bytes:
    """All that `checkpoints` need, commits included, less what is in the `known` commits or checkpoints."""
    known = set(known)
    known.difference_update(missing_objects(store.git, known))
    # A checkpoint is not the parent of the next, so git has to be told of its tree too.
    revisions = [*checkpoints, *(f"^{name}" for name in known), *(f"^{name}^{{tree}}" for name in known)]
    # The sparse walk matches trees by their paths, and a checkpoint has the user's one level down.
    call = store.git.start("pack-objects", "--revs", "--no-sparse", "--stdout", "--quiet", "--missing=allow-any")
    call.stdin.write("".join(f"{revision}\n" for revision in (*revisions, "")).encode())
    call.stdin.flush()
    pack = call.stdout.read(limit + 1)
    if len(pack) > limit:
        call.abandon()
        raise Refusal(f"the changes to send are larger than {limit / 2**20:g} MB", code="too_large")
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
