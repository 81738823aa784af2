"""OpenCode's own HTTP server, which knows things about a session that it does not pass on over ACP."""

import secrets
import socket
from collections.abc import Collection
from typing import TypeVar

import msgspec
from msgspec import Struct

from wfc_runtime.agents.profiles.brief import STEP_SERVER, Json
from wfc_runtime.agents.profiles.inspector import Inspector, Wait
from wfc_runtime.messages import Usage

_T = TypeVar("_T")
_USER = "wfc"
_RECENT_MESSAGES = 12


class _Tokens(Struct):
    input: int
    output: int
    reasoning: int
    cache: dict[str, int]


class _Totals(Struct):
    cost: float
    tokens: _Tokens


class _Status(Struct):
    type: str
    message: str = ""
    next: float = 0  # Milliseconds since the epoch.


class _Info(Struct):
    id: str
    role: str
    mode: str = ""
    finish: str = ""


class _Part(Struct):
    type: str
    tool: str = ""
    metadata: Json = {}


class _Message(Struct):
    info: _Info
    parts: list[_Part]


class _Asker(Struct):
    call: str = msgspec.field(name="callID")


class _Request(Struct):
    id: str
    tool: _Asker | None = None


class OpenCodeServer:
    def __init__(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = int(free.getsockname()[1])
        self._password = secrets.token_urlsafe()
        self.arguments = ("--hostname", "127.0.0.1", "--port", str(self._port))
        self.environment = {"OPENCODE_SERVER_USERNAME": _USER, "OPENCODE_SERVER_PASSWORD": self._password}

    async def get(self, path: str, shape: type[_T]) -> _T | None:
        """None if this version of OpenCode does not answer so."""
        try:
            return msgspec.json.decode(await self._request("GET", path), type=shape)
        except msgspec.MsgspecError:
            return None

    async def warm_up(self) -> None:
        """It loads its providers and the project on first use. Asking about them calls no model."""
        for path in ("/config/providers", "/agent", "/command", "/find/file?query=a"):
            # Hanging up would break off the loading for good, and then no session could be opened.
            await self._request("GET", path, seconds=None)

    async def allow(self, call: str) -> None:
        """It passes ACP's answer on to this server just once, and if that fails, the call waits for ever."""
        await self._answer(call, {"reply": "once"})

    async def reject(self, call: str, words: str) -> None:
        """Over ACP the model could not be told why."""
        await self._answer(call, {"reply": "reject", "message": words})

    async def _answer(self, call: str, reply: Json) -> None:
        """Answer a call's open request for permission. If this fails, the answer over ACP still follows."""
        for request in await self.get("/permission", list[_Request]) or ():
            if request.tool and request.tool.call == call:
                await self._request("POST", f"/permission/{request.id}/reply", reply)

    async def _request(self, method: str, path: str, body: Json | None = None, seconds: float | None = 30) -> bytes:
        """Empty if there is no answer."""
        import httpx2  # noqa: PLC0415  `wfc validate` reads the profiles too, and has no time for this.

        # There is no TLS on loopback, and loading the certificates would take longer than the request.
        client = httpx2.AsyncClient(auth=(_USER, self._password), timeout=seconds, trust_env=False, verify=False)
        try:
            async with client:
                return (await client.request(method, f"http://127.0.0.1:{self._port}{path}", json=body)).content
        except httpx2.HTTPError:
            return b""


class OpenCodeInspector(Inspector):
    def __init__(self, server: OpenCodeServer, session: str) -> None:
        super().__init__(session)
        self._server = server

    async def current_wait(self) -> Wait | None:
        """It obeys a `retry-after` of any length, in silence."""
        status = (await self._server.get("/session/status", dict[str, _Status]) or {}).get(self.session)
        return Wait(status.message, status.next / 1000) if status and status.type == "retry" else None

    async def asides(self) -> Collection[str]:
        """After it compacts a session it tells the model to continue, even if the model had just given its answer."""
        path = f"/session/{self.session}/message?limit={_RECENT_MESSAGES}"
        asides: set[str] = set()
        answered = False
        for message in await self._server.get(path, list[_Message]) or ():
            if message.info.role == "user":
                answered &= any(_is_housekeeping(part) for part in message.parts)
            elif message.info.mode == "compaction" or (answered and not any(map(_is_work, message.parts))):
                asides.add(message.info.id)
            else:
                answered = message.info.finish == "stop" and any(part.type == "text" for part in message.parts)
        return asides

    async def session_usage(self) -> Usage | None:
        """Over ACP it reports only a turn's last model call."""
        if not (totals := await self._server.get(f"/session/{self.session}", _Totals)):
            return None
        tokens = totals.tokens
        return Usage(tokens.input + tokens.output + tokens.reasoning + sum(tokens.cache.values()), totals.cost)


def _is_housekeeping(part: _Part) -> bool:
    return part.type == "compaction" or bool(part.metadata.get("compaction_continue"))


def _is_work(part: _Part) -> bool:
    return part.type == "tool" and not part.tool.startswith(f"{STEP_SERVER}_")
