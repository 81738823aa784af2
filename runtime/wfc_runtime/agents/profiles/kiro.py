"""Kiro CLI. Written from its documentation and from other clients; it has never been run against the real program."""

from pathlib import Path

from wfc_runtime.agents.profiles.base import Launch, Profile
from wfc_runtime.agents.profiles.brief import STEP_SERVER, Brief, Json
from wfc_runtime.messages import Capability

_AGENT = "wfc-step"
_TOOLS: dict[Capability, tuple[str, ...]] = {
    "fs_read": ("read",),
    "fs_write": ("write",),
    "shell": ("shell",),
    "web_fetch": ("web_fetch",),
    "web_search": ("remote_web_search",),
}


def _launch(brief: Brief, scratch: Path) -> Launch:
    asked = [{"capability": capability, "effect": "ask"} for capability in sorted(brief.tools - {"fs_read", "mcp"})]
    if brief.guarded_reads:
        asked.append({"capability": "fs_read", "effect": "ask"})
    agent = {
        "id": _AGENT,
        "description": "A step of a wfc run",
        "tools": [*brief.pick(_TOOLS, "grep_search"), *(f"@{server}" for server in (STEP_SERVER, *brief.servers))],
        "includeMcpJson": False,
        "permissions": {"rules": [*asked, {"capability": "mcp", "match": [f"{STEP_SERVER}/*"], "effect": "allow"}]},
    }

    def instruct(text: str) -> Json:
        return {"kiro": {"customAgents": [agent | {"prompt": text}]}}

    return Launch(instruct=instruct, mode=_AGENT, options={"autopilot": "off"})


PROFILE = Profile(
    name="kiro",
    command=("kiro-cli", "acp", "--agent-engine=v3", "--auth-method=cli"),
    install="see https://kiro.dev/cli",
    enforces=frozenset({"fs_write", "shell", "web_fetch", "web_search"}),
    instructions=("AGENTS.md",),
    settings=(".kiro/hooks", ".kiro/settings"),
    launch=_launch,
    answers={"_kiro/terminal/shell_type": {"shellType": "bash"}},
)
