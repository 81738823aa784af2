"""Starts from the user's index, so that files which git has stored already are not read again."""

import os
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from wfc_runtime.workspace.checkpoints.store import CheckpointStore
from wfc_runtime.workspace.checkpoints.versions import Version
from wfc_runtime.workspace.git import GitError, join_paths, split_paths
from wfc_runtime.workspace.repository import Repository

# Matches the files that have any of these attributes, whatever its value.
_WITH_ATTRIBUTE = ":(exclude,attr:!filter !ident !working-tree-encoding)"
_FAR_FUTURE = 2**31 - 1


def copy_index(store: CheckpointStore, repository: Repository, index: Path) -> str:
    """Copy the user's index to `index`, see that the store has its objects, and return it as a tree."""
    index.unlink(missing_ok=True)
    git = store.at(repository.top, index)
    if repository.index.exists():
        shutil.copy2(repository.index, index)  # git judges its entries against the file's own time.
        for shared in repository.git_dir.glob("sharedindex.*"):
            shutil.copy2(shared, store.path)
    store.borrow(repository)
    try:
        return git.text("write-tree", "--missing-ok")
    except GitError:  # A tree cannot hold the entries of a merge that is in conflict.
        unmerged = {line.partition("\t")[2] for line in split_paths(git.run("ls-files", "--unmerged", "-z"))}
        git.run("update-index", "--force-remove", "-z", "--stdin", stdin=join_paths(unmerged))
        return git.text("write-tree", "--missing-ok")


def trust_entries(index: Path) -> None:
    """Keep git from reading every file that is as new as the index, as it does in case one has changed unseen."""
    if index.exists():
        os.utime(index, (_FAR_FUTURE, _FAR_FUTURE))


class Baseline:
    """The index as it was when scanning began. It is never refreshed, so a file that has been touched stays so."""

    def __init__(self, store: CheckpointStore, repository: Repository, index: Path, *, recent_since: int) -> None:
        self.index = index
        self.tree = copy_index(store, repository, index)
        self._store, self._git = store, store.at(repository.top, index)
        self.unwatched: set[str] = set()  # git will not report these when they change.
        self.recent: dict[str, os.stat_result] = {}  # Changed since `recent_since`.
        self._entries: dict[str, str] = {}  # As `git ls-tree` has them; most are never looked at.
        with ThreadPoolExecutor() as pool:
            listing = pool.submit(store.git.run, "ls-tree", "-r", "-l", "-z", self.tree)
            converted = pool.submit(repository.git.using(GIT_INDEX_FILE=index).run, "ls-files", "-z", _WITH_ATTRIBUTE)
            sizes = self._look_at_files(repository.top, recent_since)
            # Files that may not be what the tree says, even if git finds them untouched.
            self.doubtful = self._read_tree(listing.result(), sizes) | set(split_paths(converted.result()))
        self.submodules = (sizes.keys() | self.unwatched) - self._entries.keys()
        self.unwatched |= self.submodules

    def has(self, path: str) -> bool:
        return path in self._entries

    def version(self, path: str) -> Version | None:
        if path not in self._entries:
            return None
        mode, _, blob, _ = self._entries[path].split()
        return self._store.version_in("files", f"{mode} {blob}")

    def touched(self) -> list[str]:
        return split_paths(self._git.run("diff-files", "--name-only", "-z", "--ignore-submodules"))

    def untracked(self) -> list[str]:
        """Ignored or not. A folder with nothing tracked in it stands for all that it holds."""
        found = split_paths(self._git.run("ls-files", "--others", "--directory", "-z"))
        return [path.removesuffix("/") for path in found]

    def _look_at_files(self, top: Path, recent_since: int) -> dict[str, str | None]:
        """The mode and size of each plain file in the index that has the usual permissions."""
        modes = {stat.S_IFREG | self._store.usual_permissions(mode): mode for mode in ("100644", "100755")}
        sizes: dict[str, str | None] = {}
        inside = f"{top}/"
        for line in split_paths(self._git.run("ls-files", "-v", "-z")):
            path = line[2:]
            if line[0] != "H":  # Assumed unchanged, or left out of a sparse checkout.
                self.unwatched.add(path)
                continue
            try:
                status = os.lstat(inside + path)
            except OSError:
                sizes[path] = None
                continue
            sizes[path] = f"{modes.get(status.st_mode)} {status.st_size}"
            if status.st_ctime_ns > recent_since:
                self.recent[path] = status
        return sizes

    def _read_tree(self, listing: bytes, sizes: dict[str, str | None]) -> set[str]:
        """Returns the files that differ from it in mode or size, as one does whose line ends git has converted."""
        differing = set()
        for line in split_paths(listing):
            entry, _, path = line.partition("\t")
            mode, kind, _, size = entry.split()
            if kind == "blob":
                self._entries[path] = entry
                if sizes.get(path) != f"{mode} {size}":
                    differing.add(path)
        return differing
