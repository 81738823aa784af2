"""`approval`: waits for a person to approve or reject."""

from typing import Any, Self

from wfc_compiler.nodes import fields as common
from wfc_compiler.nodes.base import BaseNode, Block, Entrance, NodeReader, Wiring
from wfc_compiler.nodes.rows import Phase, Table, table
from wfc_compiler.schema.records import Field, Record
from wfc_compiler.schema.shapes import SECONDS, WORD, ListOf
from wfc_compiler.values.data import Data
from wfc_compiler.values.expressions import Expression, Template
from wfc_compiler.values.spelling import spell
from wfc_compiler.values.types import STRING, ValueType

FORMAT = Record(
    "an approval",
    common.node_fields("approval", "Pauses until a person approves, or rejects and so fails it.", wfc_only=True)
    | {
        "message": Field(WORD, "What the person is asked. Takes templates.", required=True),
        "choices": Field(ListOf(WORD), "The answers of which an approval must pick one."),
        "timeout": Field(SECONDS, "Seconds without an answer after which it fails."),
    },
    others="private",
)

# fmt: off
APPROVAL = table("approval", """
    approving           approved    after
    approving           failed      failed
    approving           due         failed      /time_out
    approving,ready     cancel      aborted
    failed,aborted      retry       ready       /reset
    ready               proceed     approving   !held
""")
# fmt: on


class Approval(Data, BaseNode, frozen=True, tag="approval"):
    id: str
    message: Template
    choices: tuple[str, ...] = ()
    timeout: int | float | None = None
    when: Expression | None = None

    @staticmethod
    def format() -> Record:
        return FORMAT

    @classmethod
    def read(cls, fields: NodeReader) -> Self:
        return cls(
            fields.id,
            when=fields.when,
            message=fields.template("value", "message"),
            choices=tuple(dict.fromkeys(filter(None, fields.get("choices", default=())))),
            timeout=fields.get("timeout"),
        )

    def write(self) -> dict[str, Any]:
        return {"message": spell(self.message), "choices": list(self.choices) or None, "timeout": self.timeout}

    def blocks(self) -> tuple[Block, ...]:
        return ()

    def values(self) -> dict[str, ValueType]:
        """`comment` is empty if the person gave none."""
        values = {"comment": STRING}
        if self.choices:
            values["choice"] = ValueType("string", self.choices)
        return values

    def tables(self) -> tuple[Table, ...]:
        return (APPROVAL,)

    def entrance(self) -> Entrance:
        return Entrance(self.id, Phase.APPROVING)

    def wire(self, wiring: Wiring) -> None:
        pass
