"""Gathers the rules that hold for every step in a workspace."""

import os
from pathlib import Path

from msgspec.structs import replace

from wfc_compiler.errors import Refusal
from wfc_runtime.config import FILE_NAME, Config, config_paths
from wfc_runtime.permissions.kiro_rules import permission_files, read_permission_file
from wfc_runtime.permissions.rules import RULE_FORM, Effect, Rule, parse_rule
from wfc_runtime.settings.document import Document
from wfc_runtime.settings.refusals import Refusals


def workspace_rules(workspace: Path) -> list[Rule]:
    """Rules add up across files, so a repository cannot lift a user's `deny`."""
    rules, refusals = [], Refusals()
    for path in filter(os.path.exists, config_paths(workspace)):
        with refusals.gathering():
            rules += read_config_rules(Document.read(path), workspace)
    for path in permission_files(workspace):
        with refusals.gathering():
            rules += read_permission_file(Document.read(path))
    refusals.raise_any()
    return rules


def read_config_rules(document: Document, workspace: Path) -> list[Rule]:
    """Those of a `wfc.toml` that hold in `workspace`."""
    permissions, rules = document.convert(Config).permissions, []
    short: dict[Effect, list[str]] = {"allow": permissions.allow, "ask": permissions.ask, "deny": permissions.deny}
    for effect, texts in short.items():
        for index, text in enumerate(texts):
            try:
                rules.append(parse_rule(text, effect))
            except Refusal:
                document.reject(("permissions", effect, index), f"`{text}` is not a permission rule", RULE_FORM)
    document.check()
    for table in permissions.rules:
        if not table.workspace or Path(table.workspace).expanduser().resolve() == workspace.resolve():
            rules.append(Rule(table.capability, table.effect, table.match, table.exclude))
    return [replace(rule, source=FILE_NAME) for rule in rules]
