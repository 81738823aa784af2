"""The kinds of diagnostic that settings files get."""

from wfc_compiler.diagnostics.rule import Rule

INVALID_SETTINGS = Rule(
    "invalid-settings",
    "error",
    "wfc",
    "A settings file that a run needs cannot be used.",
    "This covers `wfc.toml`, the files of the agents that a recipe names, and Kiro's `mcp.json`, `permissions.yaml`, "
    "`.kiroignore` and hooks. A run is refused for the same reason, since going on would drop a limit that you set.",
    example='[permissions]\nallow = ["shel:make test"]\n',
    fix=("shel:", "shell:"),
)
UNUSABLE_AGENT = Rule(
    "unusable-agent",
    "warning",
    "wfc",
    "An agent file that no recipe names cannot be used.",
    "It stops no run yet. A run is refused once one of its steps names this agent.",
    example='{"tools": ["read"], "model": 5}\n',
    fix=("5", '"auto"'),
)
UNMATCHED_RESOURCE = Rule(
    "unmatched-resource",
    "warning",
    "wfc",
    "One of an agent's `resources` matches no file.",
    "The agent would work without the document that it was meant to have. Patterns start from the workspace.",
    example='{"resources": ["file://READM.md"]}\n',
    fix=("READM.md", "README.md"),
)
RULES = (INVALID_SETTINGS, UNUSABLE_AGENT, UNMATCHED_RESOURCE)
