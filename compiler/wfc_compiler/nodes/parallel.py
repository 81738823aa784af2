"""`parallel`: a state that forks a region for each branch, and is left by its join's rows."""

from typing import Any, Literal, Self, get_args

from wfc_compiler.nodes import fields as common
from wfc_compiler.nodes.base import BaseNode, Block, Entrance, NodeReader, Wiring
from wfc_compiler.nodes.isolation import ISOLATE
from wfc_compiler.nodes.rows import Phase, Table, table
from wfc_compiler.schema.records import Field, Record
from wfc_compiler.schema.shapes import Choice
from wfc_compiler.values.data import Data
from wfc_compiler.values.expressions import Expression
from wfc_compiler.values.types import ValueType

JoinPolicy = Literal["all", "allSettled", "any"]

FORMAT = Record(
    "a parallel",
    common.node_fields("parallel", "Runs branches at the same time.")
    | {
        "branches": Field(common.NODES, "One node for each branch.", required=True),
        "joinPolicy": Field(
            Choice(*get_args(JoinPolicy)),
            "`all` stops at the first failure, `allSettled` waits for every branch, `any` stops at the first success.",
            required=True,
        ),
        "isolate": common.ISOLATE,
    },
)

# fmt: off
PARALLEL = table("parallel", """
    failing             branch      failed      ?all_ended /blame_branches
    draining            branch      aborted     ?all_ended
    joining             cancel      draining    /cancel_branches
    failing,draining    cancel      draining
""")

JOIN: dict[JoinPolicy, Table] = {
    "all": table("join all", """
        joining         branch      after       ?all_completed
        joining         branch      failing     ?any_failed /cancel_branches
        failed,aborted  retry       joining     /retry_every_branch
    """),
    "allSettled": table("join allSettled", """
        joining         branch      after       ?all_completed
        joining         branch      failing     ?any_failed !any_running /cancel_branches
        failed,aborted  retry       joining     /retry_chosen_branches
    """),
    "any": table("join any", """
        joining         branch      winning     ?has_winner /cancel_branches
        joining         branch      after       ?all_skipped
        joining         branch      failing     ?all_ended
        winning         branch      after       ?all_ended
        winning         cancel      draining
        failed,aborted  retry       joining     /retry_chosen_branches
    """),
}
# fmt: on


class Parallel(Data, BaseNode, frozen=True, tag="parallel"):
    id: str
    children: Block
    join_policy: JoinPolicy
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
            children=fields.block("branches"),
            join_policy=fields.get("joinPolicy", default="all"),
            isolate=fields.get("isolate", default=False),
        )

    def write(self) -> dict[str, Any]:
        return {
            "joinPolicy": self.join_policy,
            "isolate": self.isolate or None,
            "branches": common.block_data(self.children),
        }

    def blocks(self) -> tuple[Block, ...]:
        return tuple((branch,) for branch in self.children)

    def values(self) -> dict[str, ValueType]:
        return {}

    def tables(self) -> tuple[Table, ...]:
        own = JOIN[self.join_policy], PARALLEL
        return (ISOLATE, *own) if self.isolate else own

    def entrance(self) -> Entrance:
        return Entrance(self.id, Phase.JOINING)

    def wire(self, wiring: Wiring) -> None:
        for branch in self.children:
            wiring.branch((branch,))
