"""Every field of a recipe. The parser, `wfc schema` and the tables in docs/recipes.md all come from here."""

from typing import get_args

from wfc_compiler import ir
from wfc_compiler.diagnostics.rule import either
from wfc_compiler.schema.records import Field, Record, Variants
from wfc_compiler.schema.shapes import Anything, Choice, Flag, ListOf, MapOf, Named, Number, Schema, Text

TEXT, WORD, SECONDS = Text(), Text(may_be_empty=False), Number()
NODES = ListOf(Named("node", lambda: NODE), "a list of nodes")

FILE_CHECK = Record(
    "a `fileCheck`",
    {
        "path": Field(WORD, "A JSON file inside the workspace. Takes templates.", required=True),
        "jsonPath": Field(TEXT, "Keys joined by dots, such as `review.verdict`; `$` is the whole file.", required=True),
        "value": Field(
            Anything(if_empty_list="a list means any one of its items; write `[[]]` to match an empty list"),
            "What must be there. A list means any one of its items.",
            required=True,
        ),
    },
    others="refuse",
)
CONDITION = Record(
    "a stop condition",
    {
        "containsText": Field(WORD, "Matches when the latest output contains this text, in the same case."),
        "completionSignal": Field(
            Choice(*get_args(ir.Signal), hints={"warning": "severity `warning` is recorded as `need_input`; use that"}),
            "Matches when the latest step ended with this signal.",
        ),
        "fileCheck": Field(FILE_CHECK, "Matches when a JSON file holds a given value."),
    },
    any_of=("containsText", "completionSignal", "fileCheck"),
)


def _node(kind: str, description: str) -> dict[str, Field]:
    return {
        "type": Field(Choice(kind), description, required=True),
        "id": Field(WORD, "A name that no other node of the recipe has.", required=True),
    }


_ON_A_REPEAT = dict.fromkeys(("stopWhen", "stopCondition", "maxIterations"), "it belongs on an enclosing `repeat`")

STEP = Record(
    "a step",
    _node("step", "Runs one agent in a session of its own.")
    | {
        "agent": Field(WORD, "A bundled agent, an agent file or a program in `wfc.toml`.", required=True),
        "prompt": Field(TEXT, "What the agent is asked to do. Takes templates.", required=True),
        "artifacts": Field(
            MapOf(TEXT, "a mapping of names to paths"),
            "Files that later nodes can name as `{{artifacts.NAME}}`. The paths take templates.",
        ),
        "captureOutput": Field(Flag(), "Whether later nodes can read the final message. Default: true."),
        "completion": Field(CONDITION, "Keeps the step open for replies until this matches."),
        "modelId": Field(TEXT, "The model for this step; `auto` inherits the recipe's."),
        "effortLevel": Field(TEXT, "The reasoning effort for this step."),
    },
    forbidden={"input": "`input` was removed from the format; put its text in `prompt`"},
    misplaced=_ON_A_REPEAT,
)
SEQUENCE = Record(
    "a sequence",
    _node("sequence", "Runs nodes one after another.") | {"steps": Field(NODES, "The nodes, in order.", required=True)},
)
REPEAT = Record(
    "a repeat",
    _node("repeat", "Runs its body until a condition matches or a cap is reached.")
    | {
        "steps": Field(NODES, "The body, which runs at least once.", required=True),
        "maxIterations": Field(Number(1, 1000, whole=True), "The cap on iterations.", required=True),
        "onMaxIterations": Field(
            Choice(*get_args(ir.CapPolicy)),
            "At the cap: `abort` the run, `continue` after the loop, or `pause` for a person.",
            required=True,
        ),
        "stopCondition": Field(CONDITION, "Tested after each iteration. Not together with `stopWhen`."),
        "stopWhen": Field(TEXT, "`WATCH.terminal` or `{{ID.output}} contains TEXT`, tested after each iteration."),
    },
    exclusive=("stopCondition", "stopWhen"),
)
PARALLEL = Record(
    "a parallel",
    _node("parallel", "Runs branches at the same time.")
    | {
        "branches": Field(NODES, "One node for each branch.", required=True),
        "joinPolicy": Field(
            Choice(*get_args(ir.JoinPolicy)),
            "`all` stops at the first failure, `allSettled` waits for every branch, `any` stops at the first success.",
            required=True,
        ),
    },
)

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


def _watch(config: Record | None) -> Record:
    any_config = MapOf(Anything(), "a mapping")
    return Record(
        "a watch",
        _node("watch", "Polls something outside until it changes, using no agent.")
        | {
            "handler": Field(WORD, f"{either(HANDLERS)}.", required=True),
            "config": Field(config or any_config, "The handler's settings.", required=config is not None),
            "idleTimeoutSec": Field(SECONDS, "Seconds without activity after which the watch ends as terminal."),
        },
        misplaced=_ON_A_REPEAT | dict.fromkeys([*COMMAND_CONFIG.fields, "url", "prRef"], "move it into `config`"),
    )


WATCH = _watch(None)
NODE: Variants = Variants(
    "a node",
    "type",
    {
        "step": STEP,
        "sequence": SEQUENCE,
        "repeat": REPEAT,
        "parallel": PARALLEL,
        "watch": Variants("a watch", "handler", {name: _watch(c) for name, c in HANDLERS.items()}, other=WATCH),
    },
    hints={
        "include": "wfc does not support `include` nodes; copy the other recipe's steps into a `sequence`",
        "loop": "did you mean `repeat`?",
    },
)
RECIPE = Record(
    "a recipe",
    {
        "name": Field(WORD, "What runs of this recipe are called.", required=True),
        "description": Field(TEXT, "What the recipe is for."),
        "inputs": Field(
            MapOf(TEXT, "a mapping of names to hints"),
            "The values to give at launch, each with a hint such as `prompt`, `file` or `string`.",
        ),
        "modelId": Field(TEXT, "The model for steps that name none; `auto` inherits the launch's."),
        "effortLevel": Field(TEXT, "The reasoning effort for steps that name none."),
        "steps": Field(NODES, "The top-level nodes, in order.", required=True),
    },
    tolerated=("injectOriginalUserRequest", "planRevision"),
)
REVISION = Record("a revision", {"steps": RECIPE.fields["steps"]}, tolerated=(*RECIPE.fields, *RECIPE.tolerated))


def json_schema() -> Schema:
    """Draft 7, which every editor reads."""
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Workflow recipe"}
    return head | RECIPE.schema() | {"definitions": {"node": NODE.schema()}}
