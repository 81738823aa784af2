"""Starts programs for agents and watches, and kills everything that they leave behind.

Every process is marked through its environment with its run and the work that started it. The mark is inherited, so
it finds children that left their process group, and those that outlived a crashed wfc.
"""

import asyncio
import contextlib
import os
import subprocess
import tempfile
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import IO

import psutil
from msgspec import Struct

from wfc_runtime.messages import MAX_OUTPUT_BYTES as MAX_OUTPUT_BYTES

PRIVATE_VARIABLES = frozenset({"WFC_DB", "WFC_TRUST", "PGPASSWORD", "WFC_MODEL", "WFC_EFFORT"})
_DISTINCTIVE_LENGTH = 12  # A shorter password, such as `postgres`, may be part of PATH by chance.
_PIPE_CAPACITY = 1024 * 1024
_DISCARD = "exec 3<&0; cat <&3 >/dev/null 2>&1 &"  # Outlives wfc, and ends when the last writer does.

_withheld: set[str] = set()


class OutputTooLarge(Exception):
    def __str__(self) -> str:
        return f"the program wrote more than {MAX_OUTPUT_BYTES // 2**20} MB; have it write to a file instead"


class Mark(Struct, frozen=True):
    run_id: str
    serial: int


class Exited(Struct, frozen=True):
    code: int  # Negative if a signal ended the program.
    stdout: bytes
    stderr: bytes


def withhold(*passwords: str) -> None:
    """From now on, no program inherits a variable that holds one of these, such as a `DATABASE_URL`."""
    for password in filter(None, passwords):
        _withheld.update(
            [password] if len(password) >= _DISTINCTIVE_LENGTH else [f":{password}@", f"password={password}"]
        )


def inheritable() -> dict[str, str]:
    public = ((name, value) for name, value in os.environ.items() if name not in PRIVATE_VARIABLES)
    return {name: value for name, value in public if not any(secret in value for secret in _withheld)}


def environment(mark: Mark, extra: Mapping[str, str]) -> dict[str, str]:
    return {**inheritable(), **extra, _mark_variable(mark.run_id): str(mark.serial)}


def argv_of(command: str | Sequence[str]) -> list[str]:
    """A string is a line for the user's shell."""
    return [os.environ.get("SHELL") or "/bin/sh", "-c", command] if isinstance(command, str) else list(command)


async def run_program(
    argv: Sequence[str],
    *,
    cwd: str,
    mark: Mark,
    stdin: bytes = b"",
    env: Mapping[str, str] = {},
    timeout: float | None = None,
    on_stderr: Callable[[bytes], None] | None = None,
) -> Exited:
    """Run a program until it exits, which may be long before its children close the pipes.

    Raises `OSError` if it cannot start. On `TimeoutError`, `OutputTooLarge` or cancellation its whole tree is killed.
    """
    loop = asyncio.get_running_loop()
    # A file, filled before the spawn, so that a crash never hands the program half of its input.
    with tempfile.TemporaryFile() as source:
        source.write(stdin)
        source.seek(0)
        process = subprocess.Popen(
            argv,
            cwd=cwd,
            env=environment(mark, env),
            stdin=source,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    assert process.stdout and process.stderr
    ended: asyncio.Future[None] = loop.create_future()
    streams = _Stream(process.stdout, ended, None), _Stream(process.stderr, ended, on_stderr)
    _watch_exit(process, ended)
    try:
        async with asyncio.timeout(timeout):
            await ended
        stdout, stderr = (stream.finish() for stream in streams)
    except BaseException:
        await kill_marked(mark.run_id, {mark.serial}, also=[process.pid] if process.returncode is None else [])
        raise
    finally:
        for stream in streams:
            stream.close()
    return Exited(process.returncode, stdout, stderr)


async def kill_marked(run_id: str, serials: Collection[int] | None = None, also: Sequence[int] = ()) -> None:
    """Kill the processes of these pieces of work, or of the whole run, and return once they are gone."""
    marks = None if serials is None else {str(serial) for serial in serials}
    # A process can fork between the search and the kill, so search until nothing is found.
    while victims := _find_marked(_mark_variable(run_id), marks, also):
        for victim in victims:
            with contextlib.suppress(psutil.Error):
                victim.kill()
        also = ()
        await asyncio.sleep(0.002)


def _mark_variable(run_id: str) -> str:
    # One variable per run, so that a wfc started by a step adds its mark and keeps its parent's.
    return f"WFC_WORK_{run_id}"


def _find_marked(variable: str, marks: set[str] | None, also: Sequence[int]) -> list[psutil.Process]:
    """Marked processes, and those in their sessions or beneath them that dropped their environment."""
    own_session = os.getsid(0)
    sessions: dict[psutil.Process, int] = {}
    found: set[psutil.Process] = set()
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            mark = process.environ().get(variable)
            if (session := os.getsid(pid)) != own_session and process.status() != psutil.STATUS_ZOMBIE:
                sessions[process] = session
                if pid in also or (mark is not None and (marks is None or mark in marks)):
                    found.add(process)
    for process in list(found):
        with contextlib.suppress(psutil.Error):
            found.update(child for child in process.children(recursive=True) if child in sessions)
    marked_sessions = {sessions[process] for process in found}
    return [process for process, session in sessions.items() if session in marked_sessions]


def _watch_exit(process: "subprocess.Popen[bytes]", ended: "asyncio.Future[None]") -> None:
    def report() -> None:
        if not ended.done():
            ended.set_result(None)

    def wait() -> None:
        process.wait()
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            ended.get_loop().call_soon_threadsafe(report)

    threading.Thread(target=wait, daemon=True).start()


class _Stream:
    """Collects one of a program's pipes as it fills."""

    def __init__(self, pipe: IO[bytes], ended: "asyncio.Future[None]", on_data: Callable[[bytes], None] | None) -> None:
        self._pipe, self._ended, self._on_data = pipe, ended, on_data
        self._data = bytearray()
        self._open = True
        os.set_blocking(pipe.fileno(), False)
        ended.get_loop().add_reader(pipe, self._on_readable)

    def finish(self) -> bytes:
        """Everything written until now."""
        # Bounded by what a pipe can hold, since a child may still be writing.
        limit = len(self._data) + _PIPE_CAPACITY
        while self._read() and len(self._data) < limit:
            pass
        return bytes(self._data)

    def close(self) -> None:
        self._ended.get_loop().remove_reader(self._pipe)
        if self._open:
            # A child, such as a dev server, still holds the pipe and would die on writing to a closed one.
            os.set_blocking(self._pipe.fileno(), True)
            subprocess.run(["/bin/sh", "-c", _DISCARD], stdin=self._pipe, start_new_session=True, env={}, check=False)
        self._pipe.close()

    def _on_readable(self) -> None:
        try:
            self._read()
        except OutputTooLarge as error:
            if not self._ended.done():
                self._ended.set_exception(error)

    def _read(self) -> int:
        try:
            chunk = os.read(self._pipe.fileno(), 64 * 1024)
        except BlockingIOError:
            return 0
        self._data += chunk
        if not chunk:
            self._open = False
            self._ended.get_loop().remove_reader(self._pipe)
        elif len(self._data) > MAX_OUTPUT_BYTES:
            self._ended.get_loop().remove_reader(self._pipe)
            raise OutputTooLarge
        elif self._on_data:
            self._on_data(chunk)
        return len(chunk)
