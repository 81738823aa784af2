"""Rules as Kiro writes them: in an agent's `permissions`, and in its `permissions.yaml` files."""

import hashlib
import os
import sys
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from wfc_compiler.diagnostics.rule import did_you_mean, nearest, quote
from wfc_runtime.messages import TOOL_CAPABILITIES, Capability
from wfc_runtime.permissions.rules import Effect, Rule
from wfc_runtime.settings.document import Document, Keys

FILE_NAMES = ("permissions.yaml", "permissions.json")
MANAGED_FILE = Path(
    "/Library/Application Support/Kiro" if sys.platform == "darwin" else "/etc/kiro", "managed-settings.json"
)
_CAPABILITIES: dict[str, tuple[Capability, ...]] = {
    **{capability: (capability,) for capability in TOOL_CAPABILITIES},
    **dict.fromkeys(("net", "sandbox_network"), ("net",)),
    "all": TOOL_CAPABILITIES,
    "builtin": tuple(capability for capability in TOOL_CAPABILITIES if capability != "mcp"),
    "filesystem": ("fs_read", "fs_write"),
    # No step ever gets these, so a rule about them has nothing to decide.
    **dict.fromkeys(("subagent", "skill", "power", "context", "diagnostics", "signin_method"), ()),
}


class _KiroRule(Struct):
    capability: str
    effect: Effect
    match: str | list[str] | None = None
    exclude: str | list[str] = []


def permission_files(workspace: Path) -> list[Path]:
    """Those that exist of the administrator's, the user's, the user's for this workspace, and the workspace's own."""
    digest = hashlib.sha256(os.fsencode(workspace)).hexdigest()[:16]
    home = Path.home() / ".kiro"
    folders = (home / "settings", home / "workspace-roots" / digest, workspace / ".kiro" / "settings")
    files = dict.fromkeys((MANAGED_FILE, *(folder / name for folder in folders for name in FILE_NAMES)))
    return [path for path in files if os.path.exists(path)]


def read_permission_file(document: Document) -> list[Rule]:
    rules = read_rules(document, ())
    document.check()
    return [replace(rule, from_kiro=True) for rule in rules]


def read_rules(document: Document, keys: Keys) -> list[Rule]:
    """From a list of rules, or from a mapping that has one as `rules`."""
    listed = document.at(keys)
    if not isinstance(listed, list):
        _reject_misspellings(document, keys, document.convert(dict, keys), ("rules",))
        keys = (*keys, "rules")
    rules = []
    for index, given in enumerate(document.convert(list[_KiroRule], keys) if document.at(keys) is not None else ()):
        _reject_misspellings(document, (*keys, index), document.at((*keys, index)), ("match", "exclude"))
        if given.capability not in _CAPABILITIES:
            help = did_you_mean(given.capability, _CAPABILITIES, f"use one of {', '.join(TOOL_CAPABILITIES)}")
            document.reject((*keys, index, "capability"), f"unknown capability {quote(given.capability)}", help)
        match = None if given.match is None else _patterns(given.match)
        for capability in _CAPABILITIES.get(given.capability, ()):
            rules.append(Rule(capability, given.effect, match, _patterns(given.exclude), source=document.name))
    return rules


def _reject_misspellings(document: Document, keys: Keys, given: dict[str, object], known: tuple[str, ...]) -> None:
    """Other keys are ignored, but to ignore `matches` would make a rule cover everything."""
    for key in given:
        if key not in known and (meant := nearest(key, known)):
            document.reject((*keys, key), f"there is no setting {quote(key)} here", f"did you mean `{meant}`?")


def _patterns(given: str | list[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)
