"""What is stored about a run, apart from its plan and its agents."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

from wfc_compiler.machine.states import Status
from wfc_runtime.config import Limits, WorktreeTable
from wfc_runtime.core.log import LogEvent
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
    "conflict",
    "workspace",
    "approval",
]
CaveatKind = Literal[
    "capped", "waived", "timed_out", "unread", "refused", "blocked", "item_failed", "recovered", "unfinished"
]
Side = Literal["workspace", "copy"]  # Of a merge.
FINAL: frozenset[Status] = frozenset({"completed", "failed", "aborted"})
CAVEAT_PLACES = 20

Iterations = tuple[int, ...]  # One number for each loop around a node, outermost first.
Executions = Mapping[tuple[str, Iterations], "Execution"]  # The live ones, by node and iterations.


class Checkpointing(Struct, frozen=True, omit_defaults=True):
    prefix: str  # Of the workspace's paths in its repository: "" at the top, and otherwise with a slash at the end.
    max_file_bytes: int
    copies: str  # The folder for its isolated copies.
    functions: bool = False  # Python functions take checkpoints too.

    def folder_of(self, copy: str) -> str:
        """What stands for the workspace in that copy."""
        return f"{self.copies}/{copy}/{self.prefix}".removesuffix("/")


class Remote(Struct, frozen=True):
    """For a run whose workers share no disk with its launcher."""

    repository: str  # The launcher's `origin`, in a form that is the same for every way of reaching it.
    start: str  # The checkpoint that was taken at launch.
    published: tuple[str, ...]  # Commits that `origin` had, and that were therefore not sent.
    umask: int
    folders: tuple[str, ...] = ()  # Where its workers have worked.


class Launch(Struct, frozen=True, omit_defaults=True):
    """What a person gave that the other settings do not show, for a rerun to give again."""

    recipe: str | None = None  # Its name or file; None if it came as text.
    choices: dict[str, Any] = {}  # Of agents and rules.
    limits: dict[str, float | None] = {}
    label: str | None = None
    checkpoints: bool | None = None
    recipe_digest: str = ""  # To tell whether it has been edited since.
    inputs: tuple[str, ...] | None = None  # Those that were given, and did not take their defaults.
    functions: dict[str, str] = {}  # A digest of each Python function that stands for an agent.


class Settings(Struct, frozen=True, omit_defaults=True):
    """What a run was launched with."""

    roots: tuple[str, ...]  # The first is the workspace.
    inputs: dict[str, Any] = {}
    model: str | None = None
    effort: str | None = None
    limits: Limits = Limits()
    accept_stale_files: bool = False
    since: int = 0  # The file system's clock when the run was created, in nanoseconds.
    project: str | None = None  # Where its settings and agents come from, if the run works in a worktree.
    trusted: bool = False
    functions: tuple[str, ...] = ()  # Agents that are Python functions, so only their program can drive it.
    dry: bool = False  # Its agents and watches were scripted.
    checkpoints: Checkpointing | None = None
    worktree: WorktreeTable = WorktreeTable()
    launch: Launch | None = None
    rerun_of: str | None = None
    run_id: str = ""
    remote: Remote | None = None


class Cancellation(Struct, frozen=True, omit_defaults=True):
    at: float
    by: str | None = None
    now: bool = False  # No `finally` may run.
    cleans_up: bool = False  # One had to, so what steps left running is ended only after it.


class FileSummary(Struct, frozen=True, omit_defaults=True):
    changes: dict[str, Literal["added", "modified", "deleted", "renamed"]] = {}
    more: int = 0  # That `changes` leaves out.
    notes: tuple[str, ...] = ()


class Stamp(Struct, frozen=True, array_like=True):
    """A stop file at one moment."""

    written: int = 0  # Its modification time, in nanoseconds.
    digest: str = ""  # Empty if there is no such file.


class FileWrite(Struct, frozen=True, array_like=True):
    serial: int
    digest: str


class FileUse(Struct, frozen=True, array_like=True):
    """A stop file as it was when it ended a loop, or with no loop, when the run was created."""

    loop: str | None
    serial: int
    clock: int  # The file system's.
    digest: str | None  # None if the file itself was not looked at.


class FileHistory(Struct, frozen=True, omit_defaults=True):
    is_stamped: bool = False
    uses: tuple[FileUse, ...] = ()  # The last by each loop, oldest first.
    writes: dict[str, FileWrite] = {}  # The last by each node.


class RunState(Struct, omit_defaults=True):
    """The run as a whole. Written with every commit, so it stays small."""

    status: RunStatus = "running"
    root: str = "start"  # The root region's state.
    label: str | None = None
    pause_requested: bool = False
    interrupted: bool = False
    keeps_environment: bool = False  # Its programs' variables are in a file on the machine that launched it.
    cancelled: Cancellation | None = None  # Until it is retried.
    retried: float | None = None  # When it last was.
    clock: float = 0  # When the last event came.
    seconds: float = 0  # Spent running.
    turns: int = 0
    steps: int = 0  # Completed.
    usage: Usage = Usage()
    serial: int = 0  # Of the last piece of work or question.
    log_size: int = 0
    answers: tuple[Answer, ...] = ()  # Those that cover the rest of the run.
    revisions: tuple[str, ...] = ()  # An account of each.
    unvetted: tuple[str, ...] = ()  # Nodes that a model brought in.
    stop_files: dict[str, FileHistory] = {}  # By path, from the workspace.
    files: FileSummary | None = None  # Set while a run with checkpoints is at rest.
    changed_files: tuple[str, ...] | None = None  # As 0.1.0 stored them.


class Execution(Struct, omit_defaults=True):
    """One attempt at one node in one iteration. Each kind of node adds its own fields, in `core.nodes`."""

    node: str = ""
    iterations: Iterations = ()
    attempt: int = 1
    live: bool = True  # False once a later attempt or iteration has taken its place; the core then drops it.
    status: Status = "pending"
    reused: bool = False  # A rerun took it from an earlier run.
    started: float = 0
    ended: float | None = None
    first_line: int = 0  # Its part of the log.
    last_line: int | None = None
    error: str | None = None
    missing: str | None = None  # The reference that had no value, if that is why it failed.
    usage: Usage | None = None
    serial: int | None = None  # Of its work in flight.
    stamps: dict[str, Stamp] = {}  # The stop files as they were when that work began,
    wrote: dict[str, str] = {}  # and the digest of each that it has written.
    due: float | None = None
    question: int = 0  # Names its latest pause, so that an answer cannot reach a later one.
    waits: tuple[tuple[float, float | None], ...] = ()  # From when to when it waited for a person.
    # Texts are stored once, in the log, and the execution points at them.
    text: str | None = None  # What the current turn was sent.
    text_line: int | None = None
    output: str | None = None
    output_line: int | None = None

    def declared_artifacts(self) -> dict[str, str]:
        """Its own, by name, whether or not it has completed."""
        return {}

    def value(self, name: str, live: Executions) -> Any:
        """What `ID.NAME` reads of it, or None. A kind adds each name in its IR's `values`."""
        assert name == "output", f"{type(self).__name__} has no {name}"
        return self.output


