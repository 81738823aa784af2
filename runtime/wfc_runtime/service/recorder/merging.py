"""Merges an isolated copy into the folder that it was made from: once, whole, or not at all.

What a merge is about to do is on disk before it starts. If its end is never committed, because it was stopped or
its process died, that is reversed, and the merge is made again from the beginning. These run in the folder's thread.
"""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path

import msgspec

from wfc_runtime.core.events import Conflicted, Merged
from wfc_runtime.core.state import Side
from wfc_runtime.service.run_files import RunFiles
from wfc_runtime.workspace.checkpoints.restore import Restoration, remove_partials
from wfc_runtime.workspace.checkpoints.scanner import Scanner
from wfc_runtime.workspace.checkpoints.timeline import Span
from wfc_runtime.workspace.checkpoints.versions import Change, Folder, Version
from wfc_runtime.workspace.copies.merge import plan_merge, taking_back
from wfc_runtime.workspace.repository import Repository

MAX_NAMED = 20  # Conflicts.


class CopyMerge:
    """Of the copy `name`, whose last checkpoint is `last`. `source` is its top, if it is on this disk."""

    def __init__(self, files: RunFiles, name: str, last: str, source: Path | None, stop_files: Collection[str]) -> None:
        self._files, self._source, self._stop_files = files, source, stop_files
        self._fork = files.timeline.fork_of(name)
        # What `setup` did came before its first checkpoint, and so is not merged.
        self._between = files.timeline.intervals(name)[0].before or str(self._fork.before), last
        self._since_fork = [
            interval
            for interval in files.timeline.intervals(self._fork.folder)
            if any(span.closed is None or span.closed > self._fork.opened for span in interval.owners)
        ]

    def ignored_targets(self, repository: Repository) -> list[str]:
        """The absolute paths that it will write and git ignores. They have to be in the checkpoint before it."""
        return [str(repository.top / path) for path in repository.ignored(self._changes)] if self._changes else []

    def carry_out(self, scanner: Scanner, span: Span, keep: Side | None) -> Merged | Conflicted:
        files, store, repository = self._files, self._files.store, scanner.repository
        heads = store.heads(self._between)
        commits = Change(*(heads[checkpoint].commit for checkpoint in self._between))
        stop_files = set(map(Repository(files.workspace).path_of, self._stop_files)) if self._stop_files else set()
        merge = plan_merge(
            store,
            repository,
            self._changes,
            commits,
            source=self._source,
            with_commits=not self._fork.dirty,
            keep=keep,
            gives_way=lambda path: path in stop_files or self._is_scratch(path) or self._was_never_copied(path),
        )
        if merge.conflicts:
            paths = [files.shown(path) for path in sorted(merge.conflicts)]
            return Conflicted(str(span.ref), tuple(paths[:MAX_NAMED]), max(0, len(paths) - MAX_NAMED))
        store.write_note(_intent(span), msgspec.to_builtins(merge.restoration))
        scanner.watch(merge.restoration.files)  # The copy recorded them, so they are wanted even if git ignores them.
        merge.restoration.carry_out(store, repository, f"wfc: merge {span.ref}")
        notes = []
        if merge.commits_left_out:
            why = (
                "the workspace had uncommitted work" if self._fork.dirty else "they cannot join the branch as they are"
            )
            notes.append(
                f"the commits of {span.ref} (up to {str(commits.new)[:10]}) were merged as uncommitted changes, "
                f"since {why}"
            )
        if merge.skipped:
            notes.append(f"too large to have been kept, and so not merged: {files.listed(merge.skipped)}")
        if scratch := list(filter(self._is_scratch, merge.replaced)):
            notes.append(f"{span.ref} wrote over what an earlier branch left in `run.dir`: {files.listed(scratch)}")
        return Merged(tuple(notes))

    @cached_property
    def _changes(self) -> dict[str, Change[Version]]:
        [delta] = self._files.store.deltas([self._between])
        return _with_own_run_dir(self._files, delta.files)

    def _is_scratch(self, path: str) -> bool:
        return self._files.moved_to(None, path) is None

    def _was_never_copied(self, path: str) -> bool:
        """Such as an ignored report from an earlier run, which the step would have written over in the workspace."""
        checkpoint = str(self._fork.before)
        if not self._files.store.unrecorded([checkpoint])[checkpoint].covers(path):
            return False
        history = self._files.history(self._since_fork)
        return path not in history.files and path not in history.uncovered


def take_back(files: RunFiles, span: Span) -> None:
    if intent := files.store.read_note(_intent(span)):
        repository = Repository(files.folder_of(span.folder))
        done = msgspec.convert(intent, Restoration)
        remove_partials(Folder(repository.top), done.files)
        back = taking_back(files.store, repository, done)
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
