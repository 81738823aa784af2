"""The sandbox of one turn or program."""

import asyncio
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from wfc_runtime.config import SandboxTable
from wfc_runtime.messages import Access
from wfc_runtime.permissions import shell
from wfc_runtime.permissions.policy import Policy
from wfc_runtime.ports import WorkContext
from wfc_runtime.sandbox.blocks import Block
from wfc_runtime.sandbox.enclosure import Enclosure, State
from wfc_runtime.sandbox.hosts import access_lacking, local_ports
from wfc_runtime.sandbox.jail import Jail, Unavailable
from wfc_runtime.sandbox.proxy import Closed, Proxy
from wfc_runtime.system.folder_lock import lock_folder
from wfc_runtime.system.processes import Exited, Spawner
from wfc_runtime.system.run_folder import run_folder
from wfc_runtime.workspace.git import GitError

Result = TypeVar("Result")
SANDBOXES, SET_ASIDE = "sandboxes", "set-aside"  # In the run's folder.
_MAX_REPORTED, _MAX_NOTES = 100, 20  # For a turn, and for a command.
_FIRST_FAILURE = "this ran in the sandbox; if that is why it failed, do without, or else call `request_access`"


class Sandbox:
    """Nothing starts before its first command. Whatever its commands left running ends when it is closed."""

    in_use: ClassVar[set["Sandbox"]] = set()

    def __init__(self, policy: Callable[[], Policy], settings: SandboxTable, context: WorkContext) -> None:
        """`policy` gives the current one, since a person's answers change it."""
        self.context = context
        self._policy, self._settings = policy, settings
        self._thread = ThreadPoolExecutor(1, "wfc-sandbox")  # One job at a time, even after a cancelled one.
        self._enclosure: Enclosure | None = None
        self._proxy = Proxy(self._admit, context.spawner.env)
        self._served: Jail | None = None
        self._ports: set[int] = set()  # Those of the machine's that are open in that jail.
        self._lock: int | None = None
        self._reported: set[Block] = set()
        self._untold: list[Block] = []
        self._has_failed = self._is_closed = self._is_distrusted = False

    def confines(self, access: Access) -> bool:
        """Whether a line that no rule covers may run here unasked."""
        return not self._is_distrusted and can_confine(access)

    def distrust(self, why: str) -> None:
        """From now on, ask before each command."""
        self._is_distrusted = True
        self._report([Block(None, f"{why}, so later commands need permission")])

    async def prepare(self, argv: Sequence[str], cwd: str, line: str, env: Mapping[str, str] = {}) -> Path:
        """A script for `/bin/sh` that runs `argv` inside. `finish` should follow it. Raises `Unavailable`."""
        if self._is_closed:
            raise Unavailable("its turn has ended")
        enclosure = self._enclosure or self._open()
        try:
            self._report(await self._do(enclosure.follow, self._policy()))
            script, blocks = await self._do(enclosure.prepare, argv, cwd, env, line)
            self._report(blocks)
            assert enclosure.jail
            await self._connect(enclosure.jail)
        except (Unavailable, GitError, OSError) as error:
            self.distrust(f"the sandbox could not be set up ({error})")
            raise Unavailable(str(error)) from None
        return script

    async def finish(self, line: str, cwd: str, status: int) -> list[str]:
        """What the command's caller should be told."""
        if self._enclosure:
            self._report(await self._do(self._enclosure.finish, line, cwd, status != 0))
        notes = [block.reason for block in dict.fromkeys(self._untold)]
        self._untold.clear()
        if status and not notes and not self._has_failed:
            notes, self._has_failed = [_FIRST_FAILURE], True
        return [f"wfc: {note}" for note in notes[:_MAX_NOTES]]

    async def run(
        self, argv: Sequence[str], line: str, *, spawner: Spawner, env: Mapping[str, str] = {}, **options: Any
    ) -> tuple[Exited, list[str]]:
        """Run a program in the workspace as `Spawner.run` does, and return what `finish` says of it too."""
        cwd = self.context.site.workspace
        script = await self.prepare(argv, cwd, line, env)
        exited = await spawner.run(["/bin/sh", str(script)], cwd=cwd, **options)
        return exited, await self.finish(line, cwd, exited.code)

    async def settle(self) -> None:
        """Call this before anything runs unconfined."""
        if self._enclosure:
            self._report(await self._do(self._enclosure.settle))

    async def adopt(self) -> None:
        """Call this after an allowed command, whose protected files may stay."""
        if self._enclosure:
            await self._do(self._enclosure.adopt)

    async def expect(self, access: Access) -> None:
        """Call this for each edit that is allowed to a file tool."""
        if self._enclosure:
            await self._do(self._enclosure.expect, self._policy().canonical(access).subject)

    async def aclose(self) -> None:
        self._is_closed = True
        self._proxy.close()
        enclosure, self._enclosure = self._enclosure, None
        if enclosure:
            closing = asyncio.wrap_future(self._thread.submit(self._close, enclosure))
            try:
                await asyncio.shield(closing)
            finally:
                self.in_use.discard(self)
                self._thread.shutdown(wait=False)
                self._report(await closing)

    def _open(self) -> Enclosure:
        spawner, run = self.context.spawner, run_folder(self.context.site.run_id).resolve()
        (run / SANDBOXES).mkdir(exist_ok=True)
        # The lock tells it from one that a crash left, so it is locked before it is put where recovery looks.
        draft = Path(tempfile.mkdtemp(prefix="", dir=run))
        self._lock = lock_folder(draft)
        folder = draft.rename(run / SANDBOXES / draft.name)
        state = State(self._policy(), self._settings)
        self._enclosure = Enclosure(state, folder, spawner.environment(), run / SET_ASIDE)
        self.in_use.add(self)
        return self._enclosure

    async def _connect(self, jail: Jail) -> None:
        if jail is not self._served:
            self._served, self._ports = jail, set()
            await self._proxy.serve(jail.proxy)
        for port in local_ports(self._policy()) - self._ports:
            self._ports.add(port)
            if listener := await self._do(jail.open_port, port):
                await self._proxy.forward(listener)

    def _close(self, enclosure: Enclosure) -> list[Block]:
        assert self._lock is not None
        try:
            return enclosure.close()
        finally:
            os.close(self._lock)

    async def _do(self, job: Callable[..., Result], *arguments: object) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._thread, job, *arguments)

    def _report(self, blocks: Sequence[Block]) -> None:
        self._untold += blocks
        for block in blocks:
            if block not in self._reported and len(self._reported) < _MAX_REPORTED:
                self._reported.add(block)
                self.context.note_block(block.reason, block.rule_in(self.context.site.workspace))

    def _admit(self, host: str, port: int, is_this_machine: bool) -> None:
        if needed := access_lacking(self._policy(), host, port, is_this_machine):
            block = Block(needed, f"the sandbox has no way to {needed.subject}")
            self._report([block])
            raise Closed(block.reason)


def can_confine(access: Access) -> bool:
    """False for a line that removes ignored files, which no checkpoint could bring back."""
    for command in shell.parse(access.subject).commands:
        if command.words[:2] == ("git", "clean"):
            short = (word for word in command.words[2:] if word.startswith("-") and not word.startswith("--"))
            flags = "".join(word.partition("e")[0] for word in short)  # What follows `-e` is a pattern.
            if "x" in flags.lower() and "n" not in flags and "--dry-run" not in command.words:
                return False
    return True
