"""The kinds of diagnostic that settings files get."""

from msgspec.structs import replace

from wfc_compiler.diagnostics.report import Diagnostic
from wfc_compiler.diagnostics.rule import Rule

INVALID_SETTINGS = Rule(
    "invalid-settings",
    "error",
    "wfc",
    "A settings file that a run needs cannot be used.",
    "This covers `wfc.toml`, the files of the agents that a recipe names, and Kiro's `mcp.json`, `permissions.yaml`, "
    "`.kiroignore` and hooks. A run is refused for the same reason, since going on would drop a limit that you set.",
    example="",
    fix=("", ""),
)
UNUSABLE_AGENT = Rule(
    "unusable-agent",
    "warning",
    "wfc",
    "An agent file that no recipe names cannot be used.",
    "It stops no run yet. A run is refused once one of its steps names this agent.",
    example="",
    fix=("", ""),
)
UNMATCHED_RESOURCE = Rule(
    "unmatched-resource",
    "warning",
    "wfc",
    "One of an agent's `resources` matches no file.",
    "The agent would work without the document that it was meant to have. Patterns start from the workspace.",
    example="",
    fix=("", ""),
)
SETTINGS_RULES = {rule.code: rule for rule in (INVALID_SETTINGS, UNUSABLE_AGENT, UNMATCHED_RESOURCE)}


def as_rule(rule: Rule, diagnostic: Diagnostic) -> Diagnostic:
    return replace(diagnostic, code=rule.code, severity=rule.severity)
