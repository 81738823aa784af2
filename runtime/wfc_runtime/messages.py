"""What passes between the core and the agents and watches that work for it. Plain data only."""

import json
from typing import Any, Literal

from msgspec import Struct

from wfc_compiler import ir

MAX_OUTPUT_BYTES = 64 * 1024 * 1024
DEFAULT_POLL_SECONDS = 60

Severity = Literal["success", "warning", "error", "info"]
SEVERITY_OF_STATUS: dict[str, Severity] = {"completed": "success", "failed": "error", "paused": "warning"}
SIGNAL_OF_SEVERITY: dict[Severity, ir.Signal] = {"success": "success", "warning": "need_input", "error": "error"}
SEVERITY_OF_SIGNAL = {signal: severity for severity, signal in SIGNAL_OF_SEVERITY.items()}
Capability = Literal["fs_read", "fs_write", "shell", "mcp", "web_fetch", "web_search", "net"]
# Those that an agent's tools give it. `net` is a host that its commands reach from the sandbox.
TOOL_CAPABILITIES: tuple[Capability, ...] = ("fs_read", "fs_write", "shell", "mcp", "web_fetch", "web_search")
# What an answer covers: a single call, the same call again, or all that the request's `prefixes` match.
Scope = Literal["once", "same", "prefix"]
# An "echo" is stored and never shown, such as an output that the transcript already has as messages.
# A "result" is a tool's, under a heading line; an "edit" is a diff; "debug" is what a coding agent's process prints.
LogKind = Literal[
    "status",
    "prompt",
    "reply",
    "output",
    "echo",
    "message",
    "thought",
    "tool",
    "result",
    "edit",
    "stderr",
    "debug",
    "note",
]


class Access(Struct, frozen=True, omit_defaults=True):
    """Something a node wants to do that needs permission."""

    capability: Capability
    subject: str  # The command line, absolute path, URL, host or `server/tool`.
    arguments: str = ""  # Of an MCP call, as JSON.
    diff: str = ""  # Of an edit.
    prefixes: tuple[str, ...] = ()  # Patterns to offer the person, which cover other requests like this one.

    def __str__(self) -> str:
        return f"{self.capability}:{self.subject}"


class Answer(Struct, frozen=True, omit_defaults=True):
    """A person's answer to a request for access."""

    access: Access
    allowed: bool
    scope: Scope = "same"

    @property
    def is_single_use(self) -> bool:
        """Where an agent does not show a call's arguments, a later call cannot be known to be the same."""
        unseen = self.scope == "same" and self.access.capability == "mcp" and not self.access.arguments
        return self.allowed and (self.scope == "once" or unseen)

    def lasts_the_run(self, always: bool) -> bool:
        return self.scope == "prefix" or (always and not self.is_single_use)

    def coverage(self, always: bool = False) -> str:
        """What a yes covers, in words."""
        access = self.access
        if self.is_single_use:
            return "this one call"
        if self.scope == "prefix":
            patterns = " and ".join(f"`{prefix}`" for prefix in access.prefixes)
            similar = {"mcp": f"{patterns} with any arguments", "fs_write": f"any edit to {patterns}"}
            covered = similar.get(access.capability, patterns)
        elif access.diff or access.arguments:
            covered = "this same edit" if access.diff else "calls with these same arguments"
        else:
            covered = "this same command" if access.capability == "shell" else "this same request"
        return f"{covered}, {'for the rest of the run' if self.lasts_the_run(always) else 'in this step'}"


class Usage(Struct, frozen=True, omit_defaults=True):
    """What turns consumed. `unpriced` counts those whose cost is unknown, so that it never passes for zero."""

    tokens: int = 0
    cost: float = 0.0  # US dollars.
    unpriced: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(self.tokens + other.tokens, self.cost + other.cost, self.unpriced + other.unpriced)


class StopFile(Struct, frozen=True):
    """A `fileCheck`, with its path filled in."""

    path: str
    keys: tuple[str, ...]
    any_of: tuple[Any, ...]

    @property
    def wanted(self) -> str:
        return " or ".join(json.dumps(value, ensure_ascii=False) for value in self.any_of)

    @property
    def place(self) -> str:
        return f"at `{'.'.join(self.keys)}`" if self.keys else "as its whole content"

    def __str__(self) -> str:
        return f"the JSON file {self.path} has {self.wanted} {self.place}"


