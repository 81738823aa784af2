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

    def __init__(self, store: CheckpointStore, repository: Repository, index: Path) -> None:
        self.tree = copy_index(store, repository, index)
        self._git = store.at(repository.top, index)
        self.versions: dict[str, Version] = {}  # As the tree has them.
        self.statuses: dict[str, os.stat_result] = {}  # Of the files on disk that are known to match.
        self.unwatched: set[str] = set()  # git will not report these when they change.
        with ThreadPoolExecutor() as pool:
            flags = pool.submit(self._git.run, "ls-files", "-v", "-z")
            converted = pool.submit(repository.git.using(GIT_INDEX_FILE=index).run, "ls-files", "-z", _WITH_ATTRIBUTE)
            self._read_tree(store, repository.top)
            for line in split_paths(flags.result()):
                if line[0] != "H" or line[2:] not in self.versions:  # Assumed unchanged, sparse, or a submodule.
                    self.unwatched.add(line[2:])
            for path in (*split_paths(converted.result()), *self.unwatched, *self.touched()):
                self.statuses.pop(path, None)
        self.watched = self.versions.keys() - self.unwatched
        self.submodules = self.unwatched - self.versions.keys()
        trust_entries(index)  # The scanner watches new files itself, by finer times than git's.

    def touched(self) -> list[str]:
        return split_paths(self._git.run("diff-files", "--name-only", "-z", "--ignore-submodules"))

    def untracked(self) -> list[str]:
        """Ignored or not. A folder with nothing tracked in it stands for all that it holds."""
        found = split_paths(self._git.run("ls-files", "--others", "--directory", "-z"))
        return [path.removesuffix("/") for path in found]

    def _read_tree(self, store: CheckpointStore, top: Path) -> None:
        usual = {mode: store.usual_permissions(mode) for mode in ("100644", "100755")}
        inside = f"{top}/"
        for line in split_paths(store.git.run("ls-tree", "-r", "-l", "-z", self.tree)):
            entry, _, path = line.partition("\t")
            mode, kind, blob, size = entry.split()
            if kind != "blob":
                continue
            version = Version("link", blob) if mode == "120000" else Version("file", blob, usual[mode])
            self.versions[path] = version
            try:
                status = os.lstat(inside + path)
            except OSError:
                continue
            # A file whose line ends git has converted differs from its blob in size.
            if size == str(status.st_size) and status.st_mode == stat.S_IFREG | version.permissions:
                self.statuses[path] = status
