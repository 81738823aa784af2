"""`repeat`: a loop with a cap, and maybe a condition that ends it sooner."""

from typing import Any, Literal, Self, get_args

from wfc_compiler.nodes import fields as common
from wfc_compiler.nodes.base import BaseNode, Block, Entrance, NodeReader, Wiring, enter_first
from wfc_compiler.nodes.conditions import CONDITION, Condition, Contains
from wfc_compiler.nodes.rows import Phase, Table, table
from wfc_compiler.schema.records import Field, Record
from wfc_compiler.schema.shapes import TEXT, Choice, Number
from wfc_compiler.values.data import Data
from wfc_compiler.values.expressions import Expression
from wfc_compiler.values.spelling import spell, spell_expression
from wfc_compiler.values.types import INTEGER, ValueType

CapPolicy = Literal["abort", "continue", "pause"]

FORMAT = Record(
    "a repeat",
    common.node_fields("repeat", "Runs its body until a condition matches or a cap is reached.")
    | {
        "steps": Field(common.NODES, "The body, which runs at least once.", required=True),
        "maxIterations": Field(Number(1, 1000, whole=True), "The cap on iterations.", required=True),
        "onMaxIterations": Field(
            Choice(*get_args(CapPolicy)),
            "At the cap: `abort` the run, `continue` after the loop, or `pause` for a person.",
            required=True,
        ),
        "stopCondition": Field(CONDITION, "Tested after each iteration. Not together with `stopWhen`."),
        "stopWhen": Field(TEXT, "`WATCH.terminal` or `{{ID.output}} contains TEXT`, tested after each iteration."),
        "until": Field(
            common.EXPRESSION, "Tested after each iteration, in place of `stopWhen` or `stopCondition`.", wfc_only=True
        ),
    },
    exclusive=("stopCondition", "stopWhen", "until"),
)

# fmt: off
REPEAT = table("repeat", """
    checking            unmatched   again       ?below_cap
    checking            recover     checking
    checking            cancel      aborted
    aborted             retry       checking
    again               cancel      shelved
    shelved             retry       again
""")

UNTIL = table("repeat until", """
    checking            matched     after
    checking            failed      failed
    failed              retry       checking
""")

UNTIL_FILE = table("repeat until a file", """
    checking            stale       stale
    stale               resume      again       ?below_cap
    stale               complete    after       /waive_condition
    stale               cancel      aborted
""")

# These come last, and so take what `?below_cap` turns away. Only a loop with a stop file is ever `stale`.
AT_CAP: dict[CapPolicy, Table] = {
    "abort": table("abort at the cap", """
        checking        unmatched   exhausted   /reach_cap
        stale           resume      exhausted   /reach_cap
        exhausted       retry       again       /restart
    """),
    "continue": table("continue at the cap", """
        checking        unmatched   after       /reach_cap
        stale           resume      after       /reach_cap
    """),
    "pause": table("pause at the cap", """
        checking        unmatched   capped      /reach_cap
        stale           resume      capped      /reach_cap
        capped          extend      again
        capped          complete    after       /waive_condition
        capped          cancel      aborted
    """),
}
# fmt: on


class Repeat(Data, BaseNode, frozen=True, tag="repeat"):
    id: str
    children: Block
    max_iterations: int
    on_max_iterations: CapPolicy
    until: Condition | None = None
    when: Expression | None = None

    @staticmethod
    def format() -> Record:
        return FORMAT

    @classmethod
    def read(cls, fields: NodeReader) -> Self:
        return cls(
            fields.id,
            when=fields.when,
            until=_read_until(fields),
            children=fields.block("steps"),
            max_iterations=int(fields.get("maxIterations", default=1)),
            on_max_iterations=fields.get("onMaxIterations", default="abort"),
        )

    def write(self) -> dict[str, Any]:
        return {
            "maxIterations": self.max_iterations,
            "onMaxIterations": self.on_max_iterations,
            **(_write_until(self.until) if self.until else {}),
            "steps": common.block_data(self.children),
        }

    def blocks(self) -> tuple[Block, ...]:
        return (self.children,)

    def values(self) -> dict[str, ValueType]:
        return {"iteration": INTEGER}

    def condition(self) -> Condition | None:
        return self.until

    def tables(self) -> tuple[Table, ...]:
        if not self.children:
            return ()
        tables = [REPEAT]
        if self.until:
            tables.append(UNTIL)
        if self.until and self.until.file:
            tables.append(UNTIL_FILE)
        return *tables, AT_CAP[self.on_max_iterations]

    def entrance(self) -> Entrance:
        return enter_first(self, self.children)

    def wire(self, wiring: Wiring) -> None:
        if self.children:
            wiring.chain(self.children, Phase.CHECKING)
            wiring.start(Phase.AGAIN, self.children[0], before=("next_iteration",))


def _read_until(fields: NodeReader) -> Condition | None:
    if fields.has("stopCondition"):
        return Condition.read(fields, "stopCondition")
    if expression := fields.expression("condition", "until"):
        return Condition(expression=expression)
    if not (stop_when := fields.stop_when("stopWhen")):
        return None
    reference, text = stop_when
    return Condition(terminal=text) if reference is None else Condition(contains=Contains(reference, text))


def _write_until(until: Condition) -> dict[str, Any]:
    if until.expression:
        return {"until": spell_expression(until.expression)}
    if until.contains:
        return {"stopWhen": f"{spell((until.contains.reference,))} contains {until.contains.text}"}
    if until.terminal is not None:
        return {"stopWhen": f"{until.terminal}.terminal"}
    return {"stopCondition": until.write()}
