"""`run_command`: the shell of an agent whose own cannot be put in wfc's sandbox."""

import os
from typing import Annotated, ClassVar

from msgspec import Meta

from wfc_compiler.errors import Refusal
from wfc_runtime.agents.step_tools.base import StepTool, ToolContext
from wfc_runtime.messages import Access
from wfc_runtime.sandbox.agent_shell import find_shell
from wfc_runtime.sandbox.jail import Unavailable
from wfc_runtime.system.processes import Exited, OutputTooLarge, Spawner

_MAX_SHOWN = 16_000  # Bytes of each stream.
_MAX_SECONDS = 280  # Codex gives up on a tool after 300.


class RunCommand(StepTool):
    """Run a shell command line in the workspace, and get its output and exit code. This is your shell: use it to read
    and search files too. Each call starts in the workspace. To leave a server running, or for what may take over four
    minutes, send its output to a file, end its line with `&`, and look at the file in later calls.
    """

    name: ClassVar[str] = "run_command"

    command: str
    timeout: Annotated[int, Meta(ge=1, description=f"Seconds to allow, at most {_MAX_SECONDS}.")] = _MAX_SECONDS

    @classmethod
    def is_offered(cls, step: ToolContext) -> bool:
        return step.serves_commands

    async def run(self, step: ToolContext) -> str:
        allowed = await step.require(Access("shell", self.command))
        spawner = step.context.spawner.spare()  # Its own, so that a timeout does not stop the agent too.
        self.timeout = min(self.timeout, _MAX_SECONDS)
        try:
            exited, notes = await self._start(step, spawner, allowed.confined)
        except TimeoutError:
            raise Refusal(f"the command was stopped after {self.timeout} s", code="interrupted") from None
        except (Unavailable, OutputTooLarge, OSError) as error:
            raise Refusal(f"the command could not be run: {error}", code="sandbox_unavailable") from None
        finally:
            step.context.spawner.adopt(spawner)
        return "\n".join(
            filter(None, (_shown(exited.stdout), _shown(exited.stderr), *notes, f"[exit code {exited.code}]"))
        )

    async def _start(self, step: ToolContext, spawner: Spawner, confined: bool) -> tuple[Exited, list[str]]:
        argv, sandbox = [find_shell(spawner.env), "-c", self.command], step.sandbox
        if sandbox and confined:
            return await sandbox.run(argv, self.command, spawner=spawner, timeout=self.timeout)
        step.context.log_outside(self.command)
        if sandbox:
            await sandbox.settle()
        exited = await spawner.run(argv, cwd=step.context.site.workspace, timeout=self.timeout)
        if sandbox:
            await sandbox.adopt()
        return exited, []


def _shown(output: bytes) -> str:
    if len(output) > _MAX_SHOWN:
        gap = f"\n[… {len(output) - _MAX_SHOWN} bytes left out …]\n".encode()
        output = output[: _MAX_SHOWN // 2] + gap + output[-_MAX_SHOWN // 2 :]
    return output.decode(errors="replace").rstrip(os.linesep)
