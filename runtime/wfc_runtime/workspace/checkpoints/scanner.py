"""Takes checkpoints of one working tree. It writes nothing of the user's, and takes no lock."""

import contextlib
import os
import stat
import tempfile
import time
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from wfc_runtime.workspace.checkpoints.baseline import Baseline, copy_index, trust_entries
from wfc_runtime.workspace.checkpoints.store import INDEX, UNRECORDED, CheckpointStore, Unrecorded
from wfc_runtime.workspace.checkpoints.versions import PARTIAL_NAME, Change, Folder, Version, is_beneath, read_version
from wfc_runtime.workspace.checkpoints.writer import TREE, Writer, edits_for
from wfc_runtime.workspace.git import split_paths
from wfc_runtime.workspace.repository import Repository

MAX_FILE_BYTES = 50 * 2**20
# git may compare times in whole seconds, and some file systems keep no finer ones.
COARSE_TICK_NS = 2 * 10**9
FINE_TICK_NS = 20 * 10**6

Signature = tuple[int, ...]
Found = dict[str, os.stat_result | None]


class Scanner:
    """Not for two threads at once. After an error, go on with a new one."""

    def __init__(
        self,
        store: CheckpointStore,
        repository: Repository,
        *,
        previous: str | None = None,
        excluded: Collection[str] = (),
        max_file_bytes: float = MAX_FILE_BYTES,
    ) -> None:
        """What the checkpoint `previous` has stays recorded even if git now ignores it. `excluded` paths never are."""
        self.store, self.repository = store, repository
        self.latest: str | None = None
        self.unrecorded = Unrecorded(frozenset(), frozenset())
        self.ignored: set[str] = set()  # Those of the unrecorded paths that are in the workspace, and that git ignores.
        self.has_nested_repository = False
        self._excluded, self._max_file_bytes = set(excluded), max_file_bytes
        self._scratch = tempfile.TemporaryDirectory(prefix="scanner-", dir=store.path, ignore_cleanup_errors=True)
        self._forced: set[str] = set()
        began = time.time_ns()
        self._head, self._index_signature = repository.head(), self._look_at_index()
        index = Path(self._scratch.name, "baseline")
        self._baseline = baseline = Baseline(store, repository, index, recent_since=began - COARSE_TICK_NS)
        self._index_tree = baseline.tree
        self._changed: dict[str, Version | None] = {}  # From the baseline.
        # Paths to look at each time, with the signature under which each was last read, if that can be trusted.
        self._watched = {path: _settled_signature(status, began) for path, status in baseline.recent.items()}
        self._watched |= dict.fromkeys(baseline.unwatched | baseline.doubtful)
        if previous:  # It may know better than git, as of a file whose filter has since been dropped.
            recorded = store.versions(previous)
            self._watched |= dict.fromkeys(path for path in recorded if recorded[path] != baseline.version(path))

    def close(self) -> None:
        self._scratch.cleanup()

    def records(self, paths: Iterable[str]) -> bool:
        """Whether the latest checkpoint has these, or else shows that they were not there."""
        return not any(self.unrecorded.covers(path) or _holds_any(path, self.unrecorded.paths) for path in paths)

    def take(self, forced: Iterable[str] = ()) -> str:
        """`forced` paths are recorded from now on, ignored or not."""
        self._forced.update(forced)
        began, folder = time.time_ns(), Folder(self.repository.top)
        with ThreadPoolExecutor() as pool:
            listing, comparing = pool.submit(self._baseline.untracked), pool.submit(self._baseline.touched)
            before = self._head, self._index_tree, self.unrecorded
            self._follow_repository()
            untracked, touched = listing.result(), comparing.result()
        if self.latest is None:
            self._watched |= dict.fromkeys(touched)
            trust_entries(self._baseline.index)  # From here on new files are watched, by finer times than git's.
        found = self._find(folder, {*touched, *self._watched}, untracked)
        with Writer(self.store) as writer:
            changes = self._read(folder, found, writer)
            self._update_watched(found, set(touched), began)
            if self.latest is None or changes or before != (self._head, self._index_tree, self.unrecorded):
                self.latest = self._commit(writer, changes)
        return self.latest

    def _follow_repository(self) -> None:
        head = self.repository.head()
        if (signature := self._look_at_index()) != self._index_signature:
            tree = copy_index(self.store, self.repository, Path(self._scratch.name, "index"))
            if tree != self._index_tree:  # git does not ignore what is added by force.
                added = ("diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", self._index_tree, tree)
                self.watch(split_paths(self.store.git.run(*added)))
            self._index_tree, self._index_signature = tree, signature
        elif head.commit != self._head.commit:
            self.store.borrow(self.repository)
        self._head = head

    def _look_at_index(self) -> Signature:
        try:
            return _signature(self.repository.index.stat())  # git replaces the file, so its number changes too.
        except FileNotFoundError:
            return ()

    def watch(self, paths: Iterable[str]) -> None:
        """Record these for as long as they are there, ignored or not."""
        for path in paths:
            self._watched.setdefault(path, None)

    def _find(self, folder: Folder, known: set[str], untracked: list[str]) -> Found:
        """Each path that may have changed, with its status if it is to be recorded. Also sets `unrecorded`."""
        found: Found = {}
        unrecorded: set[str] = set()
        self.ignored = set()
        own_output = _own_output()
        judge_next = {*untracked, *self._forced}

        def visit(path: str) -> None:
            try:
                status = found[path] = folder.status(path)
                if status and (status.st_dev, status.st_ino) in own_output:
                    unrecorded.add(path)
                    del found[path]
                elif status and stat.S_ISDIR(status.st_mode) and (children := folder.children(path)):
                    found[path] = None
                    judge_next.update(children)
            except PermissionError:
                unrecorded.add(path)
                found.pop(path, None)

        for path in known:
            visit(path)
        while judge_next:  # One level of folders at a time, so that ignored ones are never entered.
            paths = [path for path in judge_next if path not in found and self._is_candidate(folder, path)]
            judge_next.clear()
            ignored = self.repository.ignored(paths) if paths else set()
            for path in paths:
                if not self._is_in_scope(path):
                    unrecorded.add(path)
                elif path in ignored and not is_beneath(path, self._forced):
                    self.ignored.add(path)
                else:
                    visit(path)
        unrecorded |= self.ignored
        except_for = frozenset(path for path in self._forced if is_beneath(path, unrecorded))
        self.unrecorded = Unrecorded(frozenset(unrecorded), except_for - unrecorded)
        return found

    def _is_in_scope(self, path: str) -> bool:
        """Outside the workspace only tracked files are recorded: the repository may be a whole home folder."""
        prefix = self.repository.prefix
        return (path.startswith(prefix) or prefix.startswith(f"{path}/")) and path not in self._excluded

    def _is_candidate(self, folder: Folder, path: str) -> bool:
        parent, _, name = path.rpartition("/")
        self.has_nested_repository |= name == ".git"
        return name not in (".git", PARTIAL_NAME) and folder.is_folder(parent)

    def _read(self, folder: Folder, found: Found, writer: Writer) -> dict[str, Change[Version]]:
        changes: dict[str, Change[Version]] = {}
        for path, status in found.items():
            if status and self._watched.get(path) == _signature(status):
                continue
            old = self._changed[path] if path in self._changed else self._baseline.version(path)
            read = status and read_version(
                folder.absolute(path), status, self.store.object_format, self._max_file_bytes
            )
            new = read[0] if read else None
            if new != old:
                changes[path] = Change(old, new)
                self._changed[path] = new
                if read:
                    writer.store_blob(read[1])
        return changes

    def _update_watched(self, found: Found, touched: set[str], began: int) -> None:
        for path, status in found.items():
            if status is None:
                needed = path in self._baseline.unwatched or path in touched
            else:
                left_to_git = self._baseline.has(path) and path not in self._baseline.unwatched and path not in touched
                needed = not left_to_git or status.st_ctime_ns > began - COARSE_TICK_NS
            if needed:
                self._watched[path] = _settled_signature(status, began) if status else None
            else:
                self._watched.pop(path, None)

    def _commit(self, writer: Writer, changes: dict[str, Change[Version]]) -> str:
        edits: list[tuple[str, str | None]] = []
        if self.latest is None:
            edits.append(("files", f"{TREE} {self._baseline.tree}"))
            edits += [(f"files/{path}", None) for path in self._baseline.submodules]
        edits += edits_for(self.store, changes)
        edits.append((INDEX, f"{TREE} {self._index_tree}"))
        edits.append((UNRECORDED, f"100644 {writer.blob(self.unrecorded.encode())}"))
        return writer.commit(self.latest, edits, self._head)


def _signature(status: os.stat_result) -> Signature:
    return status.st_ino, status.st_size, status.st_mode, status.st_mtime_ns, status.st_ctime_ns


def _settled_signature(status: os.stat_result, now: int) -> Signature | None:
    """None if the file could change again without its times changing."""
    tick = FINE_TICK_NS if status.st_ctime_ns % 10**9 else COARSE_TICK_NS
    return _signature(status) if status.st_ctime_ns < now - tick else None


def _holds_any(folder: str, paths: Iterable[str]) -> bool:
    return any(path.startswith(f"{folder}/") for path in paths)


def _own_output() -> set[tuple[int, int]]:
    """Where this process prints to, which may be a file in the workspace such as `nohup.out`."""
    files = set()
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            status = os.fstat(descriptor)
            files.add((status.st_dev, status.st_ino))
    return files
