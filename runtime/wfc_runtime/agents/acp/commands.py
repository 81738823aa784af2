"""Sends each command that an agent is allowed to where it may run: in the turn's sandbox, or outside."""

from typing import ClassVar

from wfc_runtime.agents.acp.agent import RunningAgent
from wfc_runtime.agents.acp.transcript import Transcript
from wfc_runtime.agents.profiles.tool_calls import ToolCall
from wfc_runtime.messages import Access
from wfc_runtime.ports import WorkContext
from wfc_runtime.sandbox.sandbox import Sandbox


class Commands:
    _caught: ClassVar[set[tuple[str, ...]]] = set()  # The back ends that have ignored wfc's shell, by command.

    def __init__(
        self, agent: RunningAgent, sandbox: Sandbox | None, transcript: Transcript, context: WorkContext
    ) -> None:
        self._agent, self._sandbox, self._transcript, self._context = agent, sandbox, transcript, context
        self._unverified: list[ToolCall] = []  # Confined calls, while the agent has yet to be seen using wfc's shell.

    def is_confinable(self, call: ToolCall) -> bool:
        """Whether this call would go through wfc's shell. An unknown tool is asked about as a command too."""
        self._verify()
        has_shell = self._agent.launch.shell is not None and self._agent.backend.command not in self._caught
        return has_shell and call.kind == "execute" and _line_of(call) is not None

    async def expect(self, call: ToolCall, accesses: list[Access], confined: bool) -> None:
        """The call is about to be allowed."""
        shell, line = self._agent.launch.shell, _line_of(call)
        for access in accesses:
            if access.capability == "fs_write" and self._sandbox:
                await self._sandbox.expect(access)
            elif access.capability == "mcp" and self._sandbox:
                await self._sandbox.settle()
            elif access.capability == "shell" and not confined:
                self._context.log_outside(access.subject)
        if shell and line is not None and any(access.capability == "shell" for access in accesses):
            shell.expect(line, self._sandbox if confined else None)
            if confined and not shell.was_called and (followed := self._transcript.calls.get(call.id)):
                self._unverified.append(followed)

    async def close(self) -> None:
        if self._sandbox:
            self._verify()
            await self._sandbox.aclose()

    def _verify(self) -> None:
        """Another version of the agent, or its administrator's settings, might ignore the shell that it was given."""
        ran = [call for call in self._unverified if call.status == "completed"]
        if ran and self._sandbox and (shell := self._agent.launch.shell) and not shell.was_called:
            self._context.log_outside(_line_of(ran[0]) or "")
            self._sandbox.distrust(
                f"{self._agent.backend.name} ran `{_line_of(ran[0])}` without the shell that wfc gave it"
            )
            self._caught.add(self._agent.backend.command)
            self._unverified.clear()


def _line_of(call: ToolCall) -> str | None:
    """As the model wrote it, without the folder that it is to run in."""
    line = call.inputs.get("command") or call.title
    return line if isinstance(line, str) else None
