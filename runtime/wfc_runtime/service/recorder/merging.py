"""Merges an isolated copy into the folder that it was made from: once, whole, or not at all.

What a merge is about to do is on disk before it starts. If its end is never committed, because it was stopped or
its process died, that is reversed, and the merge is made again from the beginning. These run in the folder's thread.
"""

from pathlib import Path

import msgspec

from wfc_runtime.core.events import Conflicted, Merged
from wfc_runtime.core.state import Side
from wfc_runtime.service.run_files import RunFiles
from wfc_runtime.workspace.checkpoints.restore import Restoration
from wfc_runtime.workspace.checkpoints.scanner import Scanner
from wfc_runtime.workspace.checkpoints.timeline import Span
from wfc_runtime.workspace.checkpoints.versions import Change, Version
from wfc_runtime.workspace.copies.merge import plan_merge, taking_back
from wfc_runtime.workspace.repository import Repository

MAX_NAMED_CONFLICTS = 20


def merge_copy(
    files: RunFiles,
    scanner: Scanner,
    span: Span,
    between: tuple[str, str],
    fork: Span,
    source: Path | None,
    keep: Side | None,
) -> Merged | Conflicted:
    """`between` has the copy's first and last checkpoints, and `source` is its top if it is on this disk."""
    store, repository = files.store, scanner.repository
    [delta], heads = store.deltas([between]), store.heads(between)
    commits = Change(heads[between[0]].commit, heads[between[1]].commit)
    changes = _with_own_run_dir(files, delta.files)
    merge = plan_merge(store, repository, changes, commits, source=source, with_commits=not fork.dirty, keep=keep)
    if merge.conflicts:
        paths = [files.shown(path) for path in sorted(merge.conflicts)]
        return Conflicted(str(span.ref), tuple(paths[:MAX_NAMED_CONFLICTS]), max(0, len(paths) - MAX_NAMED_CONFLICTS))
    store.write_note(_intent(span), msgspec.to_builtins(merge.restoration))
    scanner.watch(merge.restoration.files)  # The copy recorded them, so they are wanted even if git ignores them.
    merge.restoration.carry_out(store, repository, f"wfc: merge {span.ref}")
    notes = []
    if merge.commits_left_out:
        why = "the workspace had uncommitted work" if fork.dirty else "they cannot join the branch as they are"
        notes.append(f"the commits of {span.ref} were merged as uncommitted changes, since {why}")
    if merge.skipped:
        notes.append(f"too large to have been kept, and so not merged: {files.listed(merge.skipped)}")
    return Merged(tuple(notes))


def take_back(files: RunFiles, span: Span) -> None:
    if intent := files.store.read_note(_intent(span)):
        repository = Repository(files.folder_of(span.folder))
        back = taking_back(files.store, repository, msgspec.convert(intent, Restoration))
        back.carry_out(files.store, repository, f"wfc: take back the merge of {span.ref}")
        files.store.write_note(_intent(span), None)


def _intent(span: Span) -> str:
    return f"merge-{span.opened}"


def _with_own_run_dir(files: RunFiles, changes: dict[str, Change[Version]]) -> dict[str, Change[Version]]:
    """In a rerun, the copy may have begun with the old run's."""
    moved: dict[str, Change[Version]] = {}
    for path, (old, new) in changes.items():
        if own := files.moved_to(files.record.id, path):
            other = moved.get(own, Change(None, None))
            moved[own] = Change(old or other.old, new or other.new)
    return {path: change for path, change in moved.items() if change.old != change.new}
