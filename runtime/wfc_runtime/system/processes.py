"""Starts programs for agents and watches, so that they and all that they leave behind can be stopped."""

import asyncio
import contextlib
import secrets
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from wfc_runtime.messages import MAX_OUTPUT_BYTES as MAX_OUTPUT_BYTES
from wfc_runtime.system import children
from wfc_runtime.system.children import Child
from wfc_runtime.system.environment import inheritable
from wfc_runtime.system.pipes import Pipe, StartAndEnd


class OutputTooLarge(Exception):
    def __str__(self) -> str:
        return f"the program wrote more than {MAX_OUTPUT_BYTES // 2**20} MB; have it write to a file instead"


class Exited(Struct, frozen=True):
    code: int  # Negative if a signal ended the program.
    stdout: bytes
    stderr: bytes  # Of a long one, the start and the end.


class Spawner:
    """The processes of one piece of work. `Spawner()` is for those of no run, such as a check before a launch."""

    def __init__(self, run_id: str | None = None, work: int | str = 0, env: Mapping[str, str] | None = None) -> None:
        self._run_id, self._work, self._env = run_id, str(work), env
        self._variable = children.mark_variable(run_id or secrets.token_hex(6))
        self._children: list[Child] = []

    @cached_property
    def env(self) -> Mapping[str, str]:
        """The run's variables, which are not this process's if another launched it."""
        return inheritable() if self._env is None else self._env

    def environment(self, extra: Mapping[str, str] = {}) -> dict[str, str]:
        """The variables to start a process with."""
        return {**self.env, **extra, self._variable: self._work}

    def argv_of(self, command: str | Sequence[str]) -> list[str]:
        """A string is a line for the user's shell."""
        return [self.env.get("SHELL") or "/bin/sh", "-c", command] if isinstance(command, str) else list(command)

    def which(self, program: str) -> str | None:
        return shutil.which(program, path=self.env.get("PATH"))

    def track(self, pid: int) -> None:
        """Call this at once for a process that `run` did not start. It must lead a session of its own."""
        self._add([Child(self._work, self._work, pid, children.start_time(pid))])

    def spare(self) -> "Spawner":
        """For processes that start ahead of the work that will `adopt` them."""
        return Spawner(self._run_id, f"spare-{secrets.token_hex(4)}", self.env)

    def adopt(self, spare: "Spawner") -> None:
        self._add([replace(child, work=self._work, ended=None) for child in spare._children])
        spare._children = []

    def close(self) -> None:
        """The work has ended. What it left running stays, and can be stopped later."""
        if self._children:
            now, started, self._children = children.uptime(), self._children, []
            self._add([replace(child, ended=now) for child in started])

    async def stop(self) -> None:
        """Return once every process of the work is gone."""
        self.close()
        await children.stop({self._variable: {self._work, *(child.mark for child in self._children)}}, self._children)

    async def run(
        self,
        argv: Sequence[str],
        *,
        cwd: str,
        stdin: bytes = b"",
        env: Mapping[str, str] = {},
        timeout: float | None = None,
        on_stderr: Callable[[bytes], None] | None = None,
    ) -> Exited:
        """Run a program until it exits, which may be long before its children close the pipes.

        Raises `OSError` if it cannot start. `TimeoutError`, `OutputTooLarge` and cancellation come after a `stop`.
        """
        process = _start(argv, cwd, self.environment(env), stdin)
        self.track(process.pid)
        output = _Output(process, on_stderr)
        try:
            async with asyncio.timeout(timeout):
                await output.ended.wait()
            output.close()
            if len(output.stdout) > MAX_OUTPUT_BYTES:
                raise OutputTooLarge
        except BaseException:
            try:
                await self.stop()
            finally:
                output.close()
            raise
        return Exited(process.returncode, bytes(output.stdout), bytes(output.stderr))

    def _add(self, started: list[Child]) -> None:
        self._children += started
        if self._run_id:
            children.record(self._run_id, started)


def _start(argv: Sequence[str], cwd: str, env: Mapping[str, str], stdin: bytes) -> "subprocess.Popen[bytes]":
    # A file, filled before the spawn, so that a crash never hands the program half of its input.
    with tempfile.TemporaryFile() as source:
        source.write(stdin)
        source.seek(0)
        return subprocess.Popen(
            argv, cwd=cwd, env=env, stdin=source, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True
        )


class _Output:
    """Collects what a program writes. `ended` is set when it exits or has written too much."""

    def __init__(self, process: "subprocess.Popen[bytes]", on_stderr: Callable[[bytes], None] | None) -> None:
        assert process.stdout and process.stderr
        self.stdout, self.stderr = bytearray(), bytearray()
        self.ended = asyncio.Event()
        self._on_stderr = on_stderr
        self._bounded = StartAndEnd(self._take_stderr)
        self._pipes = [Pipe(process.stdout, self._take_stdout), Pipe(process.stderr, self._bounded.write)]
        threading.Thread(target=self._wait, args=(process, asyncio.get_running_loop()), daemon=True).start()

    def close(self) -> None:
        while self._pipes:
            self._pipes.pop().close()
        self._bounded.close()

    def _take_stdout(self, chunk: bytes) -> None:
        if len(self.stdout) <= MAX_OUTPUT_BYTES:
            self.stdout += chunk
        else:
            self.ended.set()

    def _take_stderr(self, chunk: bytes) -> None:
        self.stderr += chunk
        if self._on_stderr:
            self._on_stderr(chunk)

    def _wait(self, process: "subprocess.Popen[bytes]", loop: asyncio.AbstractEventLoop) -> None:
        process.wait()
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(self.ended.set)
