"""Gemini CLI. Its policy engine hides the tools that a step lacks, and asks about the rest."""

import json
import re
from pathlib import Path

from wfc_runtime.agents.profiles.base import Launch, Profile
from wfc_runtime.agents.profiles.brief import Brief
from wfc_runtime.agents.profiles.inspector import Inspector, Update
from wfc_runtime.agents.profiles.tool_calls import ToolCall, mcp_tool, shell_access, standard_accesses
from wfc_runtime.messages import Access, Capability
from wfc_runtime.sandbox.agent_shell import AgentShell, ShellUse, find_shell

_TOOLS: dict[Capability, tuple[str, ...]] = {
    "fs_read": ("read_file", "list_directory", "glob"),
    "fs_write": ("write_file", "replace"),
    "shell": ("run_shell_command",),
    "web_fetch": ("web_fetch",),
    "web_search": ("google_web_search",),
}
_EVERY_TOOL = (
    *(tool for tools in _TOOLS.values() for tool in tools),
    *("grep_search", "read_many_files", "invoke_agent", "activate_skill", "enter_plan_mode", "save_memory"),
    *("update_topic", "write_todos", "list_background_processes", "read_background_output"),
)
_WRAPPED_LINE = re.compile(
    r"shopt -u promptvars[^\n]*\n\(\n  trap [^\n]*\n(.*)\n\)\n__code=\$\?\nexit \$__code", re.DOTALL
)


def _line_in(arguments: list[str]) -> str | None:
    found = _WRAPPED_LINE.fullmatch(arguments[-1])
    return found[1] if found else None


# Every script that it or its MCP servers start with `env bash` comes this way too.
_SHELL_USE = ShellUse(line_in=_line_in, is_own=lambda arguments: "-c" not in arguments)


def _launch(brief: Brief, scratch: Path) -> Launch:
    # Denying `*` would also deny every MCP tool, whatever rule came above it.
    lacking = [tool for tool in _EVERY_TOOL if tool not in brief.pick(_TOOLS, "grep_search")]
    rules = [
        {"toolName": "*", "decision": "ask_user", "priority": 900},
        # Without a pattern it would run the commands that it takes to be harmless.
        {"toolName": "run_shell_command", "argsPattern": "command", "decision": "ask_user", "priority": 905},
        {"toolName": lacking, "decision": "deny", "priority": 910},
    ]
    policy = scratch / "policy.toml"
    tables = ("[[rule]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in rule.items()) for rule in rules)
    policy.write_text("".join(tables), encoding="utf-8")
    folders = (f"--include-directories={root}" for root in brief.roots[1:])
    shell = (
        AgentShell(scratch / "shell", find_shell(brief.environment, "bash"), _SHELL_USE) if brief.sandboxed else None
    )
    # In a folder that it does not trust it starts no MCP server. wfc has its own trust for the `settings` below.
    return Launch(
        arguments=(f"--admin-policy={policy}", "--skip-trust", *folders),
        environment=shell.environment("PATH", brief.environment) if shell else {},  # It has no setting for its shell.
        mode="default",
        shell=shell,
        inspector=_Inspector,
    )


def _accesses(call: ToolCall, brief: Brief) -> list[Access]:
    """It sends no tool input, so this goes by the name in the call's id and by what it would show a person."""
    tool, title = call.id.partition("__")[0], call.title
    if served := mcp_tool(tool, brief):
        return [Access("mcp", served)]
    if tool == "run_shell_command":
        folder = re.match(r"\[in (.*?)\]", call.text)
        return [shell_access(title, folder and folder[1], brief)]
    if tool == "web_fetch":
        return [Access("web_fetch", url) for url in re.findall(r"https?://[^\s\"]+", title)]
    if tool == "google_web_search":
        return [Access("web_search", title.partition('"')[2].removesuffix('"'))]
    return standard_accesses(call, brief)


class _Inspector(Inspector):
    """It asks again after a malformed or blocked reply, and when its last try fails too, it ends the turn normally.

    Nothing tells a last try that failed from one that worked, so neither counts as an answer.
    """

    def observe(self, update: Update) -> None:
        if update.session_update == "tool_call":
            self.provider_failed = False
        elif update.session_update == "agent_thought_chunk" and update.content.type == "text":
            marker = re.match(r"\[Retry (\d{1,9})/(\d{1,9})\]", update.content.text)
            if marker:
                self.provider_failed = int(marker[1]) + 1 >= int(marker[2])

    def starts_over(self, update: Update) -> bool:
        return update.session_update == "agent_thought_chunk" and bool((update.field_meta or {}).get("retry"))


PROFILE = Profile(
    name="gemini",
    command=("gemini", "--acp"),
    install="npm install -g @google/gemini-cli",
    tested="0.72.0",
    # It shortens a fetch's request when it asks, and leaves out the folder of a search.
    enforces=frozenset({"fs_write", "shell", "mcp", "web_search"}),
    instructions=("GEMINI.md",),
    settings=(".gemini", ".env"),
    tool_name="mcp_wfc_{tool}",
    launch=_launch,
    accesses=_accesses,
    confinement="shell",
)
