"""OpenCode. A step is an OpenCode agent of wfc's own, since an agent's permissions win over any settings file's."""

import asyncio
import base64
import json
import secrets
import shlex
import shutil
import socket
from pathlib import Path

import msgspec
from msgspec import Struct

from wfc_runtime.agents.agent_file import EVERY_CAPABILITY
from wfc_runtime.agents.profiles.base import (
    STEP_SERVER,
    STEP_TOOLS,
    Brief,
    Json,
    Launch,
    Profile,
    inputs_of,
    plain_name,
    standard_accesses,
)
from wfc_runtime.messages import Access, Capability, Usage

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


def _launch(brief: Brief) -> Launch:
    config = brief.json_variable("OPENCODE_CONFIG_CONTENT")
    permission = {
        "*": "deny",  # The last match wins.
        **dict.fromkeys((f"{plain_name(server)}_*" for server in brief.servers), "ask"),
        **dict.fromkeys(brief.pick(_TOOLS, "grep"), "ask"),
        # Each tool still asks about a path outside the project, and wfc knows the roots better.
        **dict.fromkeys(("external_directory", "doom_loop", "invalid"), "allow"),
        **dict.fromkeys((f"{STEP_SERVER}_{tool}" for tool in STEP_TOOLS), "allow"),
    }
    instructions, allowed = brief.scratch / "step.md", brief.scratch / "allowed.sh"
    instructions.write_text(brief.instructions, encoding="utf-8")
    config |= {
        "agent": config.get("agent", {}) | {_AGENT: {"mode": "primary", "permission": permission}},
        "default_agent": _AGENT,
        "instructions": [*config.get("instructions", ()), str(instructions)],
        "experimental": config.get("experimental", {}) | {"continue_loop_on_deny": True},
        "shell": _guarded_shell(brief, config.get("shell"), allowed),
    }

    def on_allowed(call: Json) -> None:
        if isinstance(command := inputs_of(call).get("command"), str):
            with allowed.open("a", encoding="utf-8", errors="replace") as file:
                file.write(f'[ "$2" = {shlex.quote(command)} ] && allowed=yes\n')

    meter = _Meter(_free_port(), secrets.token_urlsafe())
    environment = {
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        "OPENCODE_SERVER_USERNAME": "wfc",
        "OPENCODE_SERVER_PASSWORD": meter.password,
    }
    return Launch(
        arguments=("--hostname", "127.0.0.1", "--port", str(meter.port)),
        environment=environment,
        mode=_AGENT,
        instructed=True,
        spills=(f"{brief.environment.get('XDG_DATA_HOME') or '~/.local/share'}/opencode/tool-output",),
        on_allowed=on_allowed,
        meter=meter.read,
    )


def _guarded_shell(brief: Brief, configured: str | None, allowed: Path) -> str:
    wanted = (configured, brief.environment.get("SHELL"), "bash", "/bin/sh")
    found = (shutil.which(name) for name in wanted if name and Path(name).name in ("bash", "zsh", "sh"))
    shell = next(path for path in found if path)
    guard = brief.scratch / Path(shell).name
    allowed.touch()
    guard.write_text(_GUARDED_SHELL.format(allowed=shlex.quote(str(allowed)), shell=shlex.quote(shell)), "utf-8")
    guard.chmod(0o700)
    return str(guard)


def _accesses(call: Json, brief: Brief) -> list[Access]:
    if call.get("status") != "in_progress":
        return []  # Its request can overtake the update that holds the tool's input.
    if files := inputs_of(call).get("files"):
        paths = (file.get(key) for file in files for key in ("filePath", "movePath"))
        if call.get("kind") == "edit":
            return [Access("fs_write", path) for path in paths if path]
    if call.get("name") == "websearch":
        return [Access("web_search", str(inputs_of(call).get("query")))]
    return standard_accesses(call, brief)


class _Tokens(Struct):
    input: int
    output: int
    reasoning: int
    cache: dict[str, int]


class _Totals(Struct):
    cost: float
    tokens: _Tokens


class _Meter(Struct, frozen=True):
    """Over ACP it reports only a turn's last model call. Its own server has the session's totals."""

    port: int
    password: str

    async def read(self, session: str) -> Usage | None:
        return await asyncio.to_thread(self._read, session)

    def _read(self, session: str) -> Usage | None:
        import http.client

        login = base64.b64encode(f"wfc:{self.password}".encode()).decode()
        server = http.client.HTTPConnection("127.0.0.1", self.port, timeout=5)
        try:
            server.request("GET", f"/session/{session}", headers={"Authorization": f"Basic {login}"})
            totals = msgspec.json.decode(server.getresponse().read(), type=_Totals)
        except (OSError, http.client.HTTPException, msgspec.MsgspecError):
            return None
        finally:
            server.close()
        tokens = totals.tokens
        return Usage(tokens.input + tokens.output + tokens.reasoning + sum(tokens.cache.values()), totals.cost)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


PROFILE = Profile(
    name="opencode",
    command=("opencode", "acp"),
    install="npm install -g opencode-ai",
    tested="1.19.5",
    enforces=frozenset(EVERY_CAPABILITY),
    instructions=("AGENTS.md",),
    settings=("opencode.json", "opencode.jsonc", ".opencode"),
    tool_name="wfc_{tool}",
    launch=_launch,
    accesses=_accesses,
    answers={"fs/write_text_file": {}},  # A copy of each edit, meant for an editor's buffer.
)