class LoopExecution(Execution):
    count: int = 0  # The iterations that have begun.

    @property
    def length(self) -> int:
        """How many iterations may have executions."""
        return self.count

    def value(self, name: str, live: Executions) -> Any:
        return self.count if name == "iteration" else super().value(name, live)


class Verdict(Struct, frozen=True, omit_defaults=True):
    path: str
    value: str | None  # As JSON, shortened; None if the file or the key was not there.
    matched: bool
    problem: str | None = None  # Why the file can say neither yes nor no, such as "is not valid JSON".

    def __str__(self) -> str:
        if self.problem:
            return f"{self.path} {self.problem}"
        return f"{self.value or 'nothing'} in {self.path} ({'a' if self.matched else 'no'} match)"


class Caveat(Struct, frozen=True, omit_defaults=True):
    """Something unmet that the run went on past."""

    kind: CaveatKind
    detail: str = ""
    times: int = 1
    places: tuple[Iterations, ...] = ()  # Where it happened, for the first `CAVEAT_PLACES` times.
    rule: str | None = None  # For what the sandbox blocked: the rule that would open it.


class Restart(Struct, frozen=True):
    """A container around a node began again from its start."""

    within: Iterations  # The container's.
    first_attempt: int


class NodeState(Struct, omit_defaults=True):
    """What is kept about a node from one iteration to the next."""

    node: str
    item: Iterations = ()  # Each item of a `forEach` keeps its own: these are the iterations down to that item.
    region: str | None = None  # The state of the region that is named after the node.
    copy: str | None = None  # The name of that region's isolated copy, from when it is made until it is merged.
    caveats: tuple[Caveat, ...] = ()
    # For numbering attempts, since those of earlier iterations are not in memory.
    last_attempt: int = 1
    restarts: tuple[Restart, ...] = ()
    # What later nodes and iterations read.
    target: str | None = None  # A digest of the config that a watch's cursor and latch belong to.
    cursor: Any = None
    latched: bool = False
    artifacts: dict[str, str] = {}
    published: int = 0  # Orders the artifacts of different steps.
    fresh_since: int = 0  # From 0.1.0: the file system's clock when the loop last completed.
    verdict: Verdict | None = None
    backends: tuple[str, ...] = ()  # Those that have finished a turn of the step.
    fell_back: bool = False


class Line(Struct, frozen=True):
    """One line of a run's append-only log."""

    number: int
    time: float
    node: str | None
    iterations: Iterations
    kind: LogKind
    text: str
    attempt: int = 1
    event: LogEvent | None = None


class Pause(Struct, frozen=True):
    node: str | None
    reason: PauseReason
    message: str
    iterations: Iterations = ()
    attempt: int = 1
    question: int | None = None  # Give this with an answer, and it can answer nothing else.
    turn: int | None = None  # For `need_input`.
    access: Access | None = None  # For `permission`.
    choices: tuple[str, ...] = ()  # For `approval`.
