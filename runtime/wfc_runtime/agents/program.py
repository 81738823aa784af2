"""A program as an agent: the prompt on its input, the step's output on its output, and the signal in its exit code."""

import codecs
import json
import shlex
import signal
import tempfile
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from wfc_compiler.text import one_line
from wfc_runtime.config import AgentTable
from wfc_runtime.messages import Failed, Faulted, Finished, Severity, Turn, TurnResult
from wfc_runtime.ports import WorkContext
from wfc_runtime.system.processes import MAX_OUTPUT_BYTES, Exited, OutputTooLarge

_SHELL_CANNOT_START = (126, 127)


class _SignalFile(Struct):
    severity: Severity
    message: str = ""


class Program(Struct, frozen=True, omit_defaults=True):
    command: str | tuple[str, ...]
    on_failure: Literal["error", "continue"] = "error"

    @classmethod
    def from_table(cls, table: AgentTable) -> "Program":
        assert table.command
        return cls(table.command if isinstance(table.command, str) else tuple(table.command), table.on_failure)

    @property
    def line(self) -> str:
        return self.command if isinstance(self.command, str) else shlex.join(self.command)

    async def take_turn(self, turn: Turn, context: WorkContext) -> TurnResult:
        if refused := await context.admit(self.line):
            return refused
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        with tempfile.TemporaryDirectory(prefix="wfc-", ignore_cleanup_errors=True) as folder:
            signal_file = Path(folder, "signal.json")
            try:
                exited = await context.spawner.run(
                    context.spawner.argv_of(self.command),
                    cwd=context.site.workspace,
                    stdin=turn.text.encode(errors="replace"),
                    env=_variables(turn, context) | {"WFC_SIGNAL": str(signal_file)},
                    on_stderr=lambda chunk: context.log("stderr", decoder.decode(chunk)),
                )
            except (OSError, ValueError) as error:
                return Failed(f"`{self.line}` could not start: {error}")
            except OutputTooLarge as error:
                return Failed(str(error))
            return await self._result(exited, signal_file, context)

    async def _result(self, exited: Exited, signal_file: Path, context: WorkContext) -> TurnResult:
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
        detail = f": {one_line(last_line)}" if last_line else ""
        if isinstance(self.command, str) and exited.code in _SHELL_CANNOT_START and not output:
            return Failed(f"`{self.line}` could not start{detail}")
        if self.on_failure == "continue":
            return Finished(output)
        return Finished(output, "error", f"`{self.line}` exited with code {exited.code}{detail}")


def _read_signal(path: Path) -> _SignalFile:
    if not path.is_file() or path.stat().st_size > MAX_OUTPUT_BYTES:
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
