"""`run`: a command line, with no agent."""

import re
from collections.abc import Mapping
from typing import Any, Literal, Self, get_args

from wfc_compiler.nodes import fields as common
from wfc_compiler.nodes.base import BaseNode, Block, Entrance, NodeReader, Wiring
from wfc_compiler.nodes.rows import LEAF, RETRIES, SETBACK, Phase, Table, table, with_setbacks
from wfc_compiler.schema.records import Field, Record
from wfc_compiler.schema.shapes import TEXT, WORD, Choice, Flag, MapOf
from wfc_compiler.values.data import Data
from wfc_compiler.values.expressions import Expression, Template
from wfc_compiler.values.spelling import spell
from wfc_compiler.values.types import INTEGER, STRING, ValueType

FailurePolicy = Literal["fail", "continue"]
_EVAL = re.compile(r'\s*eval "\$(\w+)"\s*')

FORMAT = Record(
    "a run",
    common.node_fields("run", "Runs a command line, using no agent.", wfc_only=True)
    | {
        "command": Field(WORD, "The line that the shell runs. No templates.", required=True),
        "env": Field(MapOf(TEXT, "a mapping of names to text"), "Variables to set. The values take templates."),
        "stdin": Field(TEXT, "Its standard input. Takes templates."),
        "result": common.RESULT,
        "onFailure": Field(Choice(*get_args(FailurePolicy)), "Whether a failure ends the run. Default: `fail`."),
        "sandbox": Field(Flag(), "Whether it is confined as a step's commands are. Default: false."),
        "timeout": common.TIMEOUT,
        "retries": common.RETRIES,
    },
    others="private",
    forbidden={"args": "put the arguments in the `command` string"},
    misplaced=common.ON_A_REPEAT,
)

# fmt: off
RUN = table("run", """
    running             finished    failed      ?lacks_result /blame_result
    running             finished    after       /publish
    running             failed      failed
    running             suspended   suspended
    running             asked       asking
    running             recover     ready
    running             cancel      stopping    /stop_work
    suspended           due         ready
    suspended           resume      ready
    suspended           cancel      aborted
    ready               proceed     running     ?may_take_turn
""")

# A reference that has no value is the recipe's fault and not the command's, so it is never excused.
CONTINUE = table("run that continues", """
    setback             proceed     after       ?is_excusable /carry_on
""")
# fmt: on


class RunNode(Data, BaseNode, frozen=True, tag="run"):
    id: str
    command: str
    env: dict[str, Template] = {}
    stdin: Template = ()
    result: ValueType | None = None  # An object.
    on_failure: FailurePolicy = "fail"
    sandbox: bool = False
    timeout: int | float | None = None
    retries: int = 0
    when: Expression | None = None

    @staticmethod
    def format() -> Record:
        return FORMAT

    @classmethod
    def read(cls, fields: NodeReader) -> Self:
        return cls(
            fields.id,
            when=fields.when,
            command=fields.get("command", default=""),
            env=common.read_templates(fields, "value", "env"),
            stdin=fields.template("value", "stdin"),
            result=common.read_result(fields),
            on_failure=fields.get("onFailure", default="fail"),
            sandbox=fields.get("sandbox", default=False),
            timeout=fields.get("timeout"),
            retries=int(fields.get("retries", default=0)),
        )

    def write(self) -> dict[str, Any]:
        return {
            "command": self.command,
            "env": common.templates_data(self.env),
            "stdin": spell(self.stdin) or None,
            "result": common.result_data(self.result),
            "onFailure": self.on_failure,
            "sandbox": self.sandbox or None,
            "timeout": self.timeout,
            "retries": self.retries or None,
        }

    def line(self, env: Mapping[str, str]) -> str:
        """What is run. `eval "$NAME"` stands for its value, so that rules and people judge the real command."""
        evaluated = _EVAL.fullmatch(self.command)
        return env.get(evaluated[1], self.command) if evaluated else self.command

    def blocks(self) -> tuple[Block, ...]:
        return ()

    def values(self) -> dict[str, ValueType]:
        values = {"output": STRING, "exitCode": INTEGER}
        if self.result:
            values["result"] = self.result
        return values

    def tables(self) -> tuple[Table, ...]:
        setbacks = [RETRIES] if self.retries else []
        if self.on_failure == "continue":
            setbacks.append(CONTINUE)
        return (*with_setbacks((RUN, LEAF)), *setbacks, SETBACK) if setbacks else (RUN, LEAF)

    def entrance(self) -> Entrance:
        return Entrance(self.id, Phase.RUNNING, ("has_room",))

    def wire(self, wiring: Wiring) -> None:
        pass
