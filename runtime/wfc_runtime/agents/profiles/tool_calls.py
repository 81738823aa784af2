"""A tool call as an agent reports it, and what it would do, as far as the protocol says."""

import re
import shlex
from typing import TYPE_CHECKING

from msgspec import Struct

from wfc_runtime.agents.profiles.brief import STEP_SERVER, Brief, Json
from wfc_runtime.messages import Access, Capability

if TYPE_CHECKING:
    from acp import schema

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


class Edit(Struct, frozen=True):
    path: str
    old: str | None  # None for a new file, or if the agent does not say.
    new: str


class ToolCall(Struct):
    """All that is known of one call so far. Each update, and the request for permission, may add to it."""

    id: str
    name: str = ""
    title: str = ""
    kind: str = "other"
    status: str = "pending"
    inputs: Json = {}
    paths: list[str] = []
    edits: list[Edit] = []
    text: str = ""  # What the agent would show a person: a description at first, and later the result.
    raw_output: object = None
    terminal_output: str = ""
    terminal_exit_code: int | None = None

    def merge(self, update: "schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate") -> None:
        # Later titles describe the call; the first may name the tool.
        self.name = update.name or self.name or update.title or ""
        self.title = update.title or self.title
        self.kind = update.kind or self.kind
        if isinstance(update.raw_input, dict):
            self.inputs = self.inputs | update.raw_input
        if update.raw_output is not None:
            self.raw_output = update.raw_output
        self.paths = [location.path for location in update.locations or ()] or self.paths
        content = update.content or []
        self.edits = [Edit(e.path, e.old_text, e.new_text) for e in content if e.type == "diff"] or self.edits
        texts = [e.content.text for e in content if e.type == "content" and e.content.type == "text"]
        self.text = "\n".join(texts) or self.text
        self._merge_terminal(update.field_meta or {})

    def _merge_terminal(self, meta: Json) -> None:
        """The extension by which Claude's and Codex's adapters report a command."""
        match meta.get("terminal_output") or meta.get("terminal_output_delta"):
            case {"data": str(data)}:
                self.terminal_output += data
        match meta.get("terminal_exit"):
            case {"exit_code": int(code)}:
                self.terminal_exit_code = code


def standard_accesses(call: ToolCall, brief: Brief) -> list[Access]:
    """What a tool call would do. Empty if that cannot be told, or not yet."""
    given, kind = call.inputs, call.kind
    if kind == "other" or (kind == "execute" and "command" not in given):
        if tool := mcp_tool(call.name, brief) or mcp_tool(call.title, brief):
            return [Access("mcp", tool)]
        if kind == "other":  # It could do anything, and so could a command.
            return [Access("shell", f"wfc-tool {shlex.quote(call.title or 'unnamed')}")]
    if kind == "execute" and (command := given.get("command") or call.title) and isinstance(command, str | list):
        return [shell_access(command, given.get("workdir") or given.get("cwd"), brief)]
    if kind == "fetch":
        if query := given.get("query"):
            return [Access("web_search", str(query))]
        return [Access("web_fetch", str(given["url"]))] if "url" in given else []
    if capability := _CAPABILITY_OF_KIND.get(kind):
        named = [*call.paths, *(edit.path for edit in call.edits), *map(given.get, ("path", "file_path", "filePath"))]
        paths = list(dict.fromkeys(path for path in named if isinstance(path, str) and path))
        return [Access(capability, path) for path in paths or (brief.roots[:1] if kind == "search" else ())]
    return []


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


def is_step_tool(access: Access, brief: Brief) -> bool:
    return access.capability == "mcp" and access.subject in (f"{STEP_SERVER}/{tool}" for tool in brief.step_tools)
