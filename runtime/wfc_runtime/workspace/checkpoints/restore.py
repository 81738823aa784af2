"""Sets given paths of a working tree, their index entries and `HEAD`. It touches nothing else.

Each path changes in one move, so after a crash it holds either its old version or its new one.
"""

import contextlib
import hashlib
import os
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping

from msgspec import Struct

from wfc_compiler.errors import Refusal
from wfc_runtime.workspace.checkpoints.store import CheckpointStore, Reader, missing_objects
from wfc_runtime.workspace.checkpoints.versions import (
    PARTIAL_NAME,
    Change,
    Folder,
    Version,
    parents_of,
    read_version,
    skipped_version,
)
from wfc_runtime.workspace.repository import Head, Repository

SUBMODULE = "160000"


class Restoration(Struct):
    files: dict[str, Change[Version]] = {}
    index: dict[str, Change[str]] = {}
    head: Change[Head] | None = None

    def carry_out(self, store: CheckpointStore, repository: Repository, reason: str) -> None:
        """`reason` goes in the reflog."""
        head = self.head.new if self.head else None
        if self.index or head:
            repository.require_unlocked()
            staged = [new.split()[1] for _, new in self.index.values() if new and not new.startswith(SUBMODULE)]
            store.lend(repository, [*staged, *([head.commit] if head and head.commit else [])])
        write_files(store, Folder(repository.top), self.files)
        repository.set_index_entries({path: new for path, (_, new) in self.index.items()})
        if self.head and head:
            if self.head.old and head.branch and head.branch == self.head.old.branch:
                repository.move_branch(self.head.old, head, reason)
            else:
                repository.switch(head, reason)


def version_on_disk(
    folder: Folder, path: str, object_format: str, expected: Collection[Version | None]
) -> Version | None:
    """A folder counts only if it is empty. A skipped file is not read if `expected` has it."""
    status = folder.status(path)
    if status is None or (stat.S_ISDIR(status.st_mode) and folder.children(path)):
        return None
    if not stat.S_ISREG(status.st_mode):
        read = read_version(folder.absolute(path), status, object_format, 0)
        return read[0] if read else skipped_version(status, object_format)[0]
    skipped, _ = skipped_version(status, object_format)
    if skipped in expected or not os.access(folder.absolute(path), os.R_OK):
        return skipped
    with open(folder.absolute(path), "rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.new(object_format, b"blob %d\0" % status.st_size))
    return Version("file", digest.hexdigest(), stat.S_IMODE(status.st_mode))


def obstacles(folder: Folder, changes: Mapping[str, Change[Version]]) -> dict[str, list[str]]:
    """For each path that cannot be written, the files in its way which are not among `changes`."""
    found = {}
    for path, (_, new) in changes.items():
        if new is None:
            continue
        in_the_way = [parent for parent in parents_of(path) if not folder.is_folder(parent) and folder.status(parent)]
        if new.kind != "folder" and folder.is_folder(path):
            in_the_way += _files_beneath(folder, path)
        if staying := [other for other in in_the_way if other not in changes]:
            found[path] = staying
    return found


def write_files(store: CheckpointStore, folder: Folder, changes: Mapping[str, Change[Version]]) -> None:
    if missing_objects(store.git, {new.blob for _, new in changes.values() if new and new.kind != "folder"}):
        raise Refusal(f"the checkpoints in {store.path} are damaged, so nothing was changed", code="no_checkpoint")
    try:
        _remove(folder, changes)
        with store.reader() as reader:
            for path, (_, new) in changes.items():
                if new:
                    _write(reader, folder.absolute(path), new, store.umask)
    except OSError as error:
        raise Refusal(f"cannot write {error.filename or folder.top}: {error.strerror}", code="file_error") from None


def remove_partials(folder: Folder, paths: Iterable[str]) -> None:
    """Clear away what a crash left of writing any of these."""
    for parent in {path.rpartition("/")[0] for path in paths}:
        if folder.is_folder(parent):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(os.path.join(folder.top, parent, PARTIAL_NAME))


def _remove(folder: Folder, changes: Mapping[str, Change[Version]]) -> None:
    remove_partials(folder, changes)
    still_needed = {parent for path, (_, new) in changes.items() if new for parent in (path, *parents_of(path))}
    emptied: set[str] = set()
    for path, (_, new) in changes.items():
        if new is None or new.kind == "folder":
            if folder.status(path) and not folder.is_folder(path):
                os.unlink(folder.absolute(path))
            emptied.update((path, *parents_of(path)))
    for path in sorted(emptied - still_needed, reverse=True):
        if folder.is_folder(path) and not _is_working_folder(folder.absolute(path)):
            with contextlib.suppress(OSError):  # Something else is in it.
                os.rmdir(folder.absolute(path))


def _write(reader: Reader, target: str, version: Version, umask: int) -> None:
    if version.kind == "folder":
        os.makedirs(target, 0o777 & ~umask, exist_ok=True)
        return
    os.makedirs(os.path.dirname(target), 0o777 & ~umask, exist_ok=True)
    partial = os.path.join(os.path.dirname(target), PARTIAL_NAME)
    try:
        if version.kind == "link":
            os.symlink(reader.read(version.blob), os.fsencode(partial))
        else:
            with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                file.writelines(reader.chunks(version.blob))
                file.flush()
                os.fchmod(file.fileno(), version.permissions)
        if os.path.isdir(target) and not os.path.islink(target):
            _remove_empty_folders(target)
        os.replace(partial, target)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(partial)


def _remove_empty_folders(top: str) -> None:
    for inner, _, _ in os.walk(top, topdown=False):
        os.rmdir(inner)


def _is_working_folder(path: str) -> bool:
    """The user's shell would be left standing nowhere."""
    with contextlib.suppress(OSError):
        return os.path.samefile(path, os.curdir)
    return False


def _files_beneath(folder: Folder, path: str) -> Iterator[str]:
    for child in folder.children(path):
        if folder.is_folder(child):
            yield from _files_beneath(folder, child)
        elif not child.endswith(f"/{PARTIAL_NAME}"):
            yield child
