"""What wfc must know of one make of ACP agent. The defaults describe an agent that only follows the protocol."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct

from wfc_runtime.messages import Access, Capability

Json = dict[str, Any]
STEP_SERVER = "wfc"  # The MCP server that holds a step's own tools.


class Brief(Struct, frozen=True, kw_only=True):
    """What a step needs of the agent's process."""

    tools: frozenset[Capability]
    servers: tuple[str, ...] = ()  # The names of its other MCP servers.
    guarded_reads: bool = False  # Some files are closed to it, so it must not search the contents of whole folders.
    model: str | None = None
    roots: tuple[str, ...]
    scratch: str  # A private folder that lasts for the turn.
    environment: Mapping[str, str]


class Launch(Struct, frozen=True, kw_only=True):
    """How to start the agent so that it has only the step's tools, and asks before it uses them."""

    arguments: tuple[str, ...] = ()
    environment: dict[str, str] = {}
    meta: Json = {}  # `_meta` of `session/new` and `session/load`.
    mode: str | None = None
    options: dict[str, str] = {}  # Further config options, by id.


_CAPABILITY_OF_KIND: dict[str, Capability] = {
    "read": "fs_read",
    "search": "fs_read",
    "edit": "fs_write",
    "delete": "fs_write",
    "move": "fs_write",
}


def standard_accesses(call: Json, brief: Brief) -> list[Access]:
    """What a tool call would do, by its `kind`. Empty if that cannot be told."""
    given = call["rawInput"] if isinstance(call.get("rawInput"), dict) else {}
    kind = call.get("kind") or ""
    if kind == "execute" and isinstance(command := given.get("command") or call.get("title"), str | list):
        return [Access("shell", command_line(command, given.get("cwd") or given.get("workdir"), brief))]
    if kind == "fetch":
        if query := given.get("query"):
            return [Access("web_search", str(query))]
        return [Access("web_fetch", str(given.get("url") or call.get("title")))]
    if capability := _CAPABILITY_OF_KIND.get(kind):
        named = [entry.get("path") for entry in (*(call.get("locations") or ()), *(call.get("content") or ()))]
        named += [given.get(key) for key in ("path", "file_path", "filePath")]
        paths = [path for path in dict.fromkeys(named) if isinstance(path, str) and path]
        return [Access(capability, path) for path in paths or (brief.roots[:1] if kind == "search" else ())]
    return []


def command_line(command: str | list[str], folder: str | None, brief: Brief) -> str:
    """The command as a line to run from the workspace."""
    import shlex

    if isinstance(command, list):
        through_shell = len(command) == 3 and command[0] in _SHELLS and command[1] in ("-c", "-lc")
        command = command[2] if through_shell else shlex.join(map(str, command))
    return f"cd {shlex.quote(folder)} && {command}" if folder and folder not in (".", brief.roots[0]) else command


_SHELLS = {f"{folder}{name}" for folder in ("", "/bin/", "/usr/bin/") for name in ("sh", "bash", "zsh")}


class Profile(Struct, frozen=True, kw_only=True):
    name: str
    command: tuple[str, ...] = ()
    install: str = ""  # The command that installs it.
    adapts: str | None = None  # The program that it is an ACP adapter for.
    tested: str | None = None  # The version that the contract suite ran on.
    enforces: frozenset[Capability] = frozenset()  # What it never does without asking.
    instructions: tuple[str, ...] = ()  # Which of a project's instruction files it reads by itself.
    tool_name: str = "{tool}"  # What the model calls a tool of the step's server.
    launch: Callable[[Brief], Launch] = lambda brief: Launch()
    accesses: Callable[[Json, Brief], list[Access]] = standard_accesses
    extensions: dict[str, Json] = {}  # Answers to requests outside the protocol, by method.
