"""The MCP servers that people configure for their agents.

Their settings often hold keys, so a run stores only where each one is defined, and reads it again for every turn.
"""

import re
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec import Struct

from wfc_compiler.errors import Refusal
from wfc_runtime.agents.agent_file import read_agent_file, read_text
from wfc_runtime.agents.profiles.brief import STEP_SERVER, Json
from wfc_runtime.config import FILE_NAME, McpServer, load_config_file, user_config_path

MCP_JSON = Path(".kiro", "settings", "mcp.json")


class _McpJson(Struct, rename="camel"):
    mcp_servers: dict[str, McpServer] = {}


def configured_files(workspace: Path) -> list[Path]:
    """Later ones win."""
    files = (Path.home() / MCP_JSON, user_config_path(), workspace / MCP_JSON, workspace / FILE_NAME)
    return [path for path in files if path.exists()]


def locate_servers(files: list[Path]) -> dict[str, str]:
    """Each server that is switched on, and the file that defines it."""
    found = {name: (server, path) for path in files for name, server in _servers_in(path).items()}
    located = {}
    for name, (server, path) in found.items():
        # wfc's own server is for chat clients: it would let a step start runs and answer its own requests.
        if (
            server.disabled
            or name == STEP_SERVER
            or (Path(server.command or "").name == "wfc" and "mcp" in server.args)
        ):
            continue
        if not (server.command or server.url):
            raise Refusal(f"{path}: the MCP server `{name}` needs a `command` or a `url`", code="invalid_settings")
        located[name] = str(path)
    return located


def describe_server(name: str, file: str, environment: Mapping[str, str]) -> Json:
    """The server as ACP spells it, with each `${VARIABLE}` filled in."""
    if not (server := _servers_in(Path(file)).get(name)):
        raise Refusal(f"{file} no longer defines the MCP server `{name}`", code="invalid_settings")

    def filled(text: str) -> str:
        return re.sub(r"\$\{(\w+)\}", lambda variable: environment.get(variable[1], variable[0]), text)

    def pairs(table: dict[str, str]) -> list[Json]:
        return [{"name": key, "value": filled(value)} for key, value in table.items()]

    if server.command:
        return {
            "name": name,
            "command": filled(server.command),
            "args": [*map(filled, server.args)],
            "env": pairs(server.env),
        }
    return {"name": name, "type": "http", "url": filled(server.url or ""), "headers": pairs(server.headers)}


def _servers_in(path: Path) -> dict[str, McpServer]:
    if path.name == FILE_NAME:
        return load_config_file(path).mcp_servers
    if path.parts[-len(MCP_JSON.parts) :] != MCP_JSON.parts:
        return read_agent_file(path).mcp_servers
    try:
        return msgspec.json.decode(read_text(path), type=_McpJson).mcp_servers
    except msgspec.MsgspecError as error:
        raise Refusal(f"{path}: {error}", code="invalid_settings") from None
