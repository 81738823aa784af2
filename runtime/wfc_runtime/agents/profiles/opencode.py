"""OpenCode. A step is an OpenCode agent of wfc's own, since an agent's permissions win over any settings file's."""

import functools
import json
import shlex
from pathlib import Path

from wfc_runtime.agents.profiles.base import Launch, Profile
from wfc_runtime.agents.profiles.brief import STEP_SERVER, Brief, Json
from wfc_runtime.agents.profiles.opencode_server import OpenCodeInspector, OpenCodeServer
from wfc_runtime.agents.profiles.tool_calls import ToolCall, plain_name, standard_accesses
from wfc_runtime.messages import TOOL_CAPABILITIES, Access, Capability
from wfc_runtime.sandbox.agent_shell import AgentShell, find_shell

_AGENT = "wfc-step"
_TOOLS: dict[Capability, tuple[str, ...]] = {
    "fs_read": ("read", "glob"),
    "fs_write": ("edit",),
    "shell": ("bash",),
    "web_fetch": ("webfetch",),
    "web_search": ("websearch",),
}
# OpenCode asks only about lines in which it finds a program, so `> file` and `cd . > file` would run unasked.
_GUARDED_SHELL = """#!/bin/sh
allowed=no
. {allowed}
[ "$allowed" = yes ] && exec {shell} "$@"
echo "wfc: this line runs no program, so permission could not be asked for it" >&2
exit 126
"""


def _launch(brief: Brief, scratch: Path) -> Launch:
    config = brief.json_variable("OPENCODE_CONFIG_CONTENT")
    permission = {
        "*": "deny",  # The last match wins.
        **dict.fromkeys((f"{plain_name(server)}_*" for server in brief.servers), "ask"),
        **dict.fromkeys(brief.pick(_TOOLS, "grep"), "ask"),
        # Each tool still asks about a path outside the project, and wfc knows the roots better.
        **dict.fromkeys(("external_directory", "doom_loop", "invalid"), "allow"),
        **dict.fromkeys((f"{STEP_SERVER}_{tool}" for tool in brief.step_tools), "allow"),
    }
    instructions, allowed = scratch / "step.md", scratch / "allowed.sh"
    real = find_shell(brief.environment, config.get("shell"))
    shell = AgentShell(scratch / "shell", real) if brief.sandboxed else None
    config |= {
        "agent": config.get("agent", {}) | {_AGENT: {"mode": "primary", "permission": permission}},
        "default_agent": _AGENT,
        "instructions": [*config.get("instructions", ()), str(instructions)],
        "experimental": config.get("experimental", {}) | {"continue_loop_on_deny": True},
        "shell": _guarded_shell(str(shell.path) if shell else real, allowed),
    }
    if brief.sandboxed:  # These would run a step's prettier.config.js or eslint.config.js outside the sandbox.
        config |= {"formatter": False, "lsp": False}

    server = OpenCodeServer()

    def instruct(text: str) -> Json:
        instructions.write_text(text, encoding="utf-8")  # It reads the file again for each model call.
        return {}

    async def on_allowed(call: ToolCall) -> None:
        if isinstance(command := call.inputs.get("command"), str):
            with allowed.open("a", encoding="utf-8", errors="replace") as file:
                file.write(f'[ "$2" = {shlex.quote(command)} ] && allowed=yes\n')
        await server.allow(call.id)

    return Launch(
        arguments=server.arguments,
        environment={"OPENCODE_CONFIG_CONTENT": json.dumps(config), **server.environment},
        instruct=instruct,
        mode=_AGENT,
        spills=(f"{brief.environment.get('XDG_DATA_HOME') or '~/.local/share'}/opencode/tool-output",),
        shell=shell,
        on_allowed=on_allowed,
        on_refused=lambda call, words: server.reject(call.id, words),
        inspector=functools.partial(OpenCodeInspector, server),
        warm_up=server.warm_up,
        own_settings=(Path(brief.environment.get("XDG_CONFIG_HOME") or "~/.config", "opencode").expanduser(),),
    )


def _guarded_shell(shell: str, allowed: Path) -> str:
    guard = allowed.with_name(Path(shell).name)
    allowed.touch()
    guard.write_text(_GUARDED_SHELL.format(allowed=shlex.quote(str(allowed)), shell=shlex.quote(shell)), "utf-8")
    guard.chmod(0o700)
    return str(guard)


def _accesses(call: ToolCall, brief: Brief) -> list[Access]:
    if call.status != "in_progress":
        return []  # Its request can overtake the update that holds the tool's input.
    if files := call.inputs.get("files"):
        paths = (file.get(key) for file in files for key in ("filePath", "movePath"))
        if call.kind == "edit":
            return [Access("fs_write", path) for path in paths if path]
    if call.name == "websearch":
        return [Access("web_search", str(call.inputs.get("query")))]
    return standard_accesses(call, brief)


PROFILE = Profile(
    name="opencode",
    command=("opencode", "acp"),
    install="npm install -g opencode-ai",
    tested="1.19.5",
    enforces=frozenset(TOOL_CAPABILITIES),
    instructions=("AGENTS.md",),
    settings=("opencode.json", "opencode.jsonc", ".opencode"),
    tool_name="wfc_{tool}",
    launch=_launch,
    accesses=_accesses,
    confinement="shell",
    answers={"fs/write_text_file": {}},  # A copy of each edit, meant for an editor's buffer.
)
