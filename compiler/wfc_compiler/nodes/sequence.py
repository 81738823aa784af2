"""`sequence`: nodes one after another. It disappears into the edges between them."""

from typing import Any, Self

from wfc_compiler.nodes import fields as common
from wfc_compiler.nodes.base import BaseNode, Block, Entrance, NodeReader, Wiring, enter_first
from wfc_compiler.nodes.rows import Phase, Table
from wfc_compiler.schema.records import Field, Record
from wfc_compiler.values.data import Data
from wfc_compiler.values.expressions import Expression
from wfc_compiler.values.types import ValueType

FORMAT = Record(
    "a sequence",
    common.node_fields("sequence", "Runs nodes one after another.")
    | {"steps": Field(common.NODES, "The nodes, in order.", required=True)},
)


class Sequence(Data, BaseNode, frozen=True, tag="sequence"):
    id: str
    children: Block
    when: Expression | None = None

    @staticmethod
    def format() -> Record:
        return FORMAT

    @classmethod
    def read(cls, fields: NodeReader) -> Self:
        return cls(fields.id, when=fields.when, children=fields.block("steps"))

    def write(self) -> dict[str, Any]:
        return {"steps": common.block_data(self.children)}

    def blocks(self) -> tuple[Block, ...]:
        return (self.children,)

    def values(self) -> dict[str, ValueType]:
        return {}

    def tables(self) -> tuple[Table, ...]:
        return ()

    def entrance(self) -> Entrance:
        return enter_first(self, self.children)

    def wire(self, wiring: Wiring) -> None:
        wiring.chain(self.children, Phase.AFTER)
