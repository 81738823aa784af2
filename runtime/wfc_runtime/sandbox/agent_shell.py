"""The shell that a coding agent is given: a script that asks wfc how to run each line, and waits for the answer.

The two talk through named pipes, since a command should not have to wait for Python to start.
"""

import asyncio
import contextlib
import logging
import os
import shlex
import shutil
from collections import Counter
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from pathlib import Path

from msgspec import Struct

from wfc_compiler.text import one_line
from wfc_runtime.sandbox.jail import Unavailable
from wfc_runtime.sandbox.sandbox import Sandbox

_SCRIPT = r"""#!/bin/sh
PATH=${{PATH#{folder}:}} SHELL={shell} call={calls}/$$
{{ pwd -P && printf '\0%s' "$@"; }} >"$call.arguments" && {mkfifo} "$call.replies" || exit 126
echo "start $$" >{requests}
exec 8<"$call.replies"
read -r how <&8 || exit 126
case $how in
  own) exec {shell} "$@" 8<&- ;;
  outside) {shell} "$@" 8<&- ;;
  inside) (. "$call.sh") 8<&- </dev/null ;;
  *) printf '%s\n' "$how" >&2; exit 126 ;;
esac
status=$?
echo "end $$ $status" 1<>{requests}
while IFS= read -r note <&8; do printf '%s\n' "$note" >&2; done
exit $status
"""
SHELLS = ("bash", "zsh", "sh")

logger = logging.getLogger(__name__)


def find_shell(env: Mapping[str, str], preferred: str | None = None) -> str:
    """The user's shell, if it is one that models write for."""
    wanted = (name for name in (preferred, env.get("SHELL"), "bash") if name and os.path.basename(name) in SHELLS)
    return next(filter(None, (shutil.which(name, path=env.get("PATH")) for name in wanted)), "/bin/sh")


def last_argument(arguments: list[str]) -> str | None:
    return arguments[-1] if arguments else None


class ShellUse(Struct, frozen=True, kw_only=True):
    """How one make of agent calls its shell."""

    line_in: Callable[[list[str]], str | None] = last_argument  # The model's line, from the shell's arguments.
    is_own: Callable[[list[str]], bool] = lambda arguments: False  # The agent runs it for itself, and not for a model.


_PLAIN_USE = ShellUse()


class _Call(Struct):
    replies: int
    sandbox: Sandbox | None = None
    line: str | None = None  # If it is confined.
    cwd: str = ""


class AgentShell:
    def __init__(self, folder: Path, shell: str, use: ShellUse = _PLAIN_USE) -> None:
        """`shell` is the real one. The script has the same name, since agents go by that."""
        self.path = folder / "bin" / os.path.basename(shell)
        self.was_called = False
        self._folder, self._shell, self._use = folder, shell, use
        self._confined: dict[str, bool] = {}
        self._waiting: Counter[str] = Counter()  # Lines for the sandbox that have not started yet.
        self._sandbox: Sandbox | None = None
        self._calls: dict[str, _Call] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def expect(self, line: str, sandbox: Sandbox | None) -> None:
        """The agent is about to be allowed this line: in the sandbox, or with None as the user."""
        line = line.strip()
        self._waiting[line] += sandbox is not None
        # One line can be allowed in one folder and not in another, and which of two calls comes first cannot be told.
        self._confined[line] = self._waiting[line] > 0
        self._sandbox = sandbox or self._sandbox

    def environment(self, variable: str, env: Mapping[str, str]) -> dict[str, str]:
        """What makes an agent use it, if the agent goes by that variable."""
        if variable == "PATH":
            return {"PATH": os.pathsep.join((str(self.path.parent), *os.get_exec_path(env)))}
        return {variable: str(self.path)}

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        requests, loop = self._folder / "requests", asyncio.get_running_loop()
        self.path.parent.mkdir(parents=True)
        os.mkfifo(requests)
        mkfifo = shutil.which("mkfifo", path=os.defpath) or shutil.which("mkfifo")
        values = {"folder": self.path.parent, "calls": self._folder, "requests": requests, "mkfifo": mkfifo}
        quoted = {name: shlex.quote(str(value)) for name, value in values.items()}
        self.path.write_bytes(os.fsencode(_SCRIPT.format(shell=shlex.quote(self._shell), **quoted)))
        self.path.chmod(0o700)
        pipe = os.open(requests, os.O_RDWR | os.O_NONBLOCK)
        loop.add_reader(pipe, self._take_requests, pipe)
        try:
            yield
        finally:
            loop.remove_reader(pipe)
            os.close(pipe)
            for task in self._tasks:
                task.cancel()
            for name in list(self._calls):
                self._hang_up(name)

    def _take_requests(self, pipe: int) -> None:
        self.was_called = True
        for request in os.read(pipe, 64 * 1024).decode().splitlines():
            match request.split():
                case ["start", name]:
                    self._calls[name] = _Call(os.open(self._folder / f"{name}.replies", os.O_RDWR | os.O_NONBLOCK))
                    self._answer(name, self._start(name))
                case ["end", name, status] if name in self._calls:
                    self._answer(name, self._end(name, int(status)))

    def _answer(self, name: str, answer: Coroutine[None, None, None]) -> None:
        def check(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                logger.error("the sandbox failed", exc_info=error)
                self._reply(name, f"wfc: the sandbox failed: {error}")
                self._hang_up(name)

        self._tasks.add(task := asyncio.create_task(answer))
        task.add_done_callback(check)

    async def _start(self, name: str) -> None:
        call, sandbox = self._calls[name], self._sandbox
        cwd, *arguments = os.fsdecode((self._folder / f"{name}.arguments").read_bytes()).split("\0")
        line = self._use.line_in(arguments)
        confined = None if line is None else self._confined.get(line.strip())
        if sandbox is None or (confined is None and self._use.is_own(arguments)):
            return self._reply(name, "own")
        call.sandbox, call.cwd = sandbox, cwd.removesuffix("\n")
        if confined is False:
            await sandbox.settle()
            return self._reply(name, "outside")
        # A line that cannot be recognised may be one that was allowed only for the sandbox.
        call.line = line or shlex.join(arguments)
        self._waiting -= Counter([call.line.strip()])
        argv = [self._shell, *(arguments if confined is None else ("-c", call.line))]
        try:
            (self._folder / f"{name}.sh").symlink_to(await sandbox.prepare(argv, call.cwd, call.line))
        except Unavailable as error:
            return self._reply(name, f"wfc: this was not run, since there is no sandbox: {error}")
        return self._reply(name, "inside")

    async def _end(self, name: str, status: int) -> None:
        call = self._calls[name]
        assert call.sandbox
        if call.line is None:
            await call.sandbox.adopt()
        else:
            for note in await call.sandbox.finish(call.line, call.cwd, status):
                self._reply(name, note)
        self._hang_up(name)

    def _reply(self, name: str, text: str) -> None:
        if call := self._calls.get(name):
            os.write(call.replies, f"{one_line(text, 600)}\n".encode(errors="replace"))

    def _hang_up(self, name: str) -> None:
        if call := self._calls.pop(name, None):
            os.close(call.replies)
        for file in self._folder.glob(f"{name}.*"):
            file.unlink()
