"""`send_message`: a step's signal."""

from typing import ClassVar

from wfc_runtime.agents.step_tools.base import RECORDED, StepTool, ToolContext
from wfc_runtime.messages import Severity


class SendMessage(StepTool):
    """Send a note to the person following this workflow, and signal how your step stands. `success`: the work is done.
    `warning`: you need an answer from that person. `error`: the work cannot be done. `info`: progress, with no effect.
    """

    name: ClassVar[str] = "send_message"

    message: str
    severity: Severity = "info"

    async def run(self, step: ToolContext) -> str:
        await step.context.signal(self.severity, step.hide_secrets(self.message))
        if self.severity == "info":
            return "Sent."
        step.signal, step.message = self.severity, self.message
        return RECORDED
