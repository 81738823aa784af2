"""Makes a git worktree that holds what a checkpoint has: its files, its index and its `HEAD`."""

import contextlib
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

import psutil

from wfc_runtime.workspace.checkpoints.baseline import trust_entries
from wfc_runtime.workspace.checkpoints.restore import write_files
from wfc_runtime.workspace.checkpoints.scanner import Scanner
from wfc_runtime.workspace.checkpoints.store import INDEX, CheckpointStore
from wfc_runtime.workspace.checkpoints.versions import Change, Folder, Version
from wfc_runtime.workspace.git import GitError
from wfc_runtime.workspace.repository import Head, Repository

# What a worktree's git folder holds when no merge, rebase or the like is under way in it.
_AT_REST = {
    "HEAD",
    "ORIG_HEAD",
    "FETCH_HEAD",
    "COMMIT_EDITMSG",
    "AUTO_MERGE",
    "commondir",
    "gitdir",
    "index",
    "logs",
    "refs",
}


def has_uncommitted_work(store: CheckpointStore, checkpoint: str, repository: Repository) -> bool:
    """`checkpoint` has just been taken. Only git can tell an edit from a file that it converts or ignores."""
    return not is_all_committed(store, checkpoint) and repository.has_uncommitted_work()


def is_all_committed(store: CheckpointStore, checkpoint: str) -> bool:
    """Whether its files and its index are, byte for byte, those of its `HEAD`."""
    names = (f"{checkpoint}:files", f"{checkpoint}:{INDEX}", f"{checkpoint}^^{{tree}}")
    trees = store.git.text("cat-file", "--batch-check", stdin="\n".join(names).encode()).splitlines()
    others = store.versions(checkpoint, outside_files=True).values()
    return len(set(trees)) == 1 and all(version.kind == "folder" for version in others)


def lay_out(
    store: CheckpointStore, checkpoint: str, repository: Repository, top: Path, *, branch: str | None = None
) -> None:
    """Add a worktree of `repository` at `top`, detached or on a new `branch`."""
    head, _ = lend_checkpoint(store, checkpoint, repository)
    on = ("-b", branch) if branch else ("--detach",)
    top.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    repository.git.run("worktree", "add", "--quiet", "--force", "--no-checkout", *on, str(top), str(head.commit))
    check_out(store, checkpoint, Repository(top), repository)


def check_out(store: CheckpointStore, checkpoint: str, copy: Repository, source: Repository) -> None:
    """Fill an empty working tree with a checkpoint's files and index.

    Files that were too large to keep are copied from `source`, if it has them.
    """
    top, index_tree = copy.top, store.tree(checkpoint, INDEX)
    git = store.at(top, copy.index).using({"checkout.workers": "0"})
    files_tree = store.tree(checkpoint, "files")
    git.run("read-tree", files_tree)
    git.start("checkout-index", "--all", "--index", umask=store.umask).finish()
    others = store.versions(checkpoint, outside_files=True)
    _write(store, source, top, {path: Change(None, version) for path, version in others.items()})
    if index_tree != files_tree:
        _set_index(copy, index_tree)
    (top / source.prefix).mkdir(parents=True, exist_ok=True)


def reuse(scanner: Scanner, checkpoint: str, repository: Repository, top: Path) -> bool:
    """As `lay_out`, but from a finished copy, of which only what differs is written. False if it is unfit."""
    store, old = scanner.store, scanner.repository
    if not _AT_REST.issuperset(os.listdir(old.git_dir)) or _is_in_use(old.top):
        return False
    present = scanner.take()  # A watch, or a process that outlived its step, may have written since the last.
    if scanner.has_nested_repository:
        return False
    head, index_tree = lend_checkpoint(store, checkpoint, repository)
    for path in scanner.unrecorded.paths:
        remove_path(old.top / path)
    [delta] = store.deltas([(present, checkpoint)])
    _write(store, repository, old.top, delta.files)
    if delta.index:
        _set_index(old, index_tree)
    old.switch(Head(head.commit, None), "wfc: a new copy")
    repository.git.run("worktree", "move", str(old.top), str(top))
    (top / repository.prefix).mkdir(parents=True, exist_ok=True)
    return True


def remove_worktree(repository: Repository, top: Path) -> None:
    remove_path(top)
    with contextlib.suppress(GitError):  # It was never registered.
        repository.git.run("worktree", "remove", "--force", "--force", str(top))


def copy_paths(source: Path, target: Path, paths: Iterable[str]) -> None:
    """Copy files and folders with their times and modes. One that is not there is passed over."""
    for path in paths:
        if os.path.lexists(source / path):
            (target / path).parent.mkdir(parents=True, exist_ok=True)
            remove_path(target / path)
            if (source / path).is_dir() and not (source / path).is_symlink():
                shutil.copytree(source / path, target / path, symlinks=True)
            else:
                shutil.copy2(source / path, target / path, follow_symlinks=False)


def remove_path(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:  # Some tools, such as Go's, leave folders that cannot be written.
        path.chmod(0o700)
        for folder, names, _ in os.walk(path):
            for inner in (Path(folder, name) for name in names):
                if not inner.is_symlink():
                    inner.chmod(0o700)
        shutil.rmtree(path)


def lend_checkpoint(store: CheckpointStore, checkpoint: str, repository: Repository) -> tuple[Head, str]:
    """Give the repository its commit and its index's tree, and return those."""
    head, index_tree = store.heads([checkpoint])[checkpoint], store.tree(checkpoint, INDEX)
    if head.commit is None:
        raise GitError("a copy of the workspace needs a commit to start from, and the repository has none")
    store.lend(repository, [head.commit, index_tree])
    return head, index_tree


def _write(store: CheckpointStore, source: Repository, top: Path, changes: dict[str, Change[Version]]) -> None:
    skipped = [path for path, (_, new) in changes.items() if new and new.kind == "skipped"]
    write_files(store, Folder(top), changes | {path: Change(changes[path].old, None) for path in skipped})
    copy_paths(source.top, top, [path for path in skipped if os.access(source.top / path, os.R_OK)])


def _set_index(copy: Repository, tree: str) -> None:
    trust_entries(copy.index)
    copy.without_filters().run("read-tree", "--reset", tree)


def _is_in_use(top: Path) -> bool:
    """A server that a step left running there would write into the next branch's copy."""
    folders = (process.info["cwd"] for process in psutil.process_iter(["cwd"]))
    return any(folder and Path(folder).is_relative_to(top) for folder in folders)
