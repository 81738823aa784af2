"""Serves a step's tools over MCP, on loopback, for one turn, to whoever holds that turn's secret."""

import asyncio
import contextlib
import secrets
import socket
import sys
from collections.abc import AsyncIterator
from pathlib import Path

from wfc_runtime.agents.acp.libraries import preload
from wfc_runtime.agents.acp.step_tools import StepTools
from wfc_runtime.agents.profiles.base import STEP_SERVER, Json


class ToolServer:
    def __init__(self, tools: StepTools) -> None:
        self.secret = secrets.token_urlsafe()
        self._tools = tools
        self._url = ""

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """Listens at once. A request that comes before the library has loaded waits in the socket's queue."""
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self._url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
            task = asyncio.create_task(self._serve(listener))
            try:
                yield
            finally:
                task.cancel()
                await asyncio.wait([task])
                if not task.cancelled():
                    task.result()

    def describe(self, over_http: bool) -> Json:
        """The server as ACP spells it. Every agent can start a program; HTTP saves it the trouble."""
        if over_http:
            headers = [{"name": "Authorization", "value": f"Bearer {self.secret}"}]
            return {"name": STEP_SERVER, "type": "http", "url": self._url, "headers": headers}
        arguments = ["-I", str(Path(__file__).with_name("stdio_bridge.py")), self._url]
        variables = [{"name": "WFC_STEP_SECRET", "value": self.secret}]
        return {"name": STEP_SERVER, "command": sys.executable, "args": arguments, "env": variables}

    async def _serve(self, listener: socket.socket) -> None:
        await preload("wfc_runtime.agents.acp.mcp_app")
        from wfc_runtime.agents.acp.mcp_app import serve

        await serve(self._tools, listener, self.secret)
