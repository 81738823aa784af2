"""Reads files that others may have put in place."""

import errno
import os
import stat
from pathlib import Path


def read_plain_file(path: Path, size: int = -1) -> bytes:
    """Up to `size` bytes. Raises `OSError` for a pipe or a device, where opening or reading might never return."""
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | getattr(os, "O_NONBLOCK", 0))) as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise OSError(errno.EINVAL, "it is not a plain file", str(path))
        return file.read(size)
