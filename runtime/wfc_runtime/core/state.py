"""Everything that is stored about a run, apart from its plan and its agents."""

from typing import Any, Literal

from msgspec import Struct

from wfc_compiler.ir import Signal
from wfc_compiler.machine.states import Status
from wfc_runtime.config import Limits
from wfc_runtime.messages import Access, Answer, LogKind, Usage

RunStatus = Literal["running", "paused", "completed", "failed", "aborted"]
PauseReason = Literal[
    "need_input",
    "requested",
    "max_iterations",
    "stale_file",
    "interrupted",
    "provider",
    "timeout",
    "permission",
    "budget",
]
FINAL: frozenset[RunStatus] = frozenset({"completed", "failed", "aborted"})


class Settings(Struct, frozen=True, omit_defaults=True):
    """What a run was launched with."""

    roots: tuple[str, ...]  # The first is the workspace.
    inputs: dict[str, str] = {}
    model: str | None = None
    effort: str | None = None
    limits: Limits = Limits()
    accept_stale_files: bool = False
    since: int = 0  # The file system's clock when the run was created, in nanoseconds.
    project: str | None = None  # Where its settings and agents come from, if the run works in a worktree.
    trusted: bool = False
    functions: tuple[str, ...] = ()  # Agents that are Python functions, so only their program can drive it.
    dry: bool = False  # Its agents and watches were scripted.


class RunState(Struct, omit_defaults=True):
    """The run as a whole. Written with every commit, so it stays small."""

    status: RunStatus = "running"
    root: str = "start"  # The root region's state.
    label: str | None = None
    pause_requested: bool = False
    interrupted: bool = False
    clock: float = 0  # When the last event came.
    seconds: float = 0  # Spent running.
    turns: int = 0
    steps: int = 0  # Completed.
    usage: Usage = Usage()
    serial: int = 0  # Of the last piece of work.
    log_size: int = 0
    answers: tuple[Answer, ...] = ()  # Those that cover the rest of the run.
    unvetted: tuple[str, ...] = ()  # Nodes that a model brought in.
    changed_files: tuple[str, ...] | None = None  # Set while the run is at rest, in a git workspace.


class Execution(Struct, omit_defaults=True):
    """One node in one iteration."""

    node: str = ""
    iterations: tuple[int, ...] = ()
    status: Status = "pending"
    started: float = 0
    ended: float | None = None
    first_line: int = 0  # Its part of the log.
    last_line: int | None = None
    error: str | None = None
    serial: int | None = None  # Of its work in flight.
    due: float | None = None
    # Texts are stored once, in the log, and the entry points at them.
    text: str | None = None  # What the current turn was sent.
    text_line: int | None = None
    output: str | None = None
    output_line: int | None = None
    # Steps.
    turn: int = 0  # Counts prompts and replies, not attempts.
    signal: Signal | None = None
    message: str = ""  # Came with the signal.
    asked: bool = False
    overridden: bool = False  # The step set its own status.
    replies: tuple[str, ...] = ()
    session: str | None = None
    sent: bool = False  # The current text has reached that session.
    faults: int = 0
    artifacts: dict[str, str] | None = None
    usage: Usage | None = None
    # Steps and watches.
    reason: Literal["provider", "timeout"] | None = None
    detail: str = ""  # Of why it is suspended, or of what it asks for.
    access: Access | None = None
    answers: tuple[Answer, ...] = ()
    answered: Answer | None = None
    config: dict[str, Any] | None = None
    # Loops; a parallel counts 1 once it has forked.
    count: int = 0
    extra: int = 0
    checked_at: int = 0  # The file system's clock at the last look at the stop file.


class Verdict(Struct, frozen=True):
    path: str
    value: str | None  # As JSON, shortened; None if the file or the key was not there.
    matched: bool


class NodeState(Struct, omit_defaults=True):
    """What is kept about a node from one iteration to the next."""

    node: str
    region: str | None = None  # For a branch, its region's state.
    cursor: Any = None
    latched: bool = False
    artifacts: dict[str, str] = {}
    published: int = 0  # Orders the artifacts of different steps.
    fresh_since: int = 0  # The file system's clock when the loop last completed.
    verdict: Verdict | None = None
    # For the summary.
    capped: int = 0
    waived: int = 0
    timed_out: int = 0
    unread: tuple[str, ...] = ()


class Line(Struct, frozen=True):
    """One line of a run's append-only log."""

    number: int
    time: float
    node: str | None
    iterations: tuple[int, ...]
    kind: LogKind
    text: str


class Pause(Struct, frozen=True):
    node: str | None
    reason: PauseReason
    message: str
