"""`request_access`: a step asks for something that the sandbox keeps from it."""

import os
import re
from typing import Annotated, ClassVar

from msgspec import Meta

from wfc_compiler.errors import Refusal
from wfc_runtime.agents.step_tools.base import StepTool, ToolContext
from wfc_runtime.messages import Access, Answer
from wfc_runtime.sandbox.hosts import LOOPBACK_NAMES

_HOST = re.compile(r"(?:[a-z]+://)?([a-z0-9_.-]+(?::\d+)?)(?:/.*)?")


class RequestAccess(StepTool):
    """Ask for one thing that the sandbox keeps from your commands. A person must answer, which may stop the workflow
    for hours, so ask only if the task cannot be done without it. Give exactly one argument.
    """

    name: ClassVar[str] = "request_access"

    host: Annotated[str, Meta(description="A web host, such as pypi.org, or a port, as localhost:5432.")] = ""
    read: Annotated[str, Meta(description="A file or folder to read.")] = ""
    write: Annotated[str, Meta(description="A file or folder to write. It must exist.")] = ""
    command: Annotated[str, Meta(description="A command line to run outside the sandbox.")] = ""

    @classmethod
    def is_offered(cls, step: ToolContext) -> bool:
        return step.sandbox is not None

    async def run(self, step: ToolContext) -> str:
        access = step.gate.policy.canonical(self._access(step))
        await step.require(access, confinable=False)
        # The gate has used up an answer for a single call, and that call is still to come.
        if access.capability != "net" or step.gate.policy.judge(access).effect != "allow":
            step.gate.remember(Answer(access, True, "once" if self.command else "same"))
        if self.command:
            return "Granted. Run exactly that line now."
        if self.host:
            return "Granted. Run your command again."
        return (
            "Granted. Run your command again. The sandbox may start afresh, without your servers and temporary files."
        )

    def _access(self, step: ToolContext) -> Access:
        if len([each for each in (self.host, self.read, self.write, self.command) if each]) != 1:
            raise Refusal("give exactly one of `host`, `read`, `write` and `command`", code="usage")
        if self.command:
            return Access("shell", self.command)
        if self.host:
            if not (host := _HOST.fullmatch(self.host.strip().lower())):
                raise Refusal("`host` takes one host's name, such as pypi.org", code="usage")
            if host[1] in LOOPBACK_NAMES:
                raise Refusal(f"give the port too, as in {host[1]}:5432", code="usage")
            return Access("net", host[1])
        path = os.path.join(step.context.site.workspace, os.path.expanduser(self.read or self.write))
        if not os.path.exists(path):
            raise Refusal(f"there is no {path}; ask for the folder that it would be in", code="not_found")
        return Access("fs_read" if self.read else "fs_write", path)
