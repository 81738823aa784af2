"""A program as an agent: the prompt on its input, the step's output on its output, and the signal in its exit code."""

import codecs
import contextlib
import json
import signal
import tempfile
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from wfc_compiler.text import one_line
from wfc_runtime.config import AgentTable, SandboxTable, command_line
from wfc_runtime.messages import Failed, Faulted, Finished, Severity, Turn, TurnResult
from wfc_runtime.permissions.policy import Policy
from wfc_runtime.ports import WorkContext
from wfc_runtime.sandbox.jail import Unavailable
from wfc_runtime.sandbox.sandbox import Sandbox
from wfc_runtime.system.processes import MAX_OUTPUT_BYTES, Exited, OutputTooLarge

_SHELL_CANNOT_START = (126, 127)


class _SignalFile(Struct):
    severity: Severity
    message: str = ""


class Confinement(Struct, frozen=True):
    policy: Policy
    settings: SandboxTable


class Program(Struct, frozen=True, omit_defaults=True):
    command: str | tuple[str, ...]
    on_failure: Literal["error", "continue"] = "error"
    sandbox: bool = False

    @classmethod
    def from_table(cls, table: AgentTable) -> "Program":
        assert table.command
        command = table.command if isinstance(table.command, str) else tuple(table.command)
        return cls(command, table.on_failure, table.sandbox)

    @property
    def line(self) -> str:
        return command_line(self.command)

    async def take_turn(self, turn: Turn, context: WorkContext, confinement: Confinement | None = None) -> TurnResult:
        """It has been admitted."""
        with tempfile.TemporaryDirectory(prefix="wfc-", ignore_cleanup_errors=True) as folder:
            signal_file = Path(folder, "signal.json")
            try:
                exited = await self._start(turn, context, signal_file, confinement)
            except (OSError, ValueError, Unavailable) as error:
                return Failed(f"`{self.line}` could not start: {error}")
            except OutputTooLarge as error:
                return Failed(str(error))
            ending = await self._result(exited, signal_file, context, confined=confinement is not None)
        if isinstance(ending, Finished) and ending.severity in ("success", None) and turn.result_type:
            ending = self._with_result(ending)
        # As a shell has it, for a program that a signal ended.
        return replace(ending, exit_code=exited.code if exited.code >= 0 else 128 - exited.code)

    async def _start(
        self, turn: Turn, context: WorkContext, signal_file: Path, confinement: Confinement | None
    ) -> Exited:
        decoder, spawner = codecs.getincrementaldecoder("utf-8")("replace"), context.spawner
        argv = spawner.argv_of(self.command)
        own = turn.program.env if turn.program else {}
        options: dict[str, Any] = {
            "stdin": turn.text.encode(errors="replace"),
            "env": own | _variables(turn, context) | {"WFC_SIGNAL": str(signal_file)},
            "on_stderr": lambda chunk: context.log("stderr", decoder.decode(chunk)),
        }
        if confinement is None:
            return await spawner.run(argv, cwd=context.site.workspace, **options)
        settings = replace(confinement.settings, write=[*confinement.settings.write, str(signal_file.parent)])
        async with contextlib.aclosing(Sandbox(lambda: confinement.policy, settings, context)) as sandbox:
            exited, _ = await sandbox.run(argv, self.line, spawner=spawner, **options)
        return exited

    def _with_result(self, finished: Finished) -> Finished:
        try:
            return replace(finished, result=msgspec.json.decode(finished.output.removeprefix("\ufeff")))
        except (msgspec.DecodeError, RecursionError) as error:
            message = f"`{self.line}` must print its result as JSON, and nothing else: {error}"
            return replace(finished, severity="error", message=message)

    async def _result(
        self, exited: Exited, signal_file: Path, context: WorkContext, *, confined: bool
    ) -> Finished | Faulted | Failed:
        if exited.code < 0:
            return Faulted(f"`{self.line}` was ended by a signal ({signal.strsignal(-exited.code)})")
        output = exited.stdout.decode(errors="replace").rstrip("\r\n")
        if signal_file.exists():
            try:
                sent = _read_signal(signal_file)
            except (OSError, ValueError, RecursionError, msgspec.MsgspecError) as error:
                example = '{"severity": "success", "message": "…"}'
                return Failed(f"`{self.line}` wrote a bad signal file: {error}; $WFC_SIGNAL takes {example}")
            if sent.severity == "info":
                await context.signal("info", sent.message)
                return Finished(output)
            return Finished(output, sent.severity, sent.message)
        if exited.code == 0:
            return Finished(output, "success")
        last_line = exited.stderr.rstrip().rpartition(b"\n")[2].decode(errors="replace")
        detail = (" in the sandbox" if confined else "") + (f": {one_line(last_line)}" if last_line else "")
        if isinstance(self.command, str) and exited.code in _SHELL_CANNOT_START and not output:
            return Failed(f"`{self.line}` could not start{detail}")
        if self.on_failure == "continue":
            return Finished(output)
        return Finished(output, "error", f"`{self.line}` exited with code {exited.code}{detail}")


def _read_signal(path: Path) -> _SignalFile:
    if path.is_symlink() or not path.is_file() or path.stat().st_size > MAX_OUTPUT_BYTES:
        raise ValueError(f"it is not a plain file of at most {MAX_OUTPUT_BYTES // 2**20} MB")
    return msgspec.convert(json.loads(path.read_text(encoding="utf-8-sig")), _SignalFile)


def _variables(turn: Turn, context: WorkContext) -> dict[str, str]:
    variables = {
        "WFC_RUN_ID": context.site.run_id,
        "WFC_NODE_ID": turn.node,
        "WFC_ITERATIONS": ".".join(map(str, turn.iterations)),
        "PWD": context.site.workspace,
    }
    choices = {"WFC_MODEL": turn.model, "WFC_EFFORT": turn.effort}
    return variables | {name: value for name, value in choices.items() if value}
