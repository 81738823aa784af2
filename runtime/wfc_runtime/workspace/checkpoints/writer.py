"""Adds blobs and commits to a store, through one `git fast-import` that syncs them to the disk as it ends."""

import os
from collections.abc import Iterable, Mapping
from typing import Self

from wfc_runtime.workspace.checkpoints.store import CheckpointStore
from wfc_runtime.workspace.checkpoints.versions import Change, Version, blob_id
from wfc_runtime.workspace.git import Call
from wfc_runtime.workspace.repository import Head

TREE = "040000"
NO_HEAD = Head(None, None)
Edits = Iterable[tuple[str, str | None]]  # A path and its new `MODE ID`, or None to remove it.


class Writer:
    """What it returns can be read once the `with` block has ended."""

    def __init__(self, store: CheckpointStore) -> None:
        self._store = store
        self._call: Call | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._call is None:
            return
        if error is None or isinstance(error, BrokenPipeError):
            self._call.finish()  # Raises what git said, if it died.
        else:
            self._call.abandon()

    def blob(self, content: bytes) -> str:
        self.store_blob(content)
        return blob_id(content, self._store.object_format)

    def store_blob(self, content: bytes) -> None:
        """For a caller that has the id already."""
        self._send(b"blob\ndata %d\n" % len(content))
        self._send(content)

    def commit(self, base: str | None, edits: Edits, head: Head = NO_HEAD) -> str:
        """The tree of the commit `base` with `edits` made to it, in order."""
        lines = []
        if base:
            tree = self._ask(f'ls {base} ""').split()[2]
            lines.append(f'M {TREE} {tree} ""')
        lines += [f"M {entry} {_quoted(path)}" if entry else f"D {_quoted(path)}" for path, entry in edits]
        message = os.fsencode(head.branch or "")
        self._send(b"commit refs/new\nmark :1\ncommitter wfc <wfc> 0 +0000\ndata %d\n%s\n" % (len(message), message))
        parent = [f"merge {head.commit}"] if head.commit else []  # Unlike `from`, it leaves the tree empty.
        # The `reset` keeps git from writing the ref. With no ref there is no lock for a crash to leave behind.
        self._send(os.fsencode("\n".join([*parent, *lines, "", "reset refs/new", "", ""])))
        return self._ask("get-mark :1")

    def _ask(self, question: str) -> str:
        call = self._send(f"{question}\n".encode())
        call.stdin.flush()
        if not (answer := call.stdout.readline()):
            raise BrokenPipeError
        return answer.decode().removesuffix("\n")

    def _send(self, data: bytes) -> Call:
        self._call = self._call or self._store.git.start("fast-import", "--quiet", "--depth=0")
        self._call.stdin.write(data)
        return self._call


def edits_for(store: CheckpointStore, changes: Mapping[str, Change[Version]]) -> list[tuple[str, str | None]]:
    """Removals come first, since a file may take a folder's place."""
    removals = [(store.place_of(path, old), None) for path, (old, _) in changes.items() if old]
    additions = [(store.place_of(path, new), new.index_entry) for path, (_, new) in changes.items() if new]
    return [*removals, *additions]


def _quoted(path: str) -> str:
    return '"' + path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
