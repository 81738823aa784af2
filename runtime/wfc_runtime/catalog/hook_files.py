"""Reads Kiro's hooks, which have been written in three ways: in agent files, and in two forms of file of their own."""

import os
import re
from pathlib import Path
from typing import Literal

from msgspec import Struct

from wfc_runtime.permissions.hooks import TOOL_NAMES, Hook
from wfc_runtime.settings.document import Document, Keys

HOOKS_FOLDER = Path(".kiro", "hooks")
SUFFIXES = (".json", ".kiro.hook")
_TRIGGERS: dict[str, Literal["preToolUse", "userPromptSubmit"]] = {
    "pretooluse": "preToolUse",
    "userpromptsubmit": "userPromptSubmit",
    "promptsubmit": "userPromptSubmit",
}
_GROUPS = {"@mcp", "@builtin", *(name for names in TOOL_NAMES.values() for name in names)}


class _Embedded(Struct):
    command: str
    matcher: str = "*"
    timeout_ms: float = 30_000


class _Action(Struct):
    command: str = ""
    prompt: str = ""
    timeout: float | None = None


class _Listed(Struct):
    trigger: str
    action: _Action
    matcher: str = ""
    timeout: float = 60
    enabled: bool = True


class _When(Struct, rename="camel"):
    type: str
    tool_types: list[str] = []


class _Single(Struct):
    when: _When
    then: _Action
    enabled: bool = True


def hook_files(workspace: Path) -> list[Path]:
    folders = dict.fromkeys((Path.home() / HOOKS_FOLDER, workspace / HOOKS_FOLDER))
    paths = (path for folder in folders for path in sorted(folder.glob("[!.]*")))
    return [path for path in paths if path.name.endswith(SUFFIXES) and os.path.isfile(path)]


def read_hook_file(path: Path) -> list[Hook]:
    # Most hooks stop nothing, and a mistake in one of those is no reason to refuse a run.
    return hooks_in(Document.read(path)) if may_stop_something(path) else []


def hooks_in(document: Document) -> list[Hook]:
    if document.at(("when",)) is None:
        hooks = read_hooks(document, ("hooks",))
    else:
        single = document.convert(_Single)
        matcher = "|".join(_regex(document, ("when", "toolTypes"), each) for each in single.when.tool_types)
        hooks = _hooks(document, single.when.type, matcher, single.then, 60) if single.enabled else []
    document.check()
    return hooks


def read_hooks(document: Document, keys: Keys) -> list[Hook]:
    """From a list of hooks, or from a mapping of triggers to theirs."""
    hooks = []
    if isinstance(document.at(keys), list):
        for index, listed in enumerate(document.convert(list[_Listed], keys)):
            if listed.enabled and listed.trigger.lower() in _TRIGGERS:
                matcher = _regex(document, (*keys, index, "matcher"), listed.matcher)
                hooks += _hooks(document, listed.trigger, matcher, listed.action, listed.timeout)
        return hooks
    for trigger in document.convert(dict[str, object], keys):
        if trigger.lower() in _TRIGGERS:
            for each in document.convert(list[_Embedded], (*keys, trigger)):
                # Its matcher is a name with wildcards.
                matcher = "^(?:{})$".format(re.escape(each.matcher or "*").replace(r"\*", ".*").replace(r"\|", "|"))
                hooks += _hooks(document, trigger, matcher, _Action(each.command), each.timeout_ms / 1000)
    return hooks


def _hooks(document: Document, trigger: str, matcher: str, action: _Action, timeout: float) -> list[Hook]:
    if not (known := _TRIGGERS.get(trigger.lower())):
        return []
    seconds = (timeout if action.timeout is None else action.timeout) or None
    source, command, prompt = document.name, action.command, action.prompt
    return [Hook(trigger=known, source=source, matcher=matcher, command=command, prompt=prompt, timeout=seconds)]


def _regex(document: Document, keys: Keys, matcher: str) -> str:
    if matcher == "*":
        return ""
    if matcher in _GROUPS:
        return f"^{matcher}$"
    return document.regex(keys, matcher)


def may_stop_something(path: Path) -> bool:
    try:
        text = path.read_bytes().replace(b"\0", b"").lower()
    except OSError:
        return True
    return any(trigger.encode() in text for trigger in _TRIGGERS)
