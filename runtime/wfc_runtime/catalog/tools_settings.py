"""Turns an agent's `toolsSettings`, the older way to limit Kiro's tools, into rules."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from wfc_compiler.diagnostics.rule import quote
from wfc_runtime.messages import Capability
from wfc_runtime.permissions.hooks import TOOL_NAMES
from wfc_runtime.permissions.rules import Rule
from wfc_runtime.settings.document import Document, Keys

KEY = "toolsSettings"
_CAPABILITIES = {name: capability for capability, names in TOOL_NAMES.items() for name in names}
_READ_ONLY = r"(ls|cat|echo|pwd|which|head|tail|grep|wc|git (status|diff|log|show))( .*)?"
_RESTRICTIONS: dict[Capability | None, tuple[str, ...]] = {
    "fs_read": ("deniedPaths",),
    "fs_write": ("deniedPaths",),
    "shell": ("deniedCommands", "denyByDefault"),
    "web_fetch": ("blocked",),
}


class _Settings(Struct, rename="camel"):
    allowed_paths: list[str] = []
    denied_paths: list[str] = []
    allowed_commands: list[str] = []
    denied_commands: list[str] = []
    deny_by_default: bool = False
    auto_allow_readonly: bool = False
    trusted: list[str] = []
    blocked: list[str] = []


def read_tools_settings(document: Document) -> list[Rule]:
    rules: list[Rule] = []
    for tool, given in document.convert(dict[str, dict[str, Any]], (KEY,)).items():
        capability = _CAPABILITIES.get(tool)
        # The rest are for tools that no step has, such as `aws`.
        if capability or tool.startswith("@"):
            _reject_unknown_limits(document, tool, given, capability)
        if capability:
            rules += _rules(document, (KEY, tool), capability)
    source = f"the `{KEY}` of {document.name}"
    return [replace(rule, source=source, from_kiro=True) for rule in rules if rule.match != ()]


def _rules(document: Document, keys: Keys, capability: Capability) -> Iterator[Rule]:
    settings = document.convert(_Settings, keys)

    def regexes(key: str, patterns: list[str]) -> tuple[str, ...]:
        return tuple(document.regex((*keys, key, index), pattern) for index, pattern in enumerate(patterns))

    if capability in ("fs_read", "fs_write"):
        # As in `.gitignore`, a bare name holds in every folder.
        anywhere = (f"./**/{path}" for path in settings.denied_paths if "/" not in path.rstrip("/") and path != "~")
        yield Rule(capability, "deny", (*settings.denied_paths, *anywhere))
        yield Rule(capability, "allow", tuple(settings.allowed_paths))
    elif capability == "shell":
        allowed = regexes("allowedCommands", settings.allowed_commands)
        yield Rule(capability, "deny", regexes("deniedCommands", settings.denied_commands), syntax="regex")
        yield Rule(capability, "allow", allowed, syntax="regex")
        if settings.deny_by_default:
            spared = (*allowed, _READ_ONLY) if settings.auto_allow_readonly else allowed
            yield Rule(capability, "deny", exclude=spared, syntax="regex")
    elif capability == "web_fetch":
        yield Rule(capability, "deny", regexes("blocked", settings.blocked), syntax="regex")
        yield Rule(capability, "allow", regexes("trusted", settings.trusted), syntax="regex")


def _reject_unknown_limits(document: Document, tool: str, given: dict[str, Any], capability: Capability | None) -> None:
    for key, value in given.items():
        is_limit = bool(value) and key.lower().startswith(("deny", "denied", "block"))
        if is_limit and key not in _RESTRICTIONS.get(capability, ()):
            message = f"wfc cannot honour the limit {quote(key)} on the tool {quote(tool)}"
            document.reject((KEY, tool, key), message, "say it as a `deny` rule under `permissions`")
