"""`update_workflow`: a top-level step's say in what follows it, and in how it ends."""

from typing import Annotated, Any, ClassVar, Literal

import msgspec
from msgspec import UNSET, Meta, UnsetType

from wfc_compiler.errors import Refusal
from wfc_compiler.text import one_line
from wfc_runtime.agents.step_tools.base import RECORDED, StepTool, ToolContext
from wfc_runtime.messages import SEVERITY_OF_STATUS
from wfc_runtime.permissions.details import shown_arguments
from wfc_runtime.permissions.gate import Refused
from wfc_runtime.permissions.revisions import REVISING, NeedsPermission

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
        try:
            return await self._update(step)
        except Refusal as refusal:
            step.context.log("note", f"{self.name} was not carried out: {one_line(str(refusal), 500)}")
            raise

    async def _update(self, step: ToolContext) -> str:
        is_restricted = step.gate.policy.judge(REVISING).effect in ("deny", "ask")
        if self.action == "replace_remaining" and self.steps is not UNSET:
            try:
                await step.context.replace_remaining(self.steps, None if is_restricted else ())
            except NeedsPermission as needed:
                await self._ask(step, needed.changes)
                await step.context.replace_remaining(self.steps, needed.changes)
            return "Accepted. The new nodes follow when your step ends."
        if self.action == "update_status" and self.status is not UNSET:
            if is_restricted:
                await self._ask(step, ())
            await step.context.set_status(self.status, self.message)
            step.signal, step.message = SEVERITY_OF_STATUS[self.status], self.message
            return RECORDED
        raise Refusal("`replace_remaining` needs `steps`, and `update_status` needs `status`", code="usage")

    async def _ask(self, step: ToolContext, changes: tuple[str, ...]) -> None:
        """Returns only if the call is allowed."""
        shown = {"effect": changes, **msgspec.to_builtins(self)}
        arguments = shown_arguments({key: value for key, value in shown.items() if value or key == "steps"})
        decision = await step.permit([msgspec.structs.replace(REVISING, arguments=arguments)])
        if decision is None:
            raise Refusal("a person must allow this first; end your turn now", code="not_permitted")
        if isinstance(decision, Refused):
            raise Refusal(f"the workflow stays as it was: {decision.reason}", code="not_permitted")
