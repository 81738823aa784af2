"""`switch`: one of several lists of nodes, chosen by a value."""

from typing import Any, Self

from wfc_compiler.nodes import fields as common
from wfc_compiler.nodes.base import BaseNode, Block, Entrance, NodeReader, Wiring
from wfc_compiler.nodes.rows import Phase, Table, table
from wfc_compiler.schema.records import Field, Record
from wfc_compiler.schema.shapes import MapOf
from wfc_compiler.values.data import Data
from wfc_compiler.values.expressions import Constant, Expression
from wfc_compiler.values.spelling import spell_expression
from wfc_compiler.values.types import ValueType

FORMAT = Record(
    "a switch",
    common.node_fields("switch", "Runs the nodes of one case, chosen by a value.", wfc_only=True)
    | {
        "on": Field(common.EXPRESSION, "The value that chooses.", required=True),
        "cases": Field(
            MapOf(common.NODES, "a mapping of values to lists of nodes"), "What each value runs.", required=True
        ),
        "default": Field(common.NODES, "What any other value runs. Needed unless the cases cover every value."),
    },
    others="private",
)

# fmt: off
SWITCH = table("switch", """
    joining             branch      after       ?all_completed
    joining             branch      exhausted   ?any_gave_up /blame
    joining             branch      failed      ?any_failed /blame
    joining             failed      failed
    joining             cancel      draining    /cancel_branches
    draining            cancel      draining
    draining            branch      aborted     ?all_ended
    failed,exhausted,aborted retry  joining     /retry_every_branch
""")
# fmt: on


class Switch(Data, BaseNode, frozen=True, tag="switch"):
    id: str
    on: Expression
    cases: dict[str, Block]  # By each value's `as_text`.
    default: Block | None = None
    when: Expression | None = None

    @staticmethod
    def format() -> Record:
        return FORMAT

    @classmethod
    def read(cls, fields: NodeReader) -> Self:
        return cls(
            fields.id,
            when=fields.when,
            on=fields.expression("value", "on") or Constant(None),
            cases={value: fields.block("cases", value) for value in fields.names("cases")},
            default=fields.block("default") if fields.has("default") else None,
        )

    def write(self) -> dict[str, Any]:
        return {
            "on": spell_expression(self.on),
            "cases": {value: common.block_data(block) for value, block in self.cases.items()},
            "default": None if self.default is None else common.block_data(self.default),
        }

    def blocks(self) -> tuple[Block, ...]:
        """The cases, and then the default."""
        return (*self.cases.values(), *(() if self.default is None else (self.default,)))

    def values(self) -> dict[str, ValueType]:
        return {}

    def tables(self) -> tuple[Table, ...]:
        return (SWITCH,)

    def entrance(self) -> Entrance:
        return Entrance(self.id, Phase.JOINING)

    def wire(self, wiring: Wiring) -> None:
        for block in self.blocks():
            wiring.branch(block)
