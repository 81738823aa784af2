"""Turns changes into what `git diff` would show of them."""

import re
from collections.abc import Iterator, Mapping
from typing import Literal

from msgspec import Struct

from wfc_runtime.workspace.checkpoints.history import net
from wfc_runtime.workspace.checkpoints.store import CheckpointStore
from wfc_runtime.workspace.checkpoints.versions import Change, Version, unless_folder
from wfc_runtime.workspace.checkpoints.writer import Writer
from wfc_runtime.workspace.git import split_paths

ChangeKind = Literal["added", "modified", "deleted", "renamed"]
Detail = Literal["names", "lines", "patch", "binary patch"]

_KINDS: dict[str, ChangeKind] = {"A": "added", "M": "modified", "T": "modified", "D": "deleted", "R": "renamed"}
_NEXT_FILE = re.compile(rb"^(?=diff --git )", re.MULTILINE)


class FilePatch(Struct):
    path: str
    change: ChangeKind
    old_path: str | None = None
    added: int = 0
    removed: int = 0
    binary: bool = False
    kept: bool = True  # False for a file that was too large or unreadable.
    patch: bytes = b""


def patches_of(store: CheckpointStore, files: Mapping[str, list[Change[Version]]], detail: Detail) -> list[FilePatch]:
    """By path. A file that someone else edited between two of its changes has a patch for each."""
    layers: list[dict[str, Change[Version]]] = []
    patches: dict[str, FilePatch] = {}
    for path, changes in files.items():
        for number, change in enumerate(net(Change(*map(unless_folder, change)) for change in changes)):
            if any(version and version.kind == "skipped" for version in change):
                patches[path] = FilePatch(path, kind_of(change), kept=False)
                continue
            if number >= len(layers):
                layers += [{} for _ in range(len(layers), number + 1)]
            layers[number][path] = change
    for layer in layers:
        for patch in _compare(store, layer, detail):
            patches[patch.path] = _joined(patches[patch.path], patch) if patch.path in patches else patch
    return sorted(patches.values(), key=lambda patch: patch.path)


def kind_of(change: Change[Version]) -> ChangeKind:
    return "added" if change.old is None else "deleted" if change.new is None else "modified"


def _compare(store: CheckpointStore, changes: dict[str, Change[Version]], detail: Detail) -> Iterator[FilePatch]:
    kinds = {kind_of(change) for change in changes.values()}
    if detail == "names" and not kinds >= {"added", "deleted"}:  # There can be no rename, so git is not needed.
        yield from (FilePatch(path, kind_of(change)) for path, change in changes.items())
        return
    with Writer(store) as writer:
        before = writer.commit(None, [(path, old.index_entry) for path, (old, _) in changes.items() if old])
        after = writer.commit(None, [(path, new.index_entry) for path, (_, new) in changes.items() if new])
    command = ("diff-tree", "-r", "--find-renames", before, after)
    names = iter(split_paths(store.git.run(*command, "-z", "--name-status")))
    counts = iter(() if detail == "names" else split_paths(store.git.run(*command, "-z", "--numstat")))
    shown = {"patch": "--patch", "binary patch": "--binary"}.get(detail)
    texts = iter(_NEXT_FILE.split(store.git.run(*command, shown))[1:] if shown else ())
    unseen = set(changes)
    for letter in names:
        old_path = next(names) if letter.startswith("R") else None
        patch = FilePatch(next(names), _KINDS[letter[0]], old_path)
        if count := next(counts, None):
            added, removed, _ = count.split("\t", 2)
            patch.binary = added == "-"
            patch.added, patch.removed = (0, 0) if patch.binary else (int(added), int(removed))
            if old_path:
                next(counts), next(counts)
        # A file that became a link is shown as removed and then added.
        patch.patch = next(texts, b"") + (next(texts, b"") if letter == "T" else b"")
        unseen -= {patch.path, old_path}
        yield patch
    yield from (FilePatch(path, "modified") for path in unseen)  # Permissions that git does not tell apart.


def _joined(first: FilePatch, second: FilePatch) -> FilePatch:
    first.added += second.added
    first.removed += second.removed
    first.binary |= second.binary
    first.patch += second.patch
    if second.change == "deleted" or first.change == "deleted":
        first.change = "deleted" if second.change == "deleted" else "modified"
    return first
