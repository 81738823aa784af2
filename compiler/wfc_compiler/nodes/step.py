"""`step`: one agent, in a session of its own."""

from typing import Any, Self

from wfc_compiler.nodes import fields as common
from wfc_compiler.nodes.base import BaseNode, Block, Entrance, NodeReader, Wiring
from wfc_compiler.nodes.conditions import CONDITION, Condition
from wfc_compiler.nodes.rows import LEAF, RETRIES, SETBACK, Phase, Table, table, with_setbacks
from wfc_compiler.schema.records import Field, Record
from wfc_compiler.schema.shapes import TEXT, WORD, Flag, MapOf
from wfc_compiler.values.data import Data
from wfc_compiler.values.expressions import Expression, Template
from wfc_compiler.values.spelling import spell
from wfc_compiler.values.types import STRING, ValueType

FORMAT = Record(
    "a step",
    common.node_fields("step", "Runs one agent in a session of its own.")
    | {
        "agent": Field(WORD, "A bundled agent, an agent file or a program in `wfc.toml`.", required=True),
        "prompt": Field(TEXT, "What the agent is asked to do. Takes templates."),
        "promptFile": Field(WORD, "A file beside the recipe that holds the prompt, in its place.", wfc_only=True),
        "artifacts": Field(
            MapOf(TEXT, "a mapping of names to paths"),
            "Files that later nodes can name as `{{artifacts.NAME}}`. The paths take templates.",
        ),
        "captureOutput": Field(Flag(), "Whether later nodes can read the final message. Default: true."),
        "completion": Field(CONDITION, "Keeps the step open for replies until this matches."),
        "modelId": Field(TEXT, "The model for this step; `auto` inherits the recipe's."),
        "effortLevel": Field(TEXT, "The reasoning effort for this step."),
        "result": common.RESULT,
        "timeout": common.TIMEOUT,
        "retries": common.RETRIES,
    },
    any_of=("prompt", "promptFile"),
    exclusive=("prompt", "promptFile"),
    forbidden={"input": "`input` was removed from the format; put its text in `prompt`"},
    misplaced=common.ON_A_REPEAT,
)

# fmt: off
STEP = table("step", """
    running             faulted     backoff     ?has_attempts_left
    running             faulted     failed
    running             failed      failed
    running             suspended   suspended
    running             asked       asking
    running             recover     ready
    running             cancel      stopping    /stop_work
    waiting             replied     ready       /join_replies
    backoff,suspended   due         ready
    suspended           resume      ready
    ready               proceed     running     ?may_take_turn
    waiting,backoff,suspended cancel aborted
""")

# A reply that is queued earns another turn, but never in place of an answer that the step waits for.
BY_SIGNAL = table("step by signal", """
    running             finished    failed      ?signalled_error
    running             finished    waiting     ?wants_input
    running             finished    ready       ?has_reply
    running             finished    after       /publish
""")

BY_COMPLETION = table("step by completion", """
    running             finished    checking
    checking            matched     waiting     ?has_reply ?signalled_question
    checking            matched     ready       ?has_reply
    checking            matched     after       /publish
    checking            unmatched   failed      ?signalled_error
    checking            unmatched   waiting
    checking            failed      failed
    checking            recover     checking
    checking            cancel      aborted
""")

# These come first, and take the place of the row that would complete the step.
RESULT_BY_SIGNAL = table("step result by signal", """
    running             finished    failed      ?lacks_result !signalled_error !wants_input !has_reply /blame_result
""")

RESULT_BY_COMPLETION = table("step result by completion", """
    checking            matched     failed      ?lacks_result !has_reply /blame_result
""")
# fmt: on


class Step(Data, BaseNode, frozen=True, tag="step"):
    id: str
    agent: str
    prompt: Template
    artifacts: dict[str, Template] = {}
    capture_output: bool = True
    completion: Condition | None = None
    model: str | None = None  # None inherits, as `auto` does.
    effort: str | None = None
    result: ValueType | None = None  # An object.
    timeout: int | float | None = None
    retries: int = 0
    when: Expression | None = None

    @staticmethod
    def format() -> Record:
        return FORMAT

    @classmethod
    def read(cls, fields: NodeReader) -> Self:
        in_file = fields.has("promptFile")
        return cls(
            fields.id,
            when=fields.when,
            agent=fields.get("agent", default=""),
            prompt=fields.template_file("prompt", "promptFile") if in_file else fields.template("prompt", "prompt"),
            artifacts=common.read_templates(fields, "artifact", "artifacts"),
            capture_output=fields.get("captureOutput", default=True),
            completion=Condition.read(fields, "completion"),
            model=common.read_model(fields),
            effort=fields.get("effortLevel") or None,
            result=common.read_result(fields),
            timeout=fields.get("timeout"),
            retries=int(fields.get("retries", default=0)),
        )

    def write(self) -> dict[str, Any]:
        return {
            "agent": self.agent,
            "prompt": spell(self.prompt),
            "artifacts": common.templates_data(self.artifacts),
            "captureOutput": None if self.capture_output else False,
            "completion": self.completion.write() if self.completion else None,
            "modelId": self.model,
            "effortLevel": self.effort,
            "result": common.result_data(self.result),
            "timeout": self.timeout,
            "retries": self.retries or None,
        }

    def blocks(self) -> tuple[Block, ...]:
        return ()

    def values(self) -> dict[str, ValueType]:
        values = {"output": STRING} if self.capture_output else {}
        if self.result:
            values["result"] = self.result
        return values

    def condition(self) -> Condition | None:
        return self.completion

    def tables(self) -> tuple[Table, ...]:
        tables: tuple[Table, ...] = (BY_COMPLETION if self.completion else BY_SIGNAL, STEP, LEAF)
        if self.result:
            tables = (RESULT_BY_COMPLETION if self.completion else RESULT_BY_SIGNAL, *tables)
        return (*with_setbacks(tables), RETRIES, SETBACK) if self.retries else tables

    def entrance(self) -> Entrance:
        return Entrance(self.id, Phase.RUNNING, ("has_room",))

    def wire(self, wiring: Wiring) -> None:
        pass
