"""What a step tool is, and what it has to work with."""

from collections.abc import Awaitable, Callable
from typing import ClassVar, Self

import msgspec
from msgspec import Struct

from wfc_compiler.errors import Refusal
from wfc_runtime.agents.profiles.brief import Json
from wfc_runtime.messages import Access, Severity, Turn
from wfc_runtime.permissions.gate import Allowed, Gate, Refused
from wfc_runtime.ports import WorkContext
from wfc_runtime.sandbox.sandbox import Sandbox

RECORDED = "Recorded. If nothing is left to do, end your turn with your final message, which is this step's output."


class ToolContext(Struct):
    """One turn, as its tools see it."""

    turn: Turn
    context: WorkContext
    gate: Gate
    # Whether these are allowed, asking a person if need be. None if nobody is there, which stops the turn.
    permit: Callable[..., Awaitable[Allowed | Refused | None]]
    sandbox: Sandbox | None = None
    serves_commands: bool = False  # The agent has no shell of its own.
    hide_secrets: Callable[[str], str] = str  # For what goes to the log.
    signal: Severity | None = None  # The turn's last.
    message: str = ""  # Came with that signal.
    result: Json | None = None

    @property
    def has_reported(self) -> bool:
        return self.signal is not None or self.result is not None

    @property
    def is_unfinished(self) -> bool:
        """It has given up, or asked a question."""
        return self.signal in ("warning", "error")

    async def require(self, access: Access, *, confinable: bool = True) -> Allowed:
        """Raises `Refusal` unless it is allowed."""
        decision = await self.permit([access], confinable=confinable)
        if isinstance(decision, Allowed):
            return decision
        raise Refusal(decision.reason if decision else "the turn stops here, to ask a person", code="not_permitted")


class StepTool(Struct):
    """One call of a tool. A subclass's fields are the tool's arguments, and the model reads its docstring."""

    name: ClassVar[str]

    @classmethod
    def is_offered(cls, step: ToolContext) -> bool:
        return True

    @classmethod
    def description(cls) -> str:
        return " ".join((cls.__doc__ or "").split())

    @classmethod
    def input_schema(cls, step: ToolContext) -> Json:
        schema: Json = msgspec.json.schema(cls)["$defs"][cls.__name__]
        del schema["description"]
        for field in schema["properties"].values():
            if "enum" in field:
                field["type"] = "string"  # Some providers refuse a field with no type.
        return schema

    @classmethod
    def from_arguments(cls, arguments: Json) -> Self:
        given = {key: value for key, value in arguments.items() if value is not None}  # Models send null for "unset".
        try:
            return msgspec.convert(given, cls)
        except msgspec.ValidationError as error:
            raise Refusal(str(error), code="usage") from None

    async def run(self, step: ToolContext) -> str:
        """The answer to the model. Raises `Refusal` with what it should do differently."""
        raise NotImplementedError
