"""`wfc agents`."""

from pathlib import Path
from typing import Any

from wfc.cli.options import Json, Workspace
from wfc.cli.output import print_json, print_table
from wfc_compiler.text import one_line
from wfc_runtime.agents.program import Program
from wfc_runtime.catalog.listing import Entry, load_catalog
from wfc_runtime.config import AgentTable, load_config
from wfc_runtime.messages import TOOL_CAPABILITIES

_SHORT_NAMES = {"fs_read": "read", "fs_write": "write", "web_fetch": "fetch", "web_search": "search"}


def agents(as_json: Json = False, workspace: Workspace = Path()) -> None:
    """List the agents that steps can name, with where each comes from and its tools.

    \b
    Example:
      wfc agents --json
    """
    config = load_config(workspace)
    entries = sorted(load_catalog(workspace, config).entries.items())
    described = [_describe(name, entry, config.agents.get(name, AgentTable())) for name, entry in entries]
    if as_json:
        print_json({"agents": described})
        return
    print_table([("NAME", "ORIGIN", "TOOLS", "DESCRIPTION"), *map(_row, described)])


def _describe(name: str, entry: Entry, table: AgentTable) -> dict[str, Any]:
    agent: dict[str, Any] = {"name": name, "origin": entry.origin, "path": entry.path and str(entry.path)}
    agent |= {"description": "", "tools": [], "model": None, "backend": table.backend, "problem": None}
    if entry.path is None:
        return agent | {"description": Program.from_table(table).line}
    if (file := entry.file) is None:
        return agent | {"problem": entry.problem}
    has = file.capabilities() | ({"mcp"} if file.mcp_tools() else set())
    tools = [capability for capability in TOOL_CAPABILITIES if capability in has]
    return agent | {"description": file.description, "tools": tools, "model": file.model}


def _row(agent: dict[str, Any]) -> tuple[str, str, str, str]:
    tools = ", ".join(_SHORT_NAMES.get(tool, tool) for tool in agent["tools"]) or "-"
    about = one_line(f"not usable: {agent['problem']}", 500) if agent["problem"] else one_line(agent["description"], 72)
    return one_line(agent["name"]), agent["origin"], tools, about
