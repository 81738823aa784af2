"""`update_workflow`: a top-level step's say in what follows it, and in how it ends."""

from typing import Annotated, Any, ClassVar, Literal

from msgspec import UNSET, Meta, UnsetType

from wfc_compiler.errors import Refusal
from wfc_runtime.agents.step_tools.base import RECORDED, StepTool, ToolContext
from wfc_runtime.messages import SEVERITIES

_Nodes = Annotated[list[dict[str, Any]], Meta(description="For replace_remaining: nodes, as a recipe spells them.")]


class UpdateWorkflow(StepTool):
    """Change the workflow itself; use this only if your task calls for it. `replace_remaining` replaces the top-level
    nodes that have not started. `update_status` overrides how your own step ends.
    """

    name: ClassVar[str] = "update_workflow"

    action: Literal["replace_remaining", "update_status"]
    steps: _Nodes | UnsetType = UNSET
    status: Literal["completed", "failed", "paused"] | UnsetType = UNSET
    message: Annotated[str, Meta(description="For update_status: why.")] = ""

    @classmethod
    def is_offered(cls, step: ToolContext) -> bool:
        return step.turn.top_level

    async def run(self, step: ToolContext) -> str:
        if self.action == "replace_remaining" and self.steps is not UNSET:
            await step.context.replace_remaining(self.steps)
            return "Accepted. The new nodes follow when your step ends."
        if self.action == "update_status" and self.status is not UNSET:
            await step.context.set_status(self.status, self.message)
            step.signal, step.message = SEVERITIES[self.status], self.message
            return RECORDED
        raise Refusal("`replace_remaining` needs `steps`, and `update_status` needs `status`", code="usage")
