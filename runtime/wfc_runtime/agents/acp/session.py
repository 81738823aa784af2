"""One agent process, and the one agent session in it. Two sessions in a process can get each other's MCP servers."""

import asyncio
import atexit
import contextlib
import gc
import importlib
import logging
import os
import re
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from wfc_compiler.errors import Refusal
from wfc_compiler.text import one_line
from wfc_runtime.agents.acp.process import AgentProcess
from wfc_runtime.agents.backends import Backend
from wfc_runtime.agents.profiles.base import Brief, Json
from wfc_runtime.system.processes import OutputTooLarge

START_SECONDS = 120.0
LOAD_SECONDS = 60.0
_COLOURS = re.compile(r"\x1b\[[\d;]*m")

# The library's failures reach wfc as errors, and must not also reach the terminal as tracebacks.
logging.getLogger("acp").addHandler(logging.NullHandler())
atexit.register(gc.freeze)  # Searching its many classes for garbage would hold up wfc's exit by 0.2 s.


class AgentError(Exception):
    """The agent answered with an error, fell silent or died."""

    def __init__(self, message: str, code: int | None = None, data: Any = None) -> None:
        super().__init__(message)
        self.code = code  # None if it gave no answer.
        self.data: Json = data if isinstance(data, dict) else {}


class Session:
    def __init__(self, backend: Backend, brief: Brief, on_stderr: Callable[[bytes], None]) -> None:
        self.backend, self.brief = backend, brief
        self.launch = backend.profile.launch(brief)
        self.process = AgentProcess(on_stderr)
        self.id = ""
        self.agent: Json = {}  # Its answer to `initialize`.
        self.on_update: Callable[[Json], None] = lambda update: None
        self.on_permission: Callable[[Json], Awaitable[Json]] | None = None
        self._state: Json = {}  # The session's modes, models and config options.

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        workspace = self.brief.roots[0]
        if not (program := self.backend.locate(Path(workspace))):
            raise Refusal(f"the back end `{self.backend.name}` is not installed: {self.backend.how_to_install()}")
        environment = _unproxied({**self.brief.environment, **self.launch.environment, "PWD": workspace})
        try:
            await self.process.start(
                (program, *self.backend.command[1:], *self.launch.arguments), workspace, environment
            )
        except (OSError, ValueError) as error:
            raise Refusal(f"`{program}` could not start: {error}") from None
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(self.process.close)
            await asyncio.to_thread(importlib.import_module, "acp")  # Half a second, spent while the agent starts.
            from acp import PROTOCOL_VERSION
            from acp.connection import Connection

            self._connection = await stack.enter_async_context(Connection(self._handle, self.process))
            hello = {"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": {}}
            self.agent = await self._request("initialize", hello)
            yield

    def offers(self, *path: str) -> bool:
        """Whether it has this capability."""
        found: Any = self.agent.get("agentCapabilities")
        for key in path:
            found = found.get(key) if isinstance(found, dict) else None
        return found is not None and found is not False

    async def is_signed_out(self) -> bool:
        """False unless it says so: most agents find out only from their first model call."""
        return (
            self.offers("auth", "status") and (await self._request("auth/status", {})).get("state") == "unauthenticated"
        )

    async def create(self, servers: list[Json]) -> None:
        self._state = await self._request("session/new", self._setup(servers))
        if not isinstance(self._state.get("sessionId"), str):
            raise AgentError("the agent opened no session")
        self.id = self._state["sessionId"]

    async def load(self, session: str, servers: list[Json]) -> None:
        self.id = session
        method = "session/load" if self.offers("loadSession") else "session/resume"
        self._state = await self._request(method, self._setup(servers) | {"sessionId": session}, LOAD_SECONDS)

    async def restrain(self) -> None:
        """Make it ask. A loaded session has forgotten this, as it may have its model and effort."""
        if (mode := self.launch.mode) and not await self._choose("mode", mode):
            await self._request("session/set_mode", {"sessionId": self.id, "modeId": mode})
        for option, value in self.launch.options.items():
            await self._set_option(option, value)

    def models(self) -> list[str]:
        listed = (self._state.get("models") or {}).get("availableModels") or ()
        return self._values("model") or [model["modelId"] for model in listed]

    async def choose_model(self, model: str) -> None:
        if not await self._choose("model", model):
            await self._request("session/set_model", {"sessionId": self.id, "modelId": model})

    async def choose_effort(self, effort: str) -> bool:
        """False if the model has no such effort."""
        return effort in self._values("thought_level") and await self._choose("thought_level", effort)

    async def prompt(self, text: str) -> Json:
        if text.lstrip().startswith("/"):
            text = f"Message:\n{text}"  # Or the agent would take it for a command of its own.
        blocks = [{"type": "text", "text": text}]
        return await self._request("session/prompt", {"sessionId": self.id, "prompt": blocks}, None)

    async def cancel(self) -> None:
        with contextlib.suppress(ConnectionError):
            await self._connection.send_notification("session/cancel", {"sessionId": self.id})

    def _setup(self, servers: list[Json]) -> Json:
        setup: Json = {"cwd": self.brief.roots[0], "mcpServers": servers, "_meta": self.launch.meta}
        if len(self.brief.roots) > 1 and self.offers("sessionCapabilities", "additionalDirectories"):
            setup["additionalDirectories"] = self.brief.roots[1:]
        return setup

    def _option(self, category: str) -> Json:
        """Agents agree on an option's category, and not on its id."""
        options = self._state.get("configOptions") or ()
        return next((each for each in options if (each.get("category") or each.get("id")) == category), {})

    def _values(self, category: str) -> list[str]:
        groups = self._option(category).get("options") or ()
        return [choice["value"] for group in groups for choice in group.get("options", [group])]

    async def _choose(self, category: str, value: str) -> bool:
        if option := self._option(category):
            await self._set_option(option["id"], value)
        return bool(option)

    async def _set_option(self, option: str, value: str) -> None:
        choice = {"sessionId": self.id, "configId": option, "value": value}
        self._state |= await self._request("session/set_config_option", choice)

    async def _request(self, method: str, params: Json, seconds: float | None = START_SECONDS) -> Json:
        from acp import RequestError

        try:
            async with asyncio.timeout(seconds):
                answer = await self._connection.send_request(method, params)
        except RequestError as error:
            raise AgentError(str(error), error.code, error.data) from None
        except TimeoutError:
            raise AgentError(f"the agent did not answer `{method}` within {seconds:.0f} s") from None
        except ConnectionError:
            if self.process.overflowed:
                raise OutputTooLarge from None
            await self.process.close()
            said = one_line(_COLOURS.sub("", self.process.last_stderr.decode(errors="replace"))[-400:], 400)
            raise AgentError(f"the agent exited with code {self.process.exit_code}{said and ': '}{said}") from None
        return answer if isinstance(answer, dict) else {}

    async def _handle(self, method: str, params: Any, is_notification: bool) -> Json | None:
        from acp import RequestError

        if method == "session/update":
            if params.get("sessionId") == self.id:
                self.on_update(params["update"])
        elif method == "session/request_permission" and self.on_permission:
            return await self.on_permission(params)
        elif method not in self.backend.profile.answers and not is_notification:
            raise RequestError.method_not_found(method)
        return self.backend.profile.answers.get(method)


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="wfc-", ignore_cleanup_errors=True) as folder:
        yield Path(os.path.realpath(folder))


def _unproxied(environment: Mapping[str, str]) -> dict[str, str]:
    """The step's tools are on loopback, where a proxy could not reach them."""
    if not any(name.lower() in ("http_proxy", "all_proxy") for name in environment):
        return dict(environment)
    hosts = environment.get("no_proxy") or environment.get("NO_PROXY")
    direct = hosts if hosts == "*" else ",".join(filter(None, (hosts, "127.0.0.1")))
    return {**environment, "NO_PROXY": direct, "no_proxy": direct}
