"""Reads Kiro's agent files: JSON, or Markdown whose front matter holds the keys and whose body is the prompt."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from wfc_compiler.errors import Refusal
from wfc_runtime.config import McpServer, Rule
from wfc_runtime.messages import TOOL_CAPABILITIES, Capability

MAX_FILE_BYTES = 5 * 1024 * 1024
EVERY_CAPABILITY: tuple[Capability, ...] = TOOL_CAPABILITIES
_BUILT_IN = tuple(capability for capability in EVERY_CAPABILITY if capability != "mcp")
_FRONT_MATTER = re.compile(r"\s*?---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)

# Names that stand for a whole capability, in `tools` and in `excludedTools`.
_MAIN_TOOLS: dict[str, tuple[Capability, ...]] = {
    **dict.fromkeys(("*", "@builtin"), _BUILT_IN),
    **dict.fromkeys(("read", "fs_read", "read_file"), ("fs_read",)),
    **dict.fromkeys(("write", "fs_write"), ("fs_write",)),
    **dict.fromkeys(("shell", "execute_bash", "execute_cmd", "execute_pwsh"), ("shell",)),
    **dict.fromkeys(("web_search", "remote_web_search"), ("web_search",)),
    "web_fetch": ("web_fetch",),
    "web": ("web_fetch", "web_search"),
}
# Listing one of these gives the capability, but excluding one leaves the agent its other ways to use it.
_MINOR_TOOLS: dict[str, tuple[Capability, ...]] = {
    **dict.fromkeys(("read_files", "list_directory", "file_search", "grep_search", "grep", "glob"), ("fs_read",)),
    **dict.fromkeys(("fs_append", "str_replace", "delete_file"), ("fs_write",)),
    "control_bash_process": ("shell",),
}
_RULE_CAPABILITIES: dict[str, tuple[Capability, ...]] = {
    **{capability: (capability,) for capability in EVERY_CAPABILITY},
    "all": EVERY_CAPABILITY,
    "builtin": _BUILT_IN,
    "filesystem": ("fs_read", "fs_write"),
    # No step ever gets these, so a rule about them has nothing to decide.
    **dict.fromkeys(("subagent", "skill", "power", "context", "diagnostics"), ()),
}


class _FileRule(Struct):
    capability: str
    effect: Literal["allow", "ask", "deny"]
    match: str | list[str] | None = None
    exclude: str | list[str] = []


class _FilePermissions(Struct):
    rules: list[_FileRule] = []


class AgentFile(Struct, frozen=True, rename="camel"):
    """The keys that wfc uses. Others are ignored, as Kiro ignores them."""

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
    permissions: _FilePermissions = msgspec.field(default_factory=_FilePermissions)

    def capabilities(self) -> frozenset[Capability]:
        """What its built-in tools can do."""
        given = {each for name in _names(self.tools) for each in (_MAIN_TOOLS | _MINOR_TOOLS).get(name, ())}
        return frozenset(given.difference(*(_MAIN_TOOLS.get(name, ()) for name in _names(self.excluded_tools))))

    def mcp_tools(self) -> tuple[str, ...]:
        """Patterns of the `server/tool` names that it lists. Asking for the configured servers lists them all."""
        return tuple(_mcp_patterns(_names(self.tools))) or (("*",) if self.include_mcp_json else ())

    def excluded_mcp_tools(self) -> tuple[str, ...]:
        return tuple(_mcp_patterns(_names(self.excluded_tools)))

    def rules(self) -> tuple[Rule, ...]:
        return tuple(
            Rule(capability, rule.effect, None if rule.match is None else _tuple(rule.match), _tuple(rule.exclude))
            for rule in self.permissions.rules
            for capability in _RULE_CAPABILITIES[rule.capability]
        )


def read_agent_file(path: Path) -> AgentFile:
    text = read_text(path)
    try:
        keys = msgspec.json.decode(text, type=dict) if path.suffix == ".json" else _markdown_keys(path, text)
        file = msgspec.convert({key: value for key, value in keys.items() if value is not None}, AgentFile)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise Refusal(f"{path}: {error}", code="invalid_agent") from None
    for rule in file.permissions.rules:
        if rule.capability not in _RULE_CAPABILITIES:
            raise Refusal(
                f"{path}: unknown capability `{rule.capability}`; use one of {', '.join(EVERY_CAPABILITY)}",
                code="invalid_agent",
            )
    return file


def read_prompt(file: AgentFile, path: Path) -> str:
    if not file.prompt.startswith("file://"):
        return file.prompt
    try:
        return read_text(path.parent / Path(file.prompt.removeprefix("file://")).expanduser()).strip()
    except Refusal as refusal:
        raise Refusal(f"{path}: its prompt cannot be read: {refusal}", code="invalid_agent") from None


def read_text(path: Path) -> str:
    try:
        if path.exists() and not path.is_file():
            raise Refusal(f"{path} is not a file", code="invalid_agent")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise Refusal(f"{path} is larger than {MAX_FILE_BYTES // 2**20} MB", code="invalid_agent")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise Refusal(f"{path} is not UTF-8; save it as UTF-8", code="invalid_agent") from None
    except OSError as error:
        raise Refusal(f"{path}: {error.strerror}", code="invalid_agent") from None


def split_markdown(text: str) -> tuple[str | None, str]:
    """The front matter, if there is any, and the body."""
    found = _FRONT_MATTER.match(text)
    return (found[1], text[found.end() :].strip()) if found else (None, text.strip())


def _markdown_keys(path: Path, text: str) -> dict[str, Any]:
    import yaml

    front_matter, body = split_markdown(text)
    if front_matter is None:
        raise Refusal(f"{path}: an agent file starts with its settings between two `---` lines", code="invalid_agent")
    try:
        keys = yaml.safe_load("\n" + front_matter) or {}  # The newline keeps line numbers true.
    except (yaml.YAMLError, ValueError) as error:
        raise Refusal(
            f"{path}: its front matter is not YAML: {' '.join(str(error).split())}", code="invalid_agent"
        ) from None
    return msgspec.convert(keys, dict[str, Any]) | ({"prompt": body} if body else {})


def _tuple(value: str | list[str]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value)


def _names(value: str | list[str]) -> list[str]:
    return [name.strip() for name in (value.split(",") if isinstance(value, str) else value)]


def _mcp_patterns(names: Iterable[str]) -> Iterator[str]:
    for name in names:
        if name in ("*", "@mcp"):
            yield "*"
        elif name.startswith("@") and name != "@builtin":
            yield name[1:] if "/" in name else f"{name[1:]}/*"
