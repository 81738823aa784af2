"""Reads a program's output as it comes, within bounds."""

import asyncio
import os
import subprocess
from collections.abc import Callable
from typing import IO

KEPT_BYTES = 1024 * 1024  # Of each end of a long standard error.

_PIPE_CAPACITY = 1024 * 1024
_DISCARD = "exec 3<&0; cat <&3 >/dev/null 2>&1 &"  # Outlives wfc, and ends when the last writer does.


class StartAndEnd:
    """Passes on the start of a stream as it comes, and its end at `close`. What lies between is only counted."""

    def __init__(self, on_data: Callable[[bytes], None]) -> None:
        self._on_data = on_data
        self._room = KEPT_BYTES
        self._end = bytearray()
        self._dropped = 0

    def write(self, chunk: bytes) -> None:
        if start := chunk[: self._room]:
            self._room -= len(start)
            self._on_data(start)
        self._end += chunk[len(start) :]
        if (excess := len(self._end) - KEPT_BYTES) > 0:
            self._dropped += excess
            del self._end[:excess]

    def close(self) -> None:
        if self._dropped:
            self._on_data(f"\n[{self._dropped:,} bytes left out]\n".encode())
        if self._end:
            self._on_data(bytes(self._end))
        self._end, self._dropped = bytearray(), 0


class Pipe:
    """Gives each chunk of one of a program's pipes to `on_data`."""

    def __init__(self, pipe: IO[bytes], on_data: Callable[[bytes], None]) -> None:
        self._pipe, self._on_data = pipe, on_data
        self._loop = asyncio.get_running_loop()
        self._has_writer = True
        os.set_blocking(pipe.fileno(), False)
        self._loop.add_reader(pipe, self._read)

    def close(self) -> None:
        """Read everything that has been written until now, and let go."""
        # Bounded by what a pipe can hold, since a child may still be writing.
        unread = _PIPE_CAPACITY
        while unread > 0 and (size := self._read()):
            unread -= size
        self._loop.remove_reader(self._pipe)
        if self._has_writer:
            # A child, such as a dev server, still holds the pipe and would die on writing to a closed one.
            os.set_blocking(self._pipe.fileno(), True)
            subprocess.run(["/bin/sh", "-c", _DISCARD], stdin=self._pipe, start_new_session=True, env={}, check=False)
        self._pipe.close()

    def _read(self) -> int:
        try:
            chunk = os.read(self._pipe.fileno(), 64 * 1024)
        except BlockingIOError:
            return 0
        if chunk:
            self._on_data(chunk)
        else:
            self._has_writer = False
            self._loop.remove_reader(self._pipe)
        return len(chunk)