class Ending(Struct, frozen=True):
    """The ways in which a step can end a loop around it, or meet its own `completion`."""

    loop: str | None  # None for its `completion`.
    markers: tuple[str, ...] = ()  # Looked for in its output.
    signal: ir.Signal | None = None
    file: StopFile | None = None


class Work(Struct, frozen=True, kw_only=True):
    """Something a node needs done outside the core."""

    node: str
    iterations: tuple[int, ...]
    serial: int  # Unique in the run; marks the processes that the work starts.
    attempt: int = 1
    folder: str | None = None  # Where it works. None is the run's workspace.
    run_dir: str | None = None  # A folder that must exist first, if the recipe uses `run.dir`.
    answers: tuple[Answer, ...] = ()  # Those given for this node, and those that cover the whole run.
    vetted: bool = True  # False if a model brought the node in, so that it needs permission to run a program.


class CommandLine(Struct, frozen=True):
    """What a `run` node starts."""

    command: str
    env: dict[str, str] = {}
    sandbox: bool = False


class Turn(Work, frozen=True, kw_only=True):
    agent: str
    text: str  # The rendered prompt on the first turn, a reply on later ones.
    task: str = ""  # For a coding agent: the step's prompt, without what other nodes wrote in it.
    model: str | None = None
    effort: str | None = None
    session: str | None = None  # The agent session to continue.
    again: bool = False  # That session has been sent this text, in an attempt that was cut short.
    answered: Answer | None = None  # That attempt ended on a request for access, and this is the answer.
    deliverables: tuple[str, ...] = ()  # Absolute paths: the step's artifacts and the stop files around it.
    endings: tuple[Ending, ...] = ()
    result_type: ir.ValueType | None = None
    top_level: bool = False
    program: CommandLine | None = None  # In place of an agent. `text` is its standard input.
    timeout: float | None = None  # What is left of the node's own, which replaces the run's turn timeout.


class NextStep(Struct, frozen=True):
    """A step that may start soon, as far as its agent's process need know."""

    node: str
    iterations: tuple[int, ...]  # Tells apart several that may start side by side.
    folder: str
    agent: str
    model: str | None
    timeout: float | None


class Poll(Work, frozen=True, kw_only=True):
    handler: str
    config: dict[str, Any]  # With templates resolved.
    cursor: Any = None


class Finished(Struct, frozen=True):
    """A turn that ran to its end. Its signal, if any, is `severity`, or went through `WorkContext.signal` earlier."""

    output: str
    severity: Severity | None = None
    message: str = ""
    usage: Usage | None = None
    streamed: bool = False  # The output was logged as it arrived.
    result: Any = None  # For a step that declares one.
    backends: tuple[str, ...] = ()  # Those that worked on a coding agent's turn, in order.
    fell_back: bool = False  # One of them stood in for another that was out of quota.
    exit_code: int | None = None  # Of a program.


class Faulted(Struct, frozen=True):
    """The agent died, its provider failed or the turn was empty: worth another attempt."""

    message: str
    usage: Usage | None = None
    exit_code: int | None = None


class Failed(Struct, frozen=True):
    """No later attempt would do better."""

    message: str
    usage: Usage | None = None
    exit_code: int | None = None


class Suspended(Struct, frozen=True):
    """The work cannot go on until a person acts, or until `until`."""

    reason: Literal["provider", "timeout", "permission", "workspace"]
    message: str
    access: Access | None = None
    until: float | None = None  # Seconds since the epoch.
    usage: Usage | None = None
    out_of_quota: bool = False  # Or throttled for long, so that another back end is worth a try.
    backends: tuple[str, ...] = ()  # These two are as in `Finished`.
    fell_back: bool = False


class Polled(Struct, frozen=True):
    outcome: Literal["idle", "new-activity", "terminal-state"]
    cursor: Any
    payload: str = ""
    target: str | None = None  # Names what is watched; labels a run that has no label.
    wait: float | None = None  # Seconds until the next poll, where that should be longer than the interval.


TurnResult = Finished | Faulted | Failed | Suspended
PollResult = Polled | Failed | Suspended
