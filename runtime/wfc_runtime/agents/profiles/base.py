"""What wfc must know of one make of ACP agent. The defaults describe an agent that only follows the protocol."""

import re
import shlex
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from wfc_compiler.errors import Refusal
from wfc_runtime.messages import Access, Capability, Usage

Json = dict[str, Any]
STEP_SERVER = "wfc"  # The MCP server that holds a step's own tools.
STEP_TOOLS = ("send_message", "update_workflow")
_SHELLS = {f"{folder}{name}" for folder in ("", "/bin/", "/usr/bin/") for name in ("sh", "bash", "zsh")}
_CAPABILITY_OF_KIND: dict[str, Capability] = {
    **dict.fromkeys(("read", "search"), "fs_read"),
    **dict.fromkeys(("edit", "delete", "move"), "fs_write"),
}
# `mcp__server__tool`, `mcp.server.tool`, `@server/tool`, `server_tool` and `tool (server MCP Server)`.
_MCP_NAMES = (
    r"(?:Running: )?(?:mcp[_.]+|@)?{server}(?:__|[_./:] ?)(?P<tool>[\w.-]+)",
    r"(?P<tool>[\w.-]+) \({server} MCP Server\).*",
)


class Brief(Struct, frozen=True, kw_only=True):
    """What a step needs of the agent's process."""

    roots: tuple[str, ...]
    scratch: Path  # A private folder that lasts for the turn.
    environment: Mapping[str, str]
    instructions: str = ""
    tools: frozenset[Capability] = frozenset()
    servers: tuple[str, ...] = ()  # The names of its other MCP servers.
    guarded_reads: bool = False  # Some files are closed to it, so it must not search the contents of whole folders.
    free_search: bool = False  # Any web search is allowed.

    def json_variable(self, name: str) -> Json:
        """A variable that the user may have set too, and that must be added to rather than replaced."""
        try:
            return msgspec.json.decode(self.environment.get(name) or "{}", type=Json)
        except msgspec.MsgspecError as error:
            raise Refusal(f"${name} must hold a plain JSON object: {error}") from None

    def pick(self, names: Mapping[Capability, tuple[str, ...]], grep: str) -> list[str]:
        """The agent's own names for the step's tools."""
        picked = [name for capability, each in names.items() if capability in self.tools for name in each]
        return [*picked, grep] if "fs_read" in self.tools and not self.guarded_reads else picked


class Launch(Struct, frozen=True, kw_only=True):
    """How to start the agent so that it has only the step's tools, and asks before it uses them."""

    arguments: tuple[str, ...] = ()
    environment: dict[str, str] = {}
    meta: Json = {}  # `_meta` of `session/new` and `session/load`.
    mode: str | None = None
    options: dict[str, str] = {}  # Further config options, by id.
    instructed: bool = False  # The above carry the instructions. Otherwise they open the first message.
    # Where it puts tool output too long to show, for the model to read: patterns, in which `{session}` is filled in.
    spills: tuple[str, ...] = ()
    on_allowed: Callable[[Json], None] | None = None  # Told of each tool call just before it is allowed.
    meter: Callable[[str], Awaitable[Usage | None]] | None = None  # A session's use so far, where ACP understates it.


def standard_accesses(call: Json, brief: Brief) -> list[Access]:
    """What a tool call would do. Empty if that cannot be told, or not yet."""
    given, kind = inputs_of(call), call.get("kind") or "other"
    if kind == "other" or (kind == "execute" and "command" not in given):
        if tool := mcp_tool(call.get("name") or "", brief) or mcp_tool(call.get("title") or "", brief):
            return [Access("mcp", tool)]
        if kind == "other":  # It could do anything, and so could a command.
            return [Access("shell", f"wfc-tool {shlex.quote(call.get('title') or 'unnamed')}")]
    if kind == "execute" and isinstance(command := given.get("command") or call.get("title"), str | list):
        return [shell_access(command, given.get("workdir") or given.get("cwd"), brief)]
    if kind == "fetch":
        if query := given.get("query"):
            return [Access("web_search", str(query))]
        return [Access("web_fetch", str(given["url"]))] if "url" in given else []
    if capability := _CAPABILITY_OF_KIND.get(kind):
        named = [entry.get("path") for entry in (*(call.get("locations") or ()), *(call.get("content") or ()))]
        named += [given.get(key) for key in ("path", "file_path", "filePath")]
        paths = [path for path in dict.fromkeys(named) if isinstance(path, str) and path]
        return [Access(capability, path) for path in paths or (brief.roots[:1] if kind == "search" else ())]
    return []


def inputs_of(call: Json) -> Json:
    given = call.get("rawInput")
    return given if isinstance(given, dict) else {}


def mcp_tool(name: str, brief: Brief) -> str | None:
    """`server/tool`, if that is what the agent means by `name`."""
    for server in sorted((STEP_SERVER, *brief.servers), key=len, reverse=True):
        for form in _MCP_NAMES:
            if found := re.fullmatch(form.format(server=f"(?:{re.escape(server)}|{plain_name(server)})"), name):
                return f"{server}/{found['tool']}"
    return None


def plain_name(server: str) -> str:
    """A server's name as it appears in its tools' names."""
    return re.sub(r"[^\w-]", "_", server, flags=re.ASCII)


def shell_access(command: str | list[str], folder: object, brief: Brief) -> Access:
    """The command as a line to run from the workspace."""
    if isinstance(command, list):
        through_shell = len(command) == 3 and command[0] in _SHELLS and command[1] in ("-c", "-lc")
        command = command[2] if through_shell else shlex.join(map(str, command))
    elsewhere = folder and folder not in (".", brief.roots[0])
    return Access("shell", f"cd {shlex.quote(str(folder))} && {command}" if elsewhere else command)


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
    launch: Callable[[Brief], Launch] = lambda brief: Launch()
    accesses: Callable[[Json, Brief], list[Access]] = standard_accesses
    failed: Callable[[Json], bool] = lambda update: False  # Whether an update says that the turn's text is an error.
    answers: dict[str, Json] = {}  # To requests that wfc did not offer to serve, by method.
