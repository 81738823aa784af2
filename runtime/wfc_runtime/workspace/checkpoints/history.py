"""What a series of intervals did to a working tree, read from their checkpoints."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Self, TypeVar

from msgspec import Struct

from wfc_runtime.workspace.checkpoints.store import CheckpointStore
from wfc_runtime.workspace.checkpoints.versions import Change, Version
from wfc_runtime.workspace.repository import Head

T = TypeVar("T")


class History(Struct):
    """Each path's changes, oldest first. Where one does not start from the last, someone else came in between."""

    files: dict[str, list[Change[Version]]] = {}
    index: dict[str, list[Change[str]]] = {}
    heads: list[Change[Head]] = []
    uncovered: set[str] = set()  # Seen for the first time where ignored files were, so perhaps not new.

    @classmethod
    def read(cls, store: CheckpointStore, pairs: Sequence[tuple[str, str]]) -> Self:
        history = cls()
        pairs = [(before, after) for before, after in pairs if before != after]
        deltas = store.deltas(pairs)
        heads = store.heads(list({checkpoint for pair in pairs for checkpoint in pair}))
        adding = {before for (before, _), delta in zip(pairs, deltas, strict=True) if _adds(delta.files.values())}
        unrecorded = store.unrecorded(list(adding))
        for (before, after), delta in zip(pairs, deltas, strict=True):
            for path, change in delta.files.items():
                if change.old is None and unrecorded[before].covers(path):
                    history.uncovered.add(path)
                else:
                    history.files.setdefault(path, []).append(change)
            for path, entry in delta.index.items():
                history.index.setdefault(path, []).append(entry)
            if heads[before] != heads[after]:
                history.heads.append(Change(heads[before], heads[after]))
        return history

    def rewrote(self, path: str) -> bool:
        """Whether the file got other bytes. `chmod` does not count, nor does putting it away and back."""
        changes = self.files.get(path, [])
        first = changes[0].old.blob if changes and changes[0].old else None
        return any(change.new and change.new.blob != first for change in changes)

    def move_files(self, place: Callable[[str], str | None]) -> None:
        """Give each path the name that `place` returns, or leave it out if that is None."""
        files: dict[str, list[Change[Version]]] = {}
        for path, changes in self.files.items():
            if (moved := place(path)) is not None:
                files.setdefault(moved, []).extend(changes)
        self.files = files
        self.uncovered = {path for path in self.uncovered if place(path) == path}


def net(changes: Iterable[Change[T]]) -> list[Change[T]]:
    """Joins the changes that follow on from each other, and drops those that then come to nothing."""
    joined: list[Change[T]] = []
    for change in changes:
        if joined and joined[-1].new == change.old:
            change = Change(joined.pop().old, change.new)
        if change.old != change.new:
            joined.append(change)
    return joined


def states_in(*histories: Mapping[str, list[Change[T]]], path: str) -> set[T | None]:
    return {state for history in histories for change in history.get(path, ()) for state in change}


def _adds(changes: Iterable[Change[Version]]) -> bool:
    return any(change.old is None for change in changes)
