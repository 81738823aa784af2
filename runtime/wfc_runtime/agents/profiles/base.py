"""What wfc must know of one make of ACP agent. The defaults describe an agent that only follows the protocol."""

from collections.abc import Awaitable, Callable, Coroutine
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from wfc_runtime.agents.profiles.brief import Brief, Json
from wfc_runtime.agents.profiles.inspector import Inspector
from wfc_runtime.agents.profiles.tool_calls import ToolCall, standard_accesses
from wfc_runtime.messages import Access, Capability
from wfc_runtime.sandbox.agent_shell import AgentShell, find_shell


class Launch(Struct, frozen=True, kw_only=True):
    """How to start the agent so that it has only the step's tools, and asks before it uses them."""

    arguments: tuple[str, ...] = ()
    environment: dict[str, str] = {}
    # Gives it the step's instructions, and returns the `_meta` that opens its session. Without this they go in ACP's
    # system prompt, or else open the first message.
    instruct: Callable[[str], Json] | None = None
    mode: str | None = None
    options: dict[str, str] = {}  # Further config options, by id.
    # Where it puts tool output too long to show, for the model to read: patterns, in which `{session}` is filled in.
    spills: tuple[str, ...] = ()
    on_allowed: Callable[[ToolCall], Awaitable[None]] | None = None  # Told of each call as it is allowed.
    # Shows the model these words beside a call that is about to be refused. Without it the turn is stopped to say so.
    on_refused: Callable[[ToolCall, str], Awaitable[None]] | None = None
    shell: AgentShell | None = None  # The one that it has been told to use.
    inspector: Callable[[str], Inspector] = Inspector  # One for each prompt, given the session's id.
    # For a process that starts ahead of its step.
    warm_up: Callable[[], Coroutine[Any, Any, None]] | None = None  # Does now what would hold up its first prompt.
    own_settings: tuple[Path, ...] = ()  # The user's files that it reads only as it starts.


class Profile(Struct, frozen=True, kw_only=True):
    name: str
    command: tuple[str, ...] = ()
    install: str = ""  # How to install it.
    adapts: str | None = None  # The program that it is an ACP adapter for.
    tested: str | None = None  # The version that the contract suite ran on.
    enforces: frozenset[Capability] = frozenset()  # What it never does without asking.
    instructions: tuple[str, ...] = ()  # Which of a project's instruction files it reads by itself.
    settings: tuple[str, ...] = ()  # A project's files that can make it start programs, and so need trust.
    tool_name: str = "{tool}"  # What the model calls a tool of the step's server.
    # The folder is a private one that lasts as long as the process.
    launch: Callable[[Brief, Path], Launch] = lambda brief, scratch: Launch()
    accesses: Callable[[ToolCall, Brief], list[Access]] = standard_accesses
    confinement: Literal["shell", "tool"] | None = None  # How its commands get into wfc's sandbox.
    answers: dict[str, Json] = {}  # To requests that wfc did not offer to serve, by method.


def launch_with_shell(variable: str, brief: Brief, scratch: Path) -> Launch:
    """For an agent of which wfc knows only the variable that names its shell."""
    if not brief.sandboxed:
        return Launch()
    shell = AgentShell(scratch / "shell", find_shell(brief.environment))
    return Launch(environment=shell.environment(variable, brief.environment), shell=shell)
