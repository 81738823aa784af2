"""Serves a step's tools over MCP, on loopback, for one turn, to whoever holds that turn's secret.

A server with only tools answers four methods. Importing the `mcp` library for them would add 0.6 s to every run.
"""

import asyncio
import contextlib
import json
import secrets
import sys
from collections.abc import AsyncIterator
from pathlib import Path

import h11
import msgspec
from msgspec import Struct

from wfc_compiler.errors import Refusal
from wfc_runtime.agents.acp.step_tools import StepTools
from wfc_runtime.agents.profiles.base import STEP_SERVER, Json
from wfc_runtime.messages import MAX_OUTPUT_BYTES

_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")  # Of MCP, newest first.


class _Message(Struct):
    method: str
    id: int | str | None = None
    params: Json | None = None


class ToolServer:
    def __init__(self, tools: StepTools) -> None:
        self.secret = secrets.token_urlsafe()
        self._tools = tools
        self._url = ""
        self._connections: set[asyncio.Task[None]] = set()

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        self._url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/mcp"
        try:
            yield
        finally:
            server.close()
            for connection in self._connections:
                connection.cancel()
            await asyncio.gather(*self._connections, return_exceptions=True)

    def describe(self, over_http: bool) -> Json:
        """The server as ACP spells it. Every agent can start a program; HTTP saves it the trouble."""
        if over_http:
            headers = [{"name": "Authorization", "value": f"Bearer {self.secret}"}]
            return {"name": STEP_SERVER, "type": "http", "url": self._url, "headers": headers}
        arguments = ["-I", str(Path(__file__).with_name("stdio_bridge.py")), self._url]
        variables = [{"name": "WFC_STEP_SECRET", "value": self.secret}]
        return {"name": STEP_SERVER, "command": sys.executable, "args": arguments, "env": variables}

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = asyncio.create_task(self._serve_request(reader, writer))
        connection.add_done_callback(lambda _: writer.close())
        connection.add_done_callback(self._connections.discard)
        self._connections.add(connection)

    async def _serve_request(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        http = h11.Connection(h11.SERVER)

        async def next_event() -> object:
            while (event := http.next_event()) is h11.NEED_DATA:
                http.receive_data(await reader.read(2**16))
            return event

        with contextlib.suppress(h11.ProtocolError, OSError):
            if not isinstance(request := await next_event(), h11.Request):
                return
            body = bytearray()
            while isinstance(event := await next_event(), h11.Data) and len(body) <= MAX_OUTPUT_BYTES:
                body += event.data
            status, answer = await self._respond(request, body)
            headers = {"Content-Type": "application/json", "Content-Length": str(len(answer)), "Connection": "close"}
            writer.write(http.send(h11.Response(status_code=status, headers=list(headers.items()))) + answer)
            await writer.drain()

    async def _respond(self, request: h11.Request, body: bytearray) -> tuple[int, bytes]:
        if not secrets.compare_digest(
            dict(request.headers).get(b"authorization", b""), f"Bearer {self.secret}".encode()
        ):
            return 403, b""
        if request.method != b"POST":
            return 405, b""
        try:
            message = msgspec.convert(json.loads(body), _Message)
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            return 400, _reply(None, error={"code": -32700, "message": str(error)})
        if message.id is None:
            return 202, b""
        if (result := await self._result(message.method, message.params or {})) is None:
            return 200, _reply(message.id, error={"code": -32601, "message": "Method not found"})
        return 200, _reply(message.id, result=result)

    async def _result(self, method: str, params: Json) -> Json | None:
        match method:
            case "initialize":
                wanted = params.get("protocolVersion")
                about = {"capabilities": {"tools": {}}, "serverInfo": {"name": STEP_SERVER, "version": "1"}}
                return about | {"protocolVersion": wanted if wanted in _VERSIONS else _VERSIONS[0]}
            case "ping":
                return {}
            case "tools/list":
                return {"tools": self._tools.describe()}
            case "tools/call":
                try:
                    said, failed = await self._tools.call(str(params.get("name")), params.get("arguments") or {}), False
                except Refusal as refusal:
                    said, failed = str(refusal), True
                return {"content": [{"type": "text", "text": said}], "isError": failed}
        return None


def _reply(to: int | str | None, **outcome: Json) -> bytes:
    return json.dumps({"jsonrpc": "2.0", "id": to} | outcome).encode()
