"""Tells whether files have changed, without reading them."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

Stamp = dict[str, tuple[int, int, int]]  # Of each file that exists.

_NOT_ENTERED = ("node_modules", ".git")  # Large, and only that they are there matters.


def stamp_of(paths: Iterable[Path]) -> Stamp:
    stamp: Stamp = {}
    for path in paths:
        if path.name in _NOT_ENTERED:
            stamp |= {str(path): (0, 0, 0)} if os.path.exists(path) else {}
            continue
        for file in _files_at(path):
            with contextlib.suppress(OSError):
                status = os.stat(file)
                stamp[file] = status.st_ino, status.st_size, status.st_ctime_ns
    return stamp


def _files_at(path: Path) -> Iterator[str]:
    if os.path.isfile(path):
        yield str(path)
    for folder, folders, files in os.walk(path):
        folders[:] = [name for name in folders if name not in _NOT_ENTERED]
        yield from (os.path.join(folder, name) for name in files)
