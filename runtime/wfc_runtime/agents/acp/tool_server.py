"""Serves a step's tools over MCP, on loopback, to whoever holds that step's secret."""

import asyncio
import contextlib
import logging
import secrets
import socket
import sys
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

import uvicorn
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from wfc_compiler.errors import Refusal
from wfc_compiler.text import storable
from wfc_runtime.agents.profiles.brief import STEP_SERVER, Json
from wfc_runtime.agents.step_tools import call_tool, offered_tools
from wfc_runtime.agents.step_tools.base import ToolContext
from wfc_runtime.messages import MAX_OUTPUT_BYTES

# An agent that is killed in the middle of a request is no news for the terminal.
for _library in ("mcp", "uvicorn"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


class _HttpServer(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # Ctrl+C is for the run to handle.

    async def main_loop(self) -> None:
        """Serve until cancelled, and then stop at once: uvicorn's own shutdown sleeps."""
        try:
            await super().main_loop()
        finally:
            for listener in self.servers:
                listener.close()
            for connection in list(self.server_state.connections):
                connection.shutdown()


class ToolServer:
    def __init__(self) -> None:
        self.secret = secrets.token_urlsafe()
        self.step: ToolContext | None = None  # The turn under way. Between turns there are no tools.
        self._url = ""
        self._mcp = StreamableHTTPSessionManager(
            Server(STEP_SERVER, version="1", on_list_tools=self._list_tools, on_call_tool=self._call_tool),
            json_response=True,
            stateless=True,
            max_request_body_size=MAX_OUTPUT_BYTES,
        )

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self._url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
            task = asyncio.create_task(self._serve(listener))
            try:
                yield
            finally:
                task.cancel()
                await asyncio.wait([task])

    def describe(self, over_http: bool) -> Json:
        """The server as ACP spells it. Every agent can start a program; HTTP saves it the trouble."""
        if over_http:
            headers = [{"name": "Authorization", "value": f"Bearer {self.secret}"}]
            return {"name": STEP_SERVER, "type": "http", "url": self._url, "headers": headers}
        arguments = ["-I", str(Path(__file__).with_name("stdio_bridge.py")), self._url]
        variables = [{"name": "WFC_STEP_SECRET", "value": self.secret}]
        return {"name": STEP_SERVER, "command": sys.executable, "args": arguments, "env": variables}

    async def _serve(self, listener: socket.socket) -> None:
        config = uvicorn.Config(self._handle, interface="asgi3", lifespan="off", ws="none", log_config=None)
        async with self._mcp.run():
            await _HttpServer(config).serve([listener])

    async def _handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        given = dict(scope["headers"]).get(b"authorization", b"")
        if secrets.compare_digest(given, f"Bearer {self.secret}".encode()):
            await self._mcp.handle_request(scope, receive, send)
        else:
            await Response(status_code=403)(scope, receive, send)

    async def _list_tools(self, request: object, params: object) -> types.ListToolsResult:
        if (step := self.step) is None:
            return types.ListToolsResult(tools=[])
        always = {"anthropic/alwaysLoad": True}  # Or Claude hides them behind a search.
        tools = [
            types.Tool(
                name=tool.name, description=tool.description(), input_schema=tool.input_schema(step), _meta=always
            )
            for tool in offered_tools(step)
        ]
        return types.ListToolsResult(tools=tools)

    async def _call_tool(self, request: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            if self.step is None:
                raise Refusal("the step's turn is over", code="wrong_state")
            said, failed = await call_tool(params.name, params.arguments or {}, self.step), False
        except Refusal as refusal:
            said, failed = str(refusal), True
        return types.CallToolResult(content=[types.TextContent(text=storable(said))], is_error=failed)
