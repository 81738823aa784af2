"""An agent's process from start to end, with its private folder, its ACP client and the step's tool server."""

import asyncio
import atexit
import contextlib
import gc
import importlib
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from wfc_compiler.errors import Refusal
from wfc_runtime.agents.acp.errors import AgentError
from wfc_runtime.agents.acp.fingerprints import Fingerprint, fingerprint_of
from wfc_runtime.agents.acp.process import AgentProcess
from wfc_runtime.agents.backends import Backend
from wfc_runtime.agents.profiles.base import Launch
from wfc_runtime.agents.profiles.brief import Brief
from wfc_runtime.system.processes import OutputTooLarge, Spawner

if TYPE_CHECKING:
    from wfc_runtime.agents.acp.client import Client
    from wfc_runtime.agents.acp.tool_server import ToolServer

atexit.register(gc.freeze)  # Searching the SDKs' many classes for garbage would hold up wfc's exit by 0.2 s.


class RunningAgent:
    """The two SDKs take a second to import, so that is done here, in a thread, while the agent starts."""

    scratch: Path
    launch: Launch
    client: "Client"
    tool_server: "ToolServer"

    def __init__(self, backend: Backend, brief: Brief, spawner: Spawner) -> None:
        self.backend, self.brief, self.spawner = backend, brief, spawner
        self.process = AgentProcess()
        self._resources = contextlib.AsyncExitStack()
        self._is_started = False
        self._read_at_start: list[Path] = []
        self._fingerprint: Fingerprint = {}

    async def start(self, *, with_tools: bool = True) -> None:
        """Return once it is ready to open a session. Whatever happens, `close` must follow."""
        if self._is_started:
            return
        await self._spawn()
        await asyncio.to_thread(importlib.import_module, f"{__package__}.client")
        from wfc_runtime.agents.acp.client import Client

        self.client = Client(self.process, self.backend.profile, self.launch, self.brief.roots)
        self._resources.push_async_callback(self.client.close)
        if with_tools:
            await asyncio.to_thread(importlib.import_module, f"{__package__}.tool_server")
            from wfc_runtime.agents.acp.tool_server import ToolServer

            self.tool_server = ToolServer()
            await self._resources.enter_async_context(self.tool_server.serving())
        await self.client.initialize()
        self._is_started = True

    async def start_ahead(self) -> bool:
        """For a step that has yet to begin. If this fails, the step starts its own, and reports what goes wrong."""
        try:
            await self.start()
        except (AgentError, Refusal, OutputTooLarge, OSError):
            return False
        if self.launch.warm_up:
            self._resources.callback(asyncio.create_task(self.launch.warm_up()).cancel)
        return True

    def is_fresh(self) -> bool:
        """Whether it is as one started now would be: alive, and with nothing changed that it read as it started."""
        return self.process.exit_code is None and fingerprint_of(self._read_at_start) == self._fingerprint

    def fall_silent(self) -> None:
        """Its turn is over, so nothing that it says or asks for has any effect."""
        self.process.on_chatter = lambda data: None
        if self._is_started:
            self.client.on_update, self.client.on_permission = lambda update: None, None
            self.tool_server.step = None

    def hand_to(self, spawner: Spawner) -> None:
        """Its processes become those of another piece of work."""
        spawner.adopt(self.spawner)
        self.spawner = spawner

    async def close(self) -> None:
        """End the agent itself, and nothing that it has left running."""
        await self._resources.aclose()

    async def _spawn(self) -> None:
        backend, workspace = self.backend, self.brief.roots[0]
        if not (program := backend.locate(Path(workspace), self.brief.environment.get("PATH"))):
            problem = f"the back end `{backend.name}` is not installed: {backend.how_to_install()}"
            raise Refusal(problem, code="backend_unavailable")
        folder = self._resources.enter_context(tempfile.TemporaryDirectory(prefix="wfc-", ignore_cleanup_errors=True))
        self.scratch = Path(os.path.realpath(folder))
        self.launch = backend.profile.launch(self.brief, self.scratch)
        if self.launch.shell:
            await self._resources.enter_async_context(self.launch.shell.serving())
        self._read_at_start = [Path(program), *backend.files_read_in(Path(workspace)), *self.launch.own_settings]
        self._fingerprint = fingerprint_of(self._read_at_start)
        environment = _unproxied(self.spawner.environment({**self.launch.environment, "PWD": workspace}))
        try:
            await self.process.start((program, *backend.command[1:], *self.launch.arguments), workspace, environment)
        except (OSError, ValueError) as error:
            raise Refusal(f"`{program}` could not start: {error}", code="backend_unavailable") from None
        self.spawner.track(self.process.pid)
        self._resources.push_async_callback(self.process.close)


def _unproxied(environment: Mapping[str, str]) -> dict[str, str]:
    """The step's tools are on loopback, where a proxy could not reach them."""
    if not any(name.lower() in ("http_proxy", "all_proxy") for name in environment):
        return dict(environment)
    hosts = environment.get("no_proxy") or environment.get("NO_PROXY")
    direct = hosts if hosts == "*" else ",".join(filter(None, (hosts, "127.0.0.1")))
    return {**environment, "NO_PROXY": direct, "no_proxy": direct}
