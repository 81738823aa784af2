"""Every field of a scenario file."""

from typing import get_args

from wfc_compiler import ir
from wfc_compiler.machine.states import Status
from wfc_compiler.schema.records import Field, Record, Variants
from wfc_compiler.schema.shape_rules import INVALID_VALUE
from wfc_compiler.schema.shapes import (
    SECONDS,
    TEXT,
    WORD,
    Anything,
    Choice,
    Flag,
    ListOf,
    MapOf,
    Number,
    Reading,
    Schema,
    Shape,
)
from wfc_compiler.syntax.source import Value
from wfc_runtime.core.state import PauseReason, RunStatus
from wfc_runtime.testing.scenarios.outcomes import Kind
from wfc_runtime.testing.scenarios.scenario import Decision, Fault, PollOutcome, Verb


class Several:
    """A list that is not empty, or one item that stands for such a list."""

    def __init__(self, item: Shape) -> None:
        self.item, self.label = item, f"{item.label}, or a list"

    def read(self, value: Value, name: str, reading: Reading) -> Value | None:
        if value.data == []:
            reading.reject(INVALID_VALUE, value, f"{name} cannot be an empty list", "add an item, or leave it out")
            return None
        if isinstance(value.data, list):
            return ListOf(self.item).read(value, name, reading)
        item = self.item.read(value, name, reading)
        return item and Value([item], *value.span)

    def schema(self) -> Schema:
        return {"anyOf": [self.item.schema(), ListOf(self.item).schema()]}


class Short:
    """A record, or text that stands for the record with only `key`."""

    def __init__(self, record: Record, key: str) -> None:
        self.record, self.key, self.label = record, key, record.label

    def read(self, value: Value, name: str, reading: Reading) -> Value | None:
        if isinstance(value.data, str):
            value = Value({self.key: value}, *value.span, (Value(self.key, *value.span),))
        return self.record.read(value, name, reading)

    def schema(self) -> Schema:
        return {"anyOf": [self.record.fields[self.key].shape.schema(), self.record.schema()]}


def _record(label: str, fields: dict[str, Field], any_of: tuple[str, ...] = (), one: tuple[str, ...] = ()) -> Record:
    # A misspelt expectation that only warned would be a test that passes for nothing.
    return Record(label, fields, others="refuse", any_of=any_of, exclusive=one)


def _by_node(item: Shape) -> MapOf:
    return MapOf(item, "a mapping by node id")


COUNT, TIME = Number(1, 10**9, whole=True), Number(0, 10**9)
FILES = MapOf(Anything(), "a mapping of paths to contents")
FAULT = Choice(*get_args(Fault))
KINDS = _by_node(Several(Choice(*get_args(Kind))))
TIMES = Field(COUNT, "How many times in a row. Default: 1.")
LIMITS = _record(
    "`limits`",
    {
        "turn_timeout": Field(SECONDS, "Seconds that a turn may take."),
        "max_parallel": Field(COUNT, "Steps that may run at once."),
        "max_turns": Field(COUNT, "Turns in the whole run."),
        "max_time": Field(SECONDS, "Seconds spent running."),
        "max_tokens": Field(COUNT, "Tokens in the whole run."),
        "max_cost": Field(Number(), "US dollars in the whole run."),
    },
)
_WORK = {
    "writes": Field(FILES, "Files written as it ends."),
    "duration": Field(TIME, "Seconds that it takes. Default: 0."),
    "times": TIMES,
}
TURN = _record(
    "a turn",
    {
        "output": Field(TEXT, "The final message."),
        "signal": Field(
            Choice(*get_args(ir.Signal), hints={"warning": "severity `warning` is recorded as `need_input`; use that"}),
            "Left out, the turn sends none.",
        ),
        "message": Field(TEXT, "Goes with the signal or the fault."),
        "result": Field(Anything(), "Fields of its result; the others get plain values. `null` gives no result."),
        "exit_code": Field(Number(0, 255, whole=True), "Of a `run`. Any but 0 fails it."),
        "fault": Field(FAULT, "`crash` is tried again, `provider` pauses the step, `fatal` fails it."),
        "asks": Field(WORD, "Ends the turn on a request for access, such as `shell:npm test`."),
        "tokens": Field(Number(0, 10**15, whole=True), "Tokens used."),
        "cost": Field(Number(0), "US dollars spent."),
    }
    | _WORK,
    one=("fault", "asks"),
)
POLL = _record(
    "a poll",
    {
        "outcome": Field(Choice(*get_args(PollOutcome)), "What the handler found."),
        "payload": Field(TEXT, "The watch's output."),
        "fault": Field(FAULT, "`crash` counts as idle, `provider` pauses the watch, `fatal` fails it."),
    }
    | _WORK,
    any_of=("outcome", "fault"),
    one=("outcome", "fault"),
)
_CHOICE = {"choice": Field(WORD, "One of the approval's `choices`.")}
_COMMENT = {"comment": Field(TEXT, "Goes with the answer.")}
ANSWER = _record(
    "an answer",
    {"answer": Field(Choice(*get_args(Decision)), "With `none`, nobody answers. Default: `approve`.")}
    | _CHOICE
    | _COMMENT
    | _WORK,
)

