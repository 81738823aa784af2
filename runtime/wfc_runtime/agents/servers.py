"""The MCP servers that people configure for their agents.

Their settings often hold keys, so a run stores only where each one is defined, and reads it again for every turn.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wfc_compiler.errors import Refusal
from wfc_runtime.catalog.agent_file import AgentFile
from wfc_runtime.config import FILE_NAME, McpServer, user_config_path
from wfc_runtime.permissions.rules import Rule
from wfc_runtime.permissions.text_patterns import escape_text, text_matches
from wfc_runtime.settings.document import Document

MCP_JSON = Path(".kiro", "settings", "mcp.json")


def configured_files(workspace: Path) -> list[Path]:
    """Later ones win."""
    files = (Path.home() / MCP_JSON, user_config_path(), workspace / MCP_JSON, workspace / FILE_NAME)
    return [path for path in files if path.exists()]


def servers_of(agent: AgentFile, workspace: Path) -> tuple[dict[str, str], list[Rule]]:
    """The agent's servers, each with the file that defines it, and the rules that their `disabledTools` make."""
    shared = configured_files(workspace) if agent.include_mcp_json else []
    documents = [*map(Document.read, shared), agent.document]
    found = {name: (server, each.name) for each in documents for name, server in read_servers(each).items()}
    wanted = [pattern.partition("/")[0] for pattern in agent.mcp_tools()]
    files, rules = {}, []
    for name, (server, file) in found.items():
        is_excluded = {"*", f"{name}/*"}.intersection(agent.excluded_mcp_tools())
        if _is_for_steps(name, server) and text_matches(wanted, name) and not is_excluded:
            files[name] = file
            if disabled := tuple(f"{escape_text(name)}/{tool}" for tool in server.disabled_tools):
                rules.append(Rule("mcp", "deny", disabled, source=f"the `disabledTools` of {file}"))
    return files, rules


def read_servers(document: Document) -> dict[str, McpServer]:
    """Raises `InvalidFile`."""
    key = "mcp_servers" if document.name.endswith(".toml") else "mcpServers"
    document.convert(dict)
    servers = document.convert(dict[str, McpServer], (key,))
    for name, server in servers.items():
        if not (server.command or server.url or server.disabled):
            document.reject((key, name), f"the MCP server `{name}` needs a `command` or a `url`", "give it one")
    document.check()
    return servers


def _is_for_steps(name: str, server: McpServer) -> bool:
    # wfc's own server is for chat clients: it would let a step start runs and answer its own requests.
    is_wfc = name == "wfc" or (Path(server.command or "").name == "wfc" and "mcp" in server.args)
    return not (server.disabled or is_wfc)


def describe_server(name: str, file: str, environment: Mapping[str, str]) -> dict[str, Any]:
    """The server as ACP spells it, with each `${VARIABLE}` filled in."""
    if not (server := read_servers(Document.read(Path(file))).get(name)):
        raise Refusal(f"{file} no longer defines the MCP server `{name}`", code="invalid_settings")

    def filled(text: str) -> str:
        return re.sub(r"\$\{(\w+)\}", lambda variable: environment.get(variable[1], variable[0]), text)

    def pairs(table: dict[str, str]) -> list[dict[str, str]]:
        return [{"name": key, "value": filled(value)} for key, value in table.items()]

    if server.command:
        return {
            "name": name,
            "command": filled(server.command),
            "args": [*map(filled, server.args)],
            "env": pairs(server.env),
        }
    return {"name": name, "type": "http", "url": filled(server.url or ""), "headers": pairs(server.headers)}
