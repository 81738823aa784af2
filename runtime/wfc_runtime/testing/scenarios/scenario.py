"""A scenario as data. `scenario_format` describes each field."""

from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType

from wfc_compiler.ir import Signal
from wfc_compiler.machine.states import Status
from wfc_runtime.core.state import PauseReason, RunStatus
from wfc_runtime.testing.scenarios.outcomes import Kind

Fault = Literal["crash", "provider", "fatal"]
PollOutcome = Literal["idle", "new-activity", "terminal-state"]
Decision = Literal["approve", "reject", "none"]
Verb = Literal["pause", "cancel", "resume", "reply", "allow", "deny", "approve", "reject", "retry", "revise"]


class Part(Struct, frozen=True, omit_defaults=True):
    pass


class ScriptedTurn(Part, frozen=True):
    output: str = ""
    signal: Signal | None = None
    message: str = ""
    result: dict[str, Any] | UnsetType | None = UNSET  # If unset, a turn that succeeds gives a plain one.
    exit_code: int | None = None
    fault: Fault | None = None
    asks: str | None = None
    tokens: int = 0
    cost: float = 0
    writes: dict[str, Any] = {}
    duration: float = 0
    times: int = 1


class ScriptedPoll(Part, frozen=True):
    outcome: PollOutcome | None = None  # None for a fault.
    payload: str = ""
    fault: Fault | None = None
    writes: dict[str, Any] = {}
    duration: float = 0
    times: int = 1


class ScriptedAnswer(Part, frozen=True):
    answer: Decision | None = None  # None approves.
    choice: str | None = None
    comment: str = ""
    writes: dict[str, Any] = {}
    duration: float = 0
    times: int = 1


class ScriptedControl(Part, frozen=True):
    do: Verb
    node: str | None = None
    text: str = ""
    extend: int | None = None
    complete_loop: bool = False
    always: bool = False
    now: bool = False
    choice: str | None = None
    comment: str = ""
    limits: dict[str, float] = {}
    steps: tuple[Any, ...] = ()
    at: float | None = None
    during: str | None = None
    times: int = 1


class PromptCheck(Part, frozen=True):
    contains: str | None = None
    lacks: str | None = None
    turn: int | None = None


class Expect(Part, frozen=True):
    status: RunStatus | None = None
    reason: PauseReason | None = None
    order: tuple[str, ...] | None = None
    count: dict[str, int] = {}
    nodes: dict[str, Status] = {}
    outcomes: dict[str, tuple[Kind, ...]] = {}
    never: dict[str, tuple[Kind, ...]] = {}
    prompts: dict[str, tuple[PromptCheck, ...]] = {}
    errors: dict[str, str] = {}


class Scenario(Part, frozen=True):
    description: str = ""
    inputs: dict[str, Any] = {}
    files: dict[str, Any] = {}
    limits: dict[str, float] = {}
    accept_stale_files: bool = False
    steps: dict[str, tuple[ScriptedTurn, ...]] = {}
    watches: dict[str, tuple[ScriptedPoll, ...]] = {}
    approvals: dict[str, tuple[ScriptedAnswer, ...]] = {}
    replies: dict[str, tuple[str, ...]] = {}
    controls: tuple[ScriptedControl, ...] = ()
    expect: Expect = Expect()


Scripted = ScriptedTurn | ScriptedPoll | ScriptedAnswer

# What a node that a scenario leaves out does.
DEFAULT_TURN = ScriptedTurn(signal="success")
DEFAULT_POLL = ScriptedPoll("terminal-state")
DEFAULT_ANSWER = ScriptedAnswer("none")
