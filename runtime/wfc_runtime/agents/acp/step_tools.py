"""The tools through which a step talks to its run."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from wfc_compiler.errors import Refusal
from wfc_runtime.agents.profiles.base import Json
from wfc_runtime.messages import Severity
from wfc_runtime.ports import WorkContext


class SendMessage(Struct):
    """Send a note to the person following this workflow, and signal how your step stands. `success`: the work is done.
    `warning`: you need an answer from that person. `error`: the work cannot be done. `info`: progress, with no effect.
    """

    message: str
    severity: Severity = "info"


class UpdateWorkflow(Struct):
    """Change the workflow itself; use this only if your task calls for it. `replace_remaining` replaces the top-level
    nodes that have not started. `update_status` overrides how your own step ends.
    """

    action: Literal["replace_remaining", "update_status"]
    steps: (
        Annotated[list[dict[str, Any]], Meta(description="For replace_remaining: nodes, as a recipe spells them.")]
        | msgspec.UnsetType
    ) = msgspec.UNSET
    status: Literal["completed", "failed", "paused"] | msgspec.UnsetType = msgspec.UNSET
    message: Annotated[str, Meta(description="For update_status: why.")] = ""


class StepTools:
    def __init__(self, context: WorkContext, top_level: bool) -> None:
        self.signalled: str | None = None  # The message of the last signal.
        self._context = context
        self._forms: dict[str, type[SendMessage | UpdateWorkflow]] = {"send_message": SendMessage}
        if top_level:
            self._forms["update_workflow"] = UpdateWorkflow

    def describe(self) -> list[Json]:
        described = []
        for name, form in self._forms.items():
            schema = msgspec.json.schema(form)["$defs"][form.__name__]
            for field in schema["properties"].values():
                if "enum" in field:
                    field["type"] = "string"  # Some providers refuse a field with no type.
            described.append(
                {
                    "name": name,
                    "description": " ".join(schema.pop("description").split()),
                    "inputSchema": schema,
                    "_meta": {"anthropic/alwaysLoad": True},  # Or Claude hides it behind a search.
                }
            )
        return described

    async def call(self, name: str, arguments: object) -> str:
        """Raises `Refusal` with what the model should do differently."""
        if name not in self._forms:
            raise Refusal(f"this step has no tool `{name}`")
        try:
            given = msgspec.convert(arguments, Json)
            call = msgspec.convert({key: value for key, value in given.items() if value is not None}, self._forms[name])
        except msgspec.ValidationError as error:
            raise Refusal(str(error)) from None
        match call:
            case SendMessage(message, "info"):
                await self._context.signal("info", message)
                return "Sent."
            case SendMessage(message, severity):
                await self._context.signal(severity, message)
                self.signalled = message
            case UpdateWorkflow("replace_remaining", list(steps)):
                await self._context.replace_remaining(steps)
                return "Accepted. The new nodes follow when your step ends."
            case UpdateWorkflow("update_status", _, "completed" | "failed" | "paused" as status, message):
                await self._context.set_status(status, message)
                self.signalled = message
            case _:
                raise Refusal("`replace_remaining` needs `steps`, and `update_status` needs `status`")
        return "Recorded. Now end your turn with your final message, which is this step's output."
