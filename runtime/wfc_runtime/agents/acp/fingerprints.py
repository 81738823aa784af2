"""Tells whether files have changed, without reading them."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

Fingerprint = dict[str, tuple[int, int, int]]  # Of each file that exists.

_NOT_ENTERED = ("node_modules", ".git")  # Large, and only that they are there matters.


def fingerprint_of(paths: Iterable[Path]) -> Fingerprint:
    found: Fingerprint = {}
    for path in paths:
        if path.name in _NOT_ENTERED:
            found |= {str(path): (0, 0, 0)} if os.path.exists(path) else {}
            continue
        for file in _files_at(path):
            with contextlib.suppress(OSError):
                status = os.stat(file)
                found[file] = status.st_ino, status.st_size, status.st_ctime_ns
    return found


def _files_at(path: Path) -> Iterator[str]:
    if os.path.isfile(path):
        yield str(path)
    for folder, folders, files in os.walk(path):
        folders[:] = [name for name in folders if name not in _NOT_ENTERED]
        yield from (os.path.join(folder, name) for name in files)
