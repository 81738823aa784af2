"""The typed events in a run's log. A line's text is for people; programs read its event."""

from typing import Literal

from msgspec import Struct

from wfc_compiler.machine.states import Status
from wfc_runtime.messages import Answer, Severity, Usage


class _Event(Struct, frozen=True, omit_defaults=True):
    pass


class StatusChanged(_Event, frozen=True, tag="status"):
    """Of the line's node, or of the run if the line has none."""

    status: Status


class TurnStarted(_Event, frozen=True, tag="turn"):
    number: int  # 1 for the prompt.


class TurnEnded(_Event, frozen=True, tag="turn_end"):
    how: Literal["finished", "faulted", "suspended"]
    usage: Usage | None = None


class SignalSent(_Event, frozen=True, tag="signal"):
    severity: Severity


class AccessAnswered(_Event, frozen=True, tag="answer"):
    answer: Answer


class ApprovalAnswered(_Event, frozen=True, tag="approval"):
    approved: bool
    choice: str | None = None


class FileJudged(_Event, frozen=True, tag="file"):
    path: str
    value: str | None
    matched: bool
    stale: bool


class RanOutside(_Event, frozen=True, tag="outside"):
    """An agent ran a command that the sandbox did not confine."""

    command: str


class PlanRevised(_Event, frozen=True, tag="revision"):
    to_come: tuple[str, ...]  # The top-level nodes.


class ControlTaken(_Event, frozen=True, tag="control"):
    """A person steered the run in a way that its nodes' own lines do not show."""

    do: Literal["cancel", "resume", "retry"]
    node: str | None = None
    extend: int | None = None
    complete_loop: bool = False
    now: bool = False


LogEvent = (
    StatusChanged
    | ControlTaken
    | TurnStarted
    | TurnEnded
    | SignalSent
    | AccessAnswered
    | ApprovalAnswered
    | FileJudged
    | PlanRevised
    | RanOutside
)
Parts = tuple[str | int, ...]  # A text in pieces, where a number stands for the text of that line of the log.
