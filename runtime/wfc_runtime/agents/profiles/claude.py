"""Claude Code, through its ACP adapter."""

import json
import os
import re
import shlex
import tempfile
from pathlib import Path

from wfc_runtime.agents.profiles.base import Launch, Profile
from wfc_runtime.agents.profiles.brief import STEP_SERVER, Brief, Json
from wfc_runtime.agents.profiles.tool_calls import ToolCall, plain_name, standard_accesses
from wfc_runtime.messages import TOOL_CAPABILITIES, Access, Capability
from wfc_runtime.sandbox.agent_shell import AgentShell, ShellUse, find_shell

_TOOLS: dict[Capability, tuple[str, ...]] = {
    "fs_read": ("Read", "Glob"),
    "fs_write": ("Edit", "Write"),
    "shell": ("Bash",),
    "web_fetch": ("WebFetch",),
    "web_search": ("WebSearch",),
}
_WRAPPED_LINE = re.compile(r""" && eval ((?>(?:'[^']*+'|"'"|[^\s'"])+))(?: < /dev/null)? && pwd -P >\| [^\n]*\Z""")


def _line_in(arguments: list[str]) -> str | None:
    found = _WRAPPED_LINE.search(arguments[-1])
    return "".join(shlex.split(found[1])) if found else None


def _reads_users_shell(arguments: list[str]) -> bool:
    """It saves the shell's variables and functions for later commands. Confined ones do without those."""
    script = arguments[-1]
    return " && pwd -P " not in script and (script.startswith("SNAPSHOT_FILE=") or script.endswith("} && env"))


_SHELL_USE = ShellUse(line_in=_line_in, is_own=_reads_users_shell)


def _launch(brief: Brief, scratch: Path) -> Launch:
    tools = brief.pick(_TOOLS, "Grep")
    # An `ask` rule wins over every `allow` in the user's settings, and over Claude's own list of harmless commands.
    asked = [*tools, *(f"mcp__{plain_name(server)}" for server in brief.servers)]
    refusals = _Refusals(scratch / "refusals.json")
    shell = AgentShell(scratch / "shell", find_shell(brief.environment), _SHELL_USE) if brief.sandboxed else None
    of_shell = shell.environment("CLAUDE_CODE_SHELL", brief.environment) if shell else {}
    options = {
        "tools": tools,
        "allowedTools": [f"mcp__{STEP_SERVER}__{tool}" for tool in brief.step_tools],
        "settings": {
            "permissions": {"ask": asked},
            "sandbox": {"enabled": False} if shell else {"autoAllowBashIfSandboxed": False},
            "env": of_shell,  # The user's settings would win over the variable itself.
            "hooks": refusals.hooks(),
        },
        "settingSources": ["user"],  # A project's settings could start hooks, in a workspace that nobody trusted.
        "strictMcpConfig": True,
        "additionalDirectories": list(brief.roots),
    }
    environment = {
        "CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD": "1",  # CLAUDE.md, without the project's settings.
        "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1",  # Rules judge each line as starting in the workspace.
        "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # Or `@path` in a prompt would read that file unasked.
        "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
        # Or it moves a slow command to the background, and the model ends its turn to wait for it.
        "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
        **_command_timeouts(brief),
        **of_shell,
    }

    def instruct(text: str) -> Json:
        return {"claudeCode": {"options": options}, "systemPrompt": {"append": text}}

    home = brief.environment.get("CLAUDE_CONFIG_DIR") or "~/.claude"
    temporary = {"/tmp", tempfile.gettempdir()}
    spills = (
        f"{home}/projects/*/{{session}}/tool-results",
        *(f"{each}/claude*/*/{{session}}/tasks" for each in temporary),
    )
    return Launch(
        environment=environment, instruct=instruct, mode="default", spills=spills, shell=shell, on_refused=refusals.add
    )


class _Refusals:
    """The reasons for refused calls wait in a file, which a hook hands to the model with those calls' results."""

    _EVENT = "PostToolBatch"

    def __init__(self, file: Path) -> None:
        self._file = file
        self._waiting: list[str] = []

    def hooks(self) -> Json:
        file = shlex.quote(str(self._file))
        command = f"if [ -f {file} ]; then cat {file} && rm {file}; fi"
        return {self._EVENT: [{"hooks": [{"type": "command", "command": command}]}]}

    async def add(self, call: ToolCall, words: str) -> None:
        self._waiting = [*self._waiting, words] if self._file.exists() else [words]
        output = {"hookEventName": self._EVENT, "additionalContext": "\n".join(self._waiting)}
        self._file.write_text(json.dumps({"hookSpecificOutput": output}), encoding="utf-8")


def _command_timeouts(brief: Brief) -> dict[str, str]:
    """A command may take the whole turn if the model says so. One that hangs by mistake leaves it time to go on."""
    if brief.timeout is None:
        return {}
    seconds = {"BASH_DEFAULT_TIMEOUT_MS": max(brief.timeout / 4, 120), "BASH_MAX_TIMEOUT_MS": max(brief.timeout, 600)}
    return {name: brief.environment.get(name) or f"{value * 1000:.0f}" for name, value in seconds.items()}


def _accesses(call: ToolCall, brief: Brief) -> list[Access]:
    given = call.inputs
    if call.name == "Glob":  # Its pattern can start with a folder of its own.
        folder = re.split(r"[^/]*[*?\[{]", str(given.get("pattern", "")), maxsplit=1)[0]
        accesses = [Access("fs_read", os.path.join(given.get("path") or ".", folder))]
    else:
        accesses = standard_accesses(call, brief)
    return [
        Access(each.capability, os.path.expanduser(each.subject.strip())) if each.capability.startswith("fs_") else each
        for each in accesses
    ]


PROFILE = Profile(
    name="claude",
    command=("claude-agent-acp",),
    install="npm install -g @agentclientprotocol/claude-agent-acp",
    adapts="claude",
    tested="0.117.1",
    enforces=frozenset(TOOL_CAPABILITIES),
    instructions=("CLAUDE.md",),
    tool_name="mcp__wfc__{tool}",
    launch=_launch,
    accesses=_accesses,
    confinement="shell",
)
