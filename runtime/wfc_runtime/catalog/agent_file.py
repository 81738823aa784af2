"""Reads Kiro's agent files: JSON, or Markdown whose front matter holds the keys and whose body is the prompt."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from wfc_compiler.errors import Refusal
from wfc_runtime.catalog.hook_files import read_hooks
from wfc_runtime.catalog.tools_settings import read_tools_settings
from wfc_runtime.config import McpServer
from wfc_runtime.messages import Capability
from wfc_runtime.permissions.hooks import TOOL_NAMES
from wfc_runtime.permissions.kiro_rules import read_rules
from wfc_runtime.settings.document import Document, read_text, split_markdown

# Listing one of these gives the capability, but excluding one leaves the agent its other ways to use it.
_MINOR_TOOLS = frozenset(
    {"read_files", "list_directory", "file_search", "grep_search", "grep", "glob"}
    | {"fs_append", "str_replace", "delete_file", "control_bash_process"}
)


class _Keys(Struct, frozen=True, rename="camel"):
    """Besides `permissions`, `toolsSettings` and `hooks`. Others are ignored, as Kiro ignores them."""

    name: str | None = None
    description: str = ""
    prompt: str = ""
    model: str | None = None
    effort_level: str | None = None
    tools: str | list[str] = []
    excluded_tools: str | list[str] = []
    mcp_servers: dict[str, McpServer] = {}
    include_mcp_json: bool = False
    resources: list[str | dict[str, Any]] = []


class AgentFile:
    """Raises `InvalidFile` with all that is wrong in it."""

    def __init__(self, document: Document, path: Path) -> None:
        self.document, self.path = document, path
        front_matter, body = split_markdown(document.source.text) if path.suffix == ".md" else ("", "")
        if front_matter is None:
            document.reject((), "this file has no settings", "start it with its settings between two `---` lines")
        keys = document.convert(_Keys)
        self.description, self.model, self.effort = keys.description, keys.model, keys.effort_level
        self.mcp_servers, self.include_mcp_json = keys.mcp_servers, keys.include_mcp_json
        self.resources = {index: each for index, each in enumerate(keys.resources) if isinstance(each, str)}
        self._tools, self._excluded_tools = _names(keys.tools), _names(keys.excluded_tools)
        self.prompt = self._read_prompt(body or keys.prompt)
        self.rules = (*read_rules(document, ("permissions",)), *read_tools_settings(document))
        self.hooks = tuple(read_hooks(document, ("hooks",)))
        document.check()

    def capabilities(self) -> frozenset[Capability]:
        """What its built-in tools can do."""
        excluded = [name for name in self._excluded_tools if name not in _MINOR_TOOLS]
        return _capabilities(self._tools) - _capabilities(excluded)

    def mcp_tools(self) -> tuple[str, ...]:
        """Patterns of the `server/tool` names that it lists. Asking for the configured servers lists them all."""
        return tuple(_mcp_patterns(self._tools)) or (("*",) if self.include_mcp_json else ())

    def excluded_mcp_tools(self) -> tuple[str, ...]:
        return tuple(_mcp_patterns(self._excluded_tools))

    def _read_prompt(self, prompt: str) -> str:
        if not prompt.startswith("file://"):
            return prompt
        try:
            return read_text(self.path.parent / Path(prompt.removeprefix("file://")).expanduser()).strip()
        except (Refusal, ValueError, RuntimeError) as error:
            help = "a prompt's path starts from the folder of the agent's file"
            self.document.reject(("prompt",), f"its prompt cannot be read: {error}", help)
            return ""


def read_agent_file(path: Path) -> AgentFile:
    return AgentFile(Document.read(path, "invalid_agent"), path)


def _names(value: str | list[str]) -> list[str]:
    return [name.strip() for name in (value.split(",") if isinstance(value, str) else value)]


def _capabilities(names: list[str]) -> frozenset[Capability]:
    return frozenset(each for each, tools in TOOL_NAMES.items() if {"*", "@builtin", *tools}.intersection(names))


def _mcp_patterns(names: Iterable[str]) -> Iterator[str]:
    for name in names:
        if name in ("*", "@mcp"):
            yield "*"
        elif name.startswith("@") and name != "@builtin":
            yield name[1:] if "/" in name else f"{name[1:]}/*"