_NODE = {"node": Field(WORD, "Which node, if several could be meant.")}
_FLAGS: dict[Verb, dict[str, Field]] = {
    "pause": {},
    "cancel": {"now": Field(Flag(), "Skip every `finally`.")},
    "resume": _NODE
    | {
        "extend": Field(COUNT, "More iterations for a loop at its cap."),
        "complete_loop": Field(Flag(), "Accept a paused loop as it stands."),
        "limits": Field(LIMITS, "New limits."),
    },
    "reply": _NODE | {"text": Field(TEXT, "What is said.", required=True)},
    "allow": _NODE | {"always": Field(Flag(), "For the rest of the run.")},
    "deny": _NODE,
    "approve": _NODE | _CHOICE | _COMMENT,
    "reject": _NODE | _COMMENT,
    "retry": _NODE,
    "revise": {"steps": Field(ListOf(Anything(), "a list of nodes"), "The new remaining nodes.", required=True)},
}
_WHEN = {
    "at": Field(TIME, "Send it this many seconds after the start."),
    "during": Field(WORD, "Send it as this node's next turn, poll or wait for an approval begins."),
    "times": TIMES,
}
CONTROL = Variants(
    "a control",
    "do",
    {
        verb: _record(
            f"`{verb}`", {"do": Field(Choice(verb), "The command.", True)} | flags | _WHEN, one=("at", "during")
        )
        for verb, flags in _FLAGS.items()
    },
)
PROMPT = _record(
    "a prompt's check",
    {
        "contains": Field(WORD, "Text that some turn is sent."),
        "lacks": Field(WORD, "Text that no turn is sent."),
        "turn": Field(COUNT, "Look only at this turn of the step, counting from 1 across iterations."),
    },
    any_of=("contains", "lacks"),
)
EXPECT = _record(
    "`expect`",
    {
        "status": Field(Choice(*get_args(RunStatus)), "How the run stands at the end."),
        "reason": Field(Choice(*get_args(PauseReason)), "A reason for which it is paused."),
        "order": Field(ListOf(WORD), "Every step, `run`, watch and approval, in the order that they start."),
        "count": Field(_by_node(Number(0, whole=True)), "How often each node starts."),
        "nodes": Field(_by_node(Choice(*get_args(Status))), "Each node's status in its last iteration."),
        "outcomes": Field(KINDS, "What each node does at some point."),
        "never": Field(KINDS, "What each node does at no point."),
        "prompts": Field(
            _by_node(Several(Short(PROMPT, "contains"))), "What each step or `run` is sent, or each approval asks."
        ),
        "errors": Field(_by_node(WORD), "Text in each node's error."),
    },
)
_SCRIPT = {
    "description": Field(TEXT, "What the scenario shows."),
    "inputs": Field(MapOf(Anything(), "a mapping of names to values"), "The recipe's inputs."),
    "files": Field(FILES, "Files that are there before the run."),
    "limits": Field(LIMITS, "The run's limits."),
    "accept_stale_files": Field(Flag(), "Let a stop file from before the run end a loop."),
    "steps": Field(_by_node(Several(Short(TURN, "output"))), "The turns of each step and `run`. The last repeats."),
    "watches": Field(_by_node(Several(Short(POLL, "outcome"))), "Each watch's polls. The last repeats."),
    "approvals": Field(_by_node(Several(Short(ANSWER, "answer"))), "Each approval's answers. The last repeats."),
    "replies": Field(_by_node(Several(TEXT)), "What each step is told, each time that it waits."),
    "controls": Field(ListOf(CONTROL, "a list of controls"), "Commands to the run, in order."),
    "expect": Field(EXPECT, "What must hold at the end."),
}
CASE = _record("a case", _SCRIPT)
SCENARIO = _record(
    "a scenario",
    {"recipe": Field(WORD, "A path from this file's folder, or a name.")}
    | _SCRIPT
    | {"cases": Field(MapOf(CASE, "a mapping of names to cases"), "Scenarios that each add to the keys above.")},
)


def json_schema() -> Schema:
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": "wfc scenario"} | SCENARIO.schema()
