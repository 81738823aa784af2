"""The part of the tool server that needs the slow imports."""

import asyncio
import secrets
import socket
from typing import Any

import mcp_types as types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.responses import Response
from starlette.types import Receive, Scope, Send
from uvicorn import Config
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.server import ServerState

from wfc_compiler.errors import Refusal
from wfc_runtime.agents.acp.step_tools import StepTools
from wfc_runtime.agents.profiles.base import STEP_SERVER


async def serve(tools: StepTools, listener: socket.socket, secret: str) -> None:
    """Until cancelled."""

    async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[types.Tool.model_validate(tool) for tool in tools.describe()])

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            said, failed = await tools.call(params.name, params.arguments or {}), False
        except Refusal as refusal:
            said, failed = str(refusal), True
        return types.CallToolResult(content=[types.TextContent(text=said)], is_error=failed)

    server = Server(STEP_SERVER, on_list_tools=list_tools, on_call_tool=call_tool)
    manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if not secrets.compare_digest(dict(scope["headers"]).get(b"authorization", b""), f"Bearer {secret}".encode()):
            await Response(status_code=403)(scope, receive, send)
        elif scope["method"] != "POST":
            await Response(status_code=405)(scope, receive, send)
        else:
            await manager.asgi_app(scope, receive, send)

    # Uvicorn's protocol without its server, which takes over signals and needs 0.2 s to stop.
    config = Config(app, http=H11Protocol, ws="none", lifespan="off", log_config=None, timeout_keep_alive=24 * 3600)
    state = ServerState()
    async with manager.run():
        loop = asyncio.get_running_loop()
        listening = await loop.create_server(lambda: H11Protocol(config, state, {}), sock=listener)
        try:
            await loop.create_future()
        finally:
            listening.close()
            for connection in list(state.connections):
                connection.transport.close()
            for request in state.tasks:
                request.cancel()
