"""Codex, through its ACP adapter.

It reads files with its shell, which runs unasked in Codex's own sandbox: no writing and no network. It asks before it
edits, and before it runs a command outside that sandbox. That shell cannot be replaced, so where a step's commands need
wfc's sandbox or rules it is turned off, and the step's tool `run_command` takes its place.
"""

import json
import shlex
from pathlib import Path

from wfc_runtime.agents.profiles.base import Launch, Profile
from wfc_runtime.agents.profiles.brief import STEP_SERVER, Brief
from wfc_runtime.agents.profiles.inspector import Inspector, Update
from wfc_runtime.agents.profiles.tool_calls import ToolCall, shell_access, standard_accesses
from wfc_runtime.messages import Access


def _launch(brief: Brief, scratch: Path) -> Launch:
    config = brief.json_variable("CODEX_CONFIG")
    unwanted = ("multi_agent", "multi_agent_v2", "apps", "plugins", "browser_use", "computer_use", "image_generation")
    features = dict.fromkeys(unwanted, False) | {
        "shell_tool": bool(brief.tools & {"fs_read", "shell"}) and not brief.command_tool,
        "view_image": not brief.guarded_reads,  # It reads any file, unasked.
        "code_mode": {"direct_only_tool_namespaces": [f"mcp__{STEP_SERVER}"]},  # Or they are hidden behind a search.
    }
    config |= {
        "features": config.get("features", {}) | features,
        "agents": config.get("agents", {}) | {"enabled": False},
    }
    if not brief.free_search:  # Its provider does the searching, and cannot be made to ask.
        config["web_search"] = "disabled"
    environment = {"CODEX_CONFIG": json.dumps(config), "INITIAL_AGENT_MODE": "read-only"}
    return Launch(environment=environment, mode="read-only", inspector=_Inspector)


def _accesses(call: ToolCall, brief: Brief) -> list[Access]:
    given = call.inputs
    if "server" in given and "tool" in given:
        return [Access("mcp", f"{given['server']}/{given['tool']}")]
    if isinstance(command := given.get("command"), str):
        try:
            words = shlex.split(command) if command.startswith("/") else []
        except ValueError:
            words = []
        wrapped = len(words) == 3 and words[1] in ("-c", "-lc") and shlex.join(words) == command
        return [shell_access(words if wrapped else command, given.get("cwd"), brief)]
    return standard_accesses(call, brief)


class _Inspector(Inspector):
    """It passes a provider's error on as a message, and ends the turn normally."""

    def observe(self, update: Update) -> None:
        match update.field_meta:
            case {"codex": {"threadStatus": {"type": "systemError"}}}:
                self.provider_failed = True


PROFILE = Profile(
    name="codex",
    command=("codex-acp",),
    install="npm install -g @agentclientprotocol/codex-acp",
    adapts="codex",
    tested="2.14.1",
    enforces=frozenset({"fs_write", "web_search"}),
    instructions=("AGENTS.md",),
    settings=(".codex",),
    tool_name="mcp__wfc__{tool}",
    launch=_launch,
    accesses=_accesses,
    confinement="tool",
)
