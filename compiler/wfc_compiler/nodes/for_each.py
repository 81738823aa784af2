"""`forEach`: the same nodes for each item of a list."""

from typing import Any, Literal, Self, get_args

from wfc_compiler.nodes import fields as common
from wfc_compiler.nodes.base import BaseNode, Block, Entrance, NodeReader, Wiring
from wfc_compiler.nodes.isolation import ISOLATE
from wfc_compiler.nodes.rows import Phase, Table, table
from wfc_compiler.schema.records import Field, Record
from wfc_compiler.schema.shapes import WORD, Anything, Choice, ListOf, Number, OneOf
from wfc_compiler.values.data import Data
from wfc_compiler.values.expressions import Constant, Expression, TextValue, subexpressions
from wfc_compiler.values.spelling import spell_argument, spell_expression
from wfc_compiler.values.types import ANY, INTEGER, STRING, ValueType

ItemPolicy = Literal["fail", "continue"]
MAX_ITEMS = 1000

FORMAT = Record(
    "a forEach",
    common.node_fields("forEach", "Runs its body once for each item of a list.", wfc_only=True)
    | {
        "items": Field(
            OneOf("a list or an expression", {list: ListOf(Anything()), str: WORD}), "The items.", required=True
        ),
        "as": Field(WORD, "The name by which the body reads its item.", required=True),
        "maxItems": Field(
            Number(1, MAX_ITEMS, whole=True), "With more items than this, it fails before any starts.", required=True
        ),
        "steps": Field(common.NODES, "The body.", required=True),
        "concurrency": Field(Number(1, MAX_ITEMS, whole=True), "How many items run at once. Default: 1."),
        "onItemFailure": Field(
            Choice(*get_args(ItemPolicy)), "Whether a failed item stops the others. Default: `fail`."
        ),
        "isolate": common.ISOLATE,
    },
    others="private",
)

# fmt: off
# These come first, so that no further item starts after a failure.
STOP_AT_FAILURE = table("forEach that stops at a failure", """
    joining             branch      failing     ?any_failed /cancel_branches
    failing             branch      failed      ?all_ended /blame /close_items
    failing             cancel      draining
""")

# Each time that it enters `joining`, it starts as many items as it has room for.
FOR_EACH = table("forEach", """
    joining             branch      joining     ?has_ended_item /close_items
    joining             branch      after       ?all_ended
    joining             failed      failed
    joining             cancel      draining    /cancel_branches
    draining            cancel      draining
    draining            branch      aborted     ?all_ended /close_items
    failed,aborted      retry       joining     /retry_items
""")
# fmt: on


class ForEach(Data, BaseNode, frozen=True, tag="forEach"):
    id: str
    items: Expression
    name: str  # Its `as`.
    max_items: int
    children: Block
    concurrency: int = 1
    on_item_failure: ItemPolicy = "fail"
    isolate: bool = False
    when: Expression | None = None

    @staticmethod
    def format() -> Record:
        return FORMAT

    @classmethod
    def read(cls, fields: NodeReader) -> Self:
        return cls(
            fields.id,
            when=fields.when,
            items=_read_items(fields),
            name=fields.get("as", default=""),
            max_items=int(fields.get("maxItems", default=MAX_ITEMS)),
            children=fields.block("steps"),
            concurrency=int(fields.get("concurrency", default=1)),
            on_item_failure=fields.get("onItemFailure", default="fail"),
            isolate=fields.get("isolate", default=False),
        )

    def write(self) -> dict[str, Any]:
        return {
            "items": _write_items(self.items),
            "as": self.name,
            "maxItems": self.max_items,
            "concurrency": self.concurrency,
            "onItemFailure": self.on_item_failure,
            "isolate": self.isolate or None,
            "steps": common.block_data(self.children),
        }

    def blocks(self) -> tuple[Block, ...]:
        return (self.children,)

    def values(self) -> dict[str, ValueType]:
        return {"iteration": INTEGER, "completed": INTEGER, "failed": INTEGER, "items": item_reports(ANY)}

    def tables(self) -> tuple[Table, ...]:
        own = (STOP_AT_FAILURE, FOR_EACH) if self.on_item_failure == "fail" else (FOR_EACH,)
        return (ISOLATE, *own) if self.isolate else own

    def entrance(self) -> Entrance:
        return Entrance(self.id, Phase.JOINING)

    def wire(self, wiring: Wiring) -> None:
        wiring.branch(self.children)


def item_reports(item: ValueType) -> ValueType:
    """The type of `ID.items`. An item with no error or no output has empty text for it."""
    status = ValueType("string", ("completed", "failed"))
    report = ValueType("object", properties={"item": item, "status": status, "error": STRING, "output": STRING})
    return ValueType("array", items=report)


def _read_items(fields: NodeReader) -> Expression:
    if isinstance(fields.get("items"), list):
        return fields.argument("items")
    return fields.expression("value", "items") or Constant(None)


def _write_items(items: Expression) -> Any:
    was_a_list = isinstance(items, Constant) or any(isinstance(part, TextValue) for part in subexpressions(items))
    return spell_argument(items) if was_a_list else spell_expression(items)
