"""Works out how to bring what changed between two checkpoints into a working tree that has moved on."""

import os
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from wfc_runtime.core.state import Side
from wfc_runtime.workspace.checkpoints.restore import Restoration, obstacles, version_on_disk
from wfc_runtime.workspace.checkpoints.store import CheckpointStore, missing_objects
from wfc_runtime.workspace.checkpoints.versions import Change, Folder, Version, unless_folder
from wfc_runtime.workspace.checkpoints.writer import Writer
from wfc_runtime.workspace.copies.three_way import merge_blobs, merge_values
from wfc_runtime.workspace.repository import Head, Repository


class Merge(Struct):
    restoration: Restoration
    conflicts: set[str] = set()  # If there are any, nothing may be done.
    skipped: set[str] = set()  # Too large to have been kept, and no longer on this disk.
    replaced: set[str] = set()  # These conflicted, and gave way to the copy's.
    commits_left_out: bool = False


def plan_merge(
    store: CheckpointStore,
    repository: Repository,
    files: dict[str, Change[Version]],
    commits: Change[str],
    *,
    source: Path | None,
    with_commits: bool,
    keep: Side | None = None,
    gives_way: Callable[[str], bool] = lambda _: False,
) -> Merge:
    """`files` and `commits` say what changed in the copy, whose top is `source`. `keep` settles each conflict.

    A path that `gives_way` is never in conflict: the copy's version is taken.
    """
    planner = _Planner(store, repository, keep, gives_way)
    for path, change in files.items():
        planner.merge_file(path, change, source)
    planner.clear_the_way()
    planner.keep_what_is_replaced()
    if commits.old and commits.new and commits.old != commits.new:
        planner.merge.commits_left_out = not (with_commits and planner.merge_commits(commits.old, commits.new))
    return planner.merge


def taking_back(store: CheckpointStore, repository: Repository, done: Restoration) -> Restoration:
    """What reverses as much of `done` as was carried out."""
    folder, staged = Folder(repository.top), repository.index_entries(done.index)
    back = Restoration()
    for path, (old, new) in done.files.items():
        present = version_on_disk(folder, path, store.object_format, ())
        if unless_folder(present) == unless_folder(new) and present != old:
            back.files[path] = Change(present, old)
        elif present is None and old is None:  # Its folder may have been made.
            back.files[path] = Change(None, None)
    back.index = {path: Change(new, old) for path, (old, new) in done.index.items() if staged.get(path) == new}
    if done.head and repository.head() == done.head.new:
        back.head = Change(done.head.new, done.head.old)
    return back


