"""`submit_result`: the fields that a step's `result` declares."""

from typing import ClassVar, Self

from wfc_compiler.errors import Refusal
from wfc_compiler.values.checking import Mismatch, check_value
from wfc_runtime.agents.profiles.brief import Json
from wfc_runtime.agents.step_tools.base import RECORDED, StepTool, ToolContext


class SubmitResult(StepTool):
    """Hand in this step's result, from which the workflow decides what happens next. The step cannot complete without
    it, and nothing is read from your messages in its place. A later call replaces an earlier one.
    """

    name: ClassVar[str] = "submit_result"

    fields: Json

    @classmethod
    def is_offered(cls, step: ToolContext) -> bool:
        return step.turn.result_type is not None

    @classmethod
    def input_schema(cls, step: ToolContext) -> Json:
        assert step.turn.result_type
        return step.turn.result_type.json_schema()

    @classmethod
    def from_arguments(cls, arguments: Json) -> Self:
        return cls(arguments)

    async def run(self, step: ToolContext) -> str:
        assert step.turn.result_type
        try:
            step.result = check_value(step.turn.result_type, self.fields)
        except Mismatch as mismatch:
            step.result = None  # The model has changed its mind, so an earlier result must not stand.
            reasons = "".join(f"\n- {reason}" for reason in mismatch.reasons)
            raise Refusal(f"Nothing was recorded. Call it again with all its fields:{reasons}", code="usage") from None
        return RECORDED
