"""What goes into the core, and the commands that come out of it besides turns and polls."""

from typing import Any, Literal, NamedTuple

from msgspec import Struct

from wfc_compiler.machine.plan import Plan
from wfc_runtime.core.log import LogEvent
from wfc_runtime.core.state import Iterations, Side, Stamp, Verdict
from wfc_runtime.messages import Access, Answer, LogKind, Poll, PollResult, Scope, Severity, Turn, TurnResult, Work


class CheckFile(Work, frozen=True, kw_only=True):
    path: str
    keys: tuple[str, ...]
    any_of: tuple[Any, ...]


class Branch(NamedTuple):
    """Of a parallel, by its node; or an item, by its forEach and its own iterations."""

    node: str
    iterations: Iterations
    copy: str


class Fork(Work, frozen=True, kw_only=True):
    """Record the files that these branches' copies are to start from."""

    branches: tuple[Branch, ...]


class Merge(Work, frozen=True, kw_only=True):
    branch: Branch
    keep: Side | None = None  # Settles any conflict.


class Stop(Struct, frozen=True):
    """End a piece of work and all its processes, then report `Stopped`."""

    node: str
    serial: int


class KillAll(Struct, frozen=True):
    """End what completed steps left running."""


AnyWork = Turn | Poll | CheckFile | Fork | Merge
Command = AnyWork | Stop | KillAll


class FileChecked(Struct, frozen=True):
    verdict: Verdict
    changed: int  # The file's change time,
    checked: int  # and the file system's clock, which by now has passed it.
    stamp: Stamp | None = None  # None where there is no real file, so that `changed` alone tells if it is fresh.


class Forked(Struct, frozen=True):
    copies: tuple[str, ...]


class Merged(Struct, frozen=True):
    notes: tuple[str, ...] = ()


class Conflicted(Struct, frozen=True):
    """Nothing was merged."""

    branch: str
    paths: tuple[str, ...]
    more: int = 0


class Stopped(Struct, frozen=True):
    pass


Result = TurnResult | PollResult | FileChecked | Forked | Merged | Conflicted


class Report(Struct, frozen=True):
    """News from a piece of work. It is dropped if the node has moved on."""

    node: str
    serial: int


class Done(Report, frozen=True):
    result: Result | Stopped


class Signalled(Report, frozen=True):
    severity: Severity
    message: str
    overriding: bool = False


class SessionOpened(Report, frozen=True):
    session: str


class Stamped(Report, frozen=True):
    """The stop files, by absolute path, just before the work or just after it."""

    stamps: dict[str, Stamp]
    has_ended: bool


class Logged(Report, frozen=True):
    kind: LogKind
    text: str
    event: LogEvent | None = None


class Answered(Report, frozen=True):
    """A request for access was answered at the terminal, within the turn."""

    answer: Answer
    always: bool


class AnswerSpent(Report, frozen=True):
    """An answer that covered a single call has been used."""

    answer: Answer


class AccessRefused(Report, frozen=True):
    """The work went without something, and no person chose so."""

    access: Access
    reason: str


class Blocked(Report, frozen=True):
    """The sandbox kept a command from something."""

    reason: str
    rule: str | None  # What would open it.


class Tick(Struct, frozen=True):
    """Time has passed."""

    slept: float = 0  # Seconds of it for which the machine was asleep.
    put_back: float = 0  # Seconds by which the clock was set back.


class Adopted(Struct, frozen=True):
    """Whatever was in flight is gone, because its driver died or was told to stop, or because there was none."""

    interrupted: bool


class Revised(Struct, frozen=True):
    plan: Plan
    vetted: bool
    warnings: tuple[str, ...] = ()  # The compiler's.
    account: str = ""  # Who changed what, in words.


class Control(Struct, frozen=True, omit_defaults=True, tag=str.lower):
    """A person's request. It is accepted whole, or refused with nothing changed.

    A `node` is an id, or `ID#2.1` for one iteration. A `question` is a pause's, and keeps the control to that pause.
    """


class PauseRun(Control, frozen=True):
    pass


class Cancel(Control, frozen=True):
    by: str | None = None  # Who asked for it.
    now: bool = False  # Skip every `finally`.


class Resume(Control, frozen=True):
    node: str | None = None
    extend: int | None = None
    complete_loop: bool = False
    limits: dict[str, float | None] = {}  # Changes to the run's limits, by name.
    question: int | None = None
    keep: Side | None = None  # For a merge that conflicts.


class Reply(Control, frozen=True):
    text: str
    node: str | None = None
    turn: int | None = None  # The turn whose question this answers.
    question: int | None = None
    is_guidance: bool = False  # It was written for a step at work, so it must answer no question.


class Permit(Control, frozen=True):
    verdict: Literal["allow", "deny"]
    node: str | None = None
    always: bool = False
    access: Access | None = None  # The request that this answers.
    question: int | None = None
    scope: Scope = "same"


class Approve(Control, frozen=True):
    approved: bool  # False rejects.
    node: str | None = None
    choice: str | None = None
    comment: str = ""
    question: int | None = None


class Retry(Control, frozen=True):
    node: str | None = None


Event = Report | Tick | Adopted | Revised | Control
