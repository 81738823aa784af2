"""`watch`: polls something outside until it changes."""

from typing import Any, Self

from wfc_compiler.diagnostics.rule import either
from wfc_compiler.nodes import fields as common
from wfc_compiler.nodes.base import BaseNode, Block, Entrance, NodeReader, Wiring
from wfc_compiler.nodes.rows import LEAF, Phase, Table, table
from wfc_compiler.schema.records import Field, Record, Variants
from wfc_compiler.schema.shapes import SECONDS, TEXT, WORD, Anything, Flag, ListOf, MapOf, Number
from wfc_compiler.values.data import Data
from wfc_compiler.values.expressions import Expression, Template
from wfc_compiler.values.types import BOOLEAN, STRING, ValueType

_ON_THE_WATCH = {"idleTimeoutSec": "move it out of `config`, onto the watch itself"}

COMMAND_CONFIG = Record(
    "a `command` watch's config",
    {
        "command": Field(WORD, "The command line that is run for each poll. No templates.", required=True),
        "pollIntervalSec": Field(Number(10), "Seconds between polls. Default: 60."),
        "commandTimeoutSec": Field(SECONDS, "Seconds after which one poll is killed, and counts as idle."),
    },
    others="keep",
    forbidden={"args": "put the arguments in the `command` string"},
    misplaced=_ON_THE_WATCH,
)
GITHUB_CONFIG = Record(
    "a `github-pr` watch's config",
    {
        "url": Field(WORD, "The pull request's URL. Takes templates."),
        "prRef": Field(WORD, "A JSON file in the workspace whose `url` names the pull request. Takes templates."),
        "pollIntervalSec": Field(Number(30), "Seconds between polls. Default: 60."),
        "includeOwnActivity": Field(Flag(), "Whether your own comments wake the watch. Default: false."),
        "ignoreAuthors": Field(ListOf(TEXT), "Logins whose activity never wakes the watch."),
        "commandTimeoutSec": Field(SECONDS, "Seconds allowed for each call of `gh`."),
    },
    any_of=("url", "prRef"),
    misplaced=_ON_THE_WATCH,
)
HANDLERS = {"command": COMMAND_CONFIG, "github-pr": GITHUB_CONFIG}


def _format(config: Record | None) -> Record:
    any_config = MapOf(Anything(), "a mapping")
    in_config = dict.fromkeys([*COMMAND_CONFIG.fields, "url", "prRef"], "move it into `config`")
    return Record(
        "a watch",
        common.node_fields("watch", "Polls something outside until it changes, using no agent.")
        | {
            "handler": Field(WORD, f"{either(HANDLERS)}.", required=True),
            "config": Field(config or any_config, "The handler's settings.", required=config is not None),
            "idleTimeoutSec": Field(SECONDS, "Seconds without activity after which the watch ends as terminal."),
        },
        misplaced=common.ON_A_REPEAT | in_config,
    )


FORMAT = Variants(
    "a watch", "handler", {name: _format(config) for name, config in HANDLERS.items()}, other=_format(None)
)

# fmt: off
# These come before WATCH's rows, so that the timeout is looked at first. A run that was stopped or asleep at the
# deadline polls once more.
TIMEOUT = table("watch timeout", """
    polling             quiet       after       ?idle_too_long /time_out
    idle                due         after       ?idle_too_long !overslept /time_out
    idle                recover     ready       ?idle_too_long
""")

WATCH = table("watch", """
    polling             activity    after
    polling             terminal    after       /latch
    polling             quiet       ready       ?held
    polling             quiet       idle
    polling             failed      failed
    polling             suspended   suspended
    polling             asked       asking
    polling             recover     ready
    polling             cancel      stopping    /stop_work
    idle                due         ready
    idle                pause       ready
    suspended           due         ready
    suspended           resume      ready
    ready               proceed     polling     !held
    idle,suspended      cancel      aborted
""")
# fmt: on


class Watch(Data, BaseNode, frozen=True, tag="watch"):
    id: str
    handler: str
    templates: dict[str, Template] = {}  # The config's top-level strings.
    data: dict[str, Any] = {}  # The rest of the config.
    idle_timeout: int | float | None = None
    when: Expression | None = None

    @staticmethod
    def format() -> Variants:
        return FORMAT

    @classmethod
    def read(cls, fields: NodeReader) -> Self:
        handler = fields.get("handler", default="")
        templates: dict[str, Template] = {}
        data = {}
        for key, value in fields.get("config", default={}).items():
            if not isinstance(value, str):
                data[key] = value
            elif key == handler == "command":
                templates[key] = (value,)  # It goes to a shell, so nothing is ever put into it.
            else:
                templates[key] = fields.template("config", "config", key)
        return cls(fields.id, handler, templates, data, fields.get("idleTimeoutSec"), fields.when)

    def write(self) -> dict[str, Any]:
        config = (common.templates_data(self.templates) or {}) | self.data
        return {"handler": self.handler, "config": config, "idleTimeoutSec": self.idle_timeout}

    def blocks(self) -> tuple[Block, ...]:
        return ()

    def values(self) -> dict[str, ValueType]:
        return {"output": STRING, "terminal": BOOLEAN}

    def tables(self) -> tuple[Table, ...]:
        return (TIMEOUT, WATCH, LEAF) if self.idle_timeout else (WATCH, LEAF)

    def entrance(self) -> Entrance:
        return Entrance(self.id, Phase.POLLING)

    def wire(self, wiring: Wiring) -> None:
        pass
