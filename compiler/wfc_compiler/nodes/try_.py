"""`try`: nodes, with what to do if they fail and what to do in any case."""

from typing import Any, Self

from wfc_compiler.nodes import fields as common
from wfc_compiler.nodes.base import BaseNode, Block, Entrance, NodeReader, Wiring
from wfc_compiler.nodes.rows import Phase, Table, table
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
    others="private",
    any_of=("onFailure", "finally"),
    forbidden=dict.fromkeys(("catch", "except"), "write `onFailure`"),
)

# fmt: off
# These come first, so that a failure is offered to `onFailure` before `finally`.
HANDLER = table("try with onFailure", """
    trying              branch      recovering  ?any_failed /note_ending
    recovering          branch      cleaning    ?all_ended
    recovering          cancel      draining    /cancel_branches
    failed,exhausted,aborted retry  recovering  ?resumes_handler !succeeded !has_cleaned_up /retry_handler
""")

# A try with no `finally` passes straight through `cleaning` and `closing`. Only `cancel --now` stops one.
TRY = table("try", """
    trying              branch      cleaning    ?all_ended /note_ending
    trying              cancel      draining    /cancel_branches
    draining            cancel      draining
    draining            branch      aborted     ?all_ended ?skips_cleanup /note_ending
    draining            branch      closing     ?all_ended /note_ending
    cleaning            branch      failed      ?all_ended ?cleanup_failed /blame_parts
    cleaning            branch      after       ?all_ended ?succeeded /note_recovery
    cleaning            branch      exhausted   ?all_ended ?gave_up /blame_parts
    cleaning            branch      failed      ?all_ended /blame_parts
    cleaning,closing    cancel      draining    ?skips_cleanup /cancel_branches
    cleaning,closing    cancel      closing
    closing             branch      aborted     ?all_ended /blame_parts
    failed,exhausted,aborted retry  cleaning    ?succeeded /retry_cleanup
    failed,exhausted,aborted retry  trying      ?has_cleaned_up /restart
    failed,exhausted,aborted retry  trying      /retry_steps
""")
# fmt: on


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
        return (TRY,) if self.on_failure is None else (HANDLER, TRY)

    def entrance(self) -> Entrance:
        return Entrance(self.id, Phase.TRYING)

    def wire(self, wiring: Wiring) -> None:
        for block in self.blocks():
            wiring.branch(block)
