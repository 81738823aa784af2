"""An agent's process, as a transport of JSON-RPC messages for the `acp` library."""

import asyncio
import contextlib
import json
import re
from collections.abc import Callable, Mapping, Sequence

import msgspec

from wfc_runtime.agents.profiles.brief import Json
from wfc_runtime.messages import MAX_OUTPUT_BYTES
from wfc_runtime.system.children import kill_attached

_EXIT_SECONDS = 3.0  # How long it has to save its session, once its input is closed.
_LAST_OUTPUT_SECONDS = 0.2
# Colours, and window titles, which an agent's hooks and plugins write with no line end. JSON never holds a bare escape.
_TERMINAL_ESCAPES = re.compile(rb"\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]P_][^\x07\x1b]*(?:\x07|\x1b\\)|\x07")


class AgentProcess(asyncio.SubprocessProtocol):
    """The stream ends when the agent exits, even if a helper of its own still holds the pipe."""

    def __init__(self) -> None:
        self.overflowed = False
        self.on_chatter: Callable[[bytes], None] = lambda data: None
        self._last_chatter = b""
        self._messages: asyncio.Queue[Json | None] = asyncio.Queue()
        self._partial = bytearray()
        self._exited = asyncio.Event()
        self._transport: asyncio.SubprocessTransport

    async def start(self, argv: Sequence[str], cwd: str, env: Mapping[str, str]) -> None:
        loop = asyncio.get_running_loop()
        self._transport, _ = await loop.subprocess_exec(lambda: self, *argv, cwd=cwd, env=env, start_new_session=True)

    @property
    def pid(self) -> int:
        return self._transport.get_pid()

    @property
    def exit_code(self) -> int | None:
        return self._transport.get_returncode()

    @property
    def last_words(self) -> str:
        """The end of what it printed beside the protocol."""
        return _TERMINAL_ESCAPES.sub(b"", self._last_chatter).decode(errors="replace")[-400:]

    async def send(self, message: Json) -> None:
        if self._input.is_closing():
            raise ConnectionError
        self._input.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> Json | None:
        return await self._messages.get()

    async def close(self) -> None:
        """End the agent itself, and nothing that it has left running."""
        self._input.close()
        try:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._exited.wait(), _EXIT_SECONDS)
        finally:
            if self.exit_code is None:
                kill_attached(self.pid)  # The agent may be the child of a launcher, as Gemini is.
            self._transport.close()  # Kills it, if it is still there.
        await self._exited.wait()

    @property
    def _input(self) -> asyncio.WriteTransport:
        pipe = self._transport.get_pipe_transport(0)
        assert isinstance(pipe, asyncio.WriteTransport)
        return pipe

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if self.overflowed:
            return
        if fd == 2:
            self._take_chatter(data)
        else:
            *ends, rest = data.split(b"\n")
            for end in ends:
                self._take_line(bytes(self._partial + end))
                self._partial.clear()
            self._partial += rest
            if len(self._partial) > MAX_OUTPUT_BYTES:
                self.overflow()

    def overflow(self) -> None:
        self.overflowed = True
        self._messages.put_nowait(None)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self._messages.put_nowait(None)

    def process_exited(self) -> None:
        self._exited.set()
        asyncio.get_running_loop().call_later(_LAST_OUTPUT_SECONDS, self._messages.put_nowait, None)

    def _take_line(self, line: bytes) -> None:
        try:
            # A chunk can end in the middle of a surrogate pair, which only the standard library lets through.
            self._messages.put_nowait(msgspec.convert(json.loads(_TERMINAL_ESCAPES.sub(b"", line)), Json))
        except (ValueError, RecursionError, msgspec.ValidationError):
            self._take_chatter(line + b"\n")  # A banner, or a stray log line.

    def _take_chatter(self, data: bytes) -> None:
        self._last_chatter = (self._last_chatter + data)[-2000:]
        self.on_chatter(data)
