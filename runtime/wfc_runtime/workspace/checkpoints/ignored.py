"""Puts small ignored files such as `.env` by at launch, since no checkpoint has them. They never leave the machine."""

import stat

from wfc_runtime.workspace.checkpoints.scanner import Scanner
from wfc_runtime.workspace.checkpoints.store import CheckpointStore
from wfc_runtime.workspace.checkpoints.versions import Change, Folder, Version, read_version
from wfc_runtime.workspace.checkpoints.writer import Writer, edits_for

MAX_FILE_BYTES = 256 * 2**10
MAX_FILES = 200
_NOTE = "put-by"


def put_by(scanner: Scanner) -> None:
    """Call it after the run's first checkpoint. If there are too many, those nearest the top are kept."""
    store, folder = scanner.store, Folder(scanner.repository.top)
    changes: dict[str, Change[Version]] = {}
    with Writer(store) as writer:
        for path in sorted(scanner.ignored, key=lambda path: (path.count("/"), path)):
            status = folder.status(path)
            if status is None or stat.S_ISDIR(status.st_mode):
                continue
            read = read_version(folder.absolute(path), status, store.object_format, MAX_FILE_BYTES)
            if read and read[0].kind != "skipped":
                writer.store_blob(read[1])
                changes[path] = Change(None, read[0])
            if len(changes) == MAX_FILES:
                break
        commit = writer.commit(None, edits_for(store, changes)) if changes else ""
    store.write_note(_NOTE, commit)


def has_put_by(store: CheckpointStore) -> bool:
    return store.read_note(_NOTE) is not None


def gone(store: CheckpointStore, folder: Folder) -> dict[str, Change[Version]]:
    """What would bring back those that are no longer there."""
    commit = store.read_note(_NOTE)
    versions = store.versions(commit) if commit else {}
    return {path: Change(None, version) for path, version in versions.items() if folder.status(path) is None}
