"""`try`: nodes, with what to do if they fail and what to do in any case."""

from typing import Any, Self

from wfc_compiler.errors import Refusal
from wfc_compiler.nodes import fields as common
from wfc_compiler.nodes.base import BaseNode, Block, Entrance, NodeReader, Wiring
from wfc_compiler.nodes.rows import Phase, Table
from wfc_compiler.schema.records import Field, Record
from wfc_compiler.values.data import Data
from wfc_compiler.values.expressions import Expression
from wfc_compiler.values.types import STRING, ValueType

FORMAT = Record(
    "a try",
    common.node_fields("try", "Runs nodes, then deals with a failure and cleans up.", wfc_only=True)
    | {
        "steps": Field(common.NODES, "The nodes, in order.", required=True),
        "onFailure": Field(common.NODES, "Runs after a failure or a loop's abort. If it completes, so does the `try`."),
        "finally": Field(common.NODES, "Runs after every ending, a cancel included."),
    },
    any_of=("onFailure", "finally"),
    forbidden=dict.fromkeys(("catch", "except"), "write `onFailure`"),
)


class Try(Data, BaseNode, frozen=True, tag="try"):
    id: str
    body: Block
    on_failure: Block | None = None  # An empty one still makes up for a failure.
    cleanup: Block = ()  # Its `finally`.
    when: Expression | None = None

    @staticmethod
    def format() -> Record:
        return FORMAT

    @classmethod
    def read(cls, fields: NodeReader) -> Self:
        return cls(
            fields.id,
            when=fields.when,
            body=fields.block("steps"),
            on_failure=fields.block("onFailure") if fields.has("onFailure") else None,
            cleanup=fields.block("finally"),
        )

    def write(self) -> dict[str, Any]:
        return {
            "steps": common.block_data(self.body),
            "onFailure": None if self.on_failure is None else common.block_data(self.on_failure),
            "finally": common.block_data(self.cleanup),
        }

    def blocks(self) -> tuple[Block, ...]:
        return self.body, self.on_failure or (), self.cleanup

    def values(self) -> dict[str, ValueType]:
        """`error` is empty if the body completed."""
        return {"status": ValueType("string", ("completed", "failed", "aborted")), "error": STRING}

    def tables(self) -> tuple[Table, ...]:
        raise Refusal("this wfc cannot run `try` nodes yet", code="unsupported")

    def entrance(self) -> Entrance:
        return Entrance(self.id, Phase.AFTER)

    def wire(self, wiring: Wiring) -> None:
        pass