class _Planner:
    def __init__(
        self, store: CheckpointStore, repository: Repository, keep: Side | None, gives_way: Callable[[str], bool]
    ) -> None:
        self._store, self._repository, self._keep, self._gives_way = store, repository, keep, gives_way
        self._folder = Folder(repository.top)
        self.merge = Merge(Restoration())
        self._files = self.merge.restoration.files

    def merge_file(self, path: str, change: Change[Version], source: Path | None) -> None:
        base, theirs = change
        if theirs and theirs.kind == "skipped":
            if source is None or not os.access(source / path, os.R_OK):
                self.merge.skipped.add(path)
                return
            theirs = self._stored(Folder(source), path)
        ours = self._on_disk(self._folder, path)
        like_base = self._on_disk(self._folder, path, base) if base and base.kind == "skipped" else ours
        untouched = unless_folder(like_base) == unless_folder(base)
        if ours == theirs or (theirs and theirs.kind == "folder" and self._folder.is_folder(path)):
            return
        if untouched:
            self._files[path] = Change(ours, theirs)
        elif unless_folder(base) == unless_folder(theirs) or unless_folder(ours) == unless_folder(theirs):
            pass
        elif merged := self._merge_versions(path, base, ours, theirs):
            if merged != ours:
                self._files[path] = Change(ours, merged)
        elif self._gives_way(path):
            self._files[path] = Change(ours, theirs)
            self.merge.replaced.add(path)
        elif self._keep == "copy":
            self._files[path] = Change(ours, theirs)
        elif self._keep is None:
            self.merge.conflicts.add(path)

    def clear_the_way(self) -> None:
        """One side may have made a folder where the other has a file."""
        for path, in_the_way in obstacles(self._folder, self._files).items():
            if self._keep == "copy" and not any(".git" in other.split("/") for other in in_the_way):
                self._files |= {other: Change(self._on_disk(self._folder, other), None) for other in in_the_way}
            elif self._keep == "workspace":
                del self._files[path]
            else:
                self.merge.conflicts.add(path)

    def keep_what_is_replaced(self) -> None:
        replaced = {path: old for path, (old, _) in self._files.items() if old and old.kind in ("file", "link")}
        missing = set(missing_objects(self._store.git, {old.blob for old in replaced.values()}))
        for path, old in replaced.items():
            if old.blob in missing:
                self._stored(self._folder, path)

    def merge_commits(self, base: str, theirs: str) -> bool:
        """False if they cannot join the branch: history was rewritten, or what they change is staged here."""
        head = self._repository.head()
        self._store.borrow(self._repository)
        if head.commit is None or not (self._descends(theirs, base) and self._descends(head.commit, base)):
            return False
        if self._descends(head.commit, theirs):
            return True
        result = theirs if self._descends(theirs, head.commit) else self._merge_commit(base, head.commit, theirs)
        [changes] = self._store.tree_changes([(head.commit, result)])
        staged = self._repository.index_entries(changes)
        if any(staged.get(path) not in change for path, change in changes.items()):
            return False
        self.merge.restoration.index = changes
        self.merge.restoration.head = Change(head, Head(result, head.branch))
        return True

    def _merge_commit(self, base: str, ours: str, theirs: str) -> str:
        here, there = self._store.tree_changes([(base, ours), (base, theirs)])
        edits = {}
        for path, (old, new) in there.items():
            if path not in here or here[path].new == new:
                edits[path] = new
            elif merged := self._merge_entries(old, here[path].new, new):
                edits[path] = merged
            elif self._keep == "copy":
                edits[path] = new
            elif self._keep is None:
                self.merge.conflicts.add(path)
        with Writer(self._store) as writer:
            tree = writer.commit(ours, sorted(edits.items(), key=lambda edit: edit[1] is not None))
        name, email, subject = self._store.git.text("log", "-1", "--format=%cn%n%ce%n%s", theirs).split("\n")
        git = self._store.git.using({"user.name": name, "user.email": email})
        return git.text("commit-tree", f"{tree}^{{tree}}", "-p", ours, "-p", theirs, "-m", f'Merge "{subject}"')

    def _merge_entries(self, base: str | None, ours: str | None, theirs: str | None) -> str | None:
        if not (base and ours and theirs and all(entry.startswith("100") for entry in (base, ours, theirs))):
            return None
        modes, blobs = zip(base.split(), ours.split(), theirs.split(), strict=True)
        mode, blob = merge_values(*modes), merge_blobs(self._store, *blobs)
        return f"{mode} {blob}" if mode and blob else None

    def _merge_versions(
        self, path: str, base: Version | None, ours: Version | None, theirs: Version | None
    ) -> Version | None:
        if not (base and ours and theirs and base.kind == ours.kind == theirs.kind == "file"):
            return None
        self._stored(self._folder, path)
        permissions = merge_values(base.permissions, ours.permissions, theirs.permissions)
        blob = merge_blobs(self._store, base.blob, ours.blob, theirs.blob)
        return Version("file", blob, permissions) if blob and permissions is not None else None

    def _descends(self, commit: str, ancestor: str) -> bool:
        return self._store.git.text("merge-base", commit, ancestor, accept=(0, 1)) == ancestor

    def _on_disk(self, folder: Folder, path: str, expected: Version | None = None) -> Version | None:
        return version_on_disk(folder, path, self._store.object_format, [expected])

    def _stored(self, folder: Folder, path: str) -> Version | None:
        version = self._on_disk(folder, path)
        if version and version.kind == "link":
            with Writer(self._store) as writer:
                writer.store_blob(os.readlink(os.fsencode(folder.absolute(path))))
        elif version and version.kind == "file":
            self._store.add_file(folder.absolute(path))
        return version
