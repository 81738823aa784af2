"""Turns an agent's stream of updates into log entries, and picks out its final message."""

import asyncio
import codecs
import contextlib
from collections.abc import Callable, Iterable

from wfc_compiler.text import one_line
from wfc_runtime.agents.profiles.base import Json, inputs_of
from wfc_runtime.messages import LogKind
from wfc_runtime.ports import WorkContext

_FLUSH_SECONDS = 1.0
_KINDS: dict[str, LogKind] = {"agent_message_chunk": "message", "agent_thought_chunk": "thought"}


class _Lines:
    """Gathers small chunks into few log entries: whole lines once a second, and the rest when told."""

    def __init__(self, log: Callable[[str], None]) -> None:
        self._log = log
        self._chunks: list[str] = []
        self._timer: asyncio.TimerHandle | None = None

    def add(self, text: str) -> None:
        self._chunks.append(text)
        if "\n" in text and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(_FLUSH_SECONDS, self.flush, True)

    def flush(self, whole_lines: bool = False) -> None:
        if self._timer:
            self._timer.cancel()
        text = _mended(self._chunks)
        end = text.rfind("\n") + 1 if whole_lines else len(text)
        self._chunks, self._timer = [text[end:]], None
        if text[:end].strip():
            self._log(text[:end])


class Transcript:
    def __init__(self, context: WorkContext, secrets: Iterable[str]) -> None:
        self.calls: dict[str, Json] = {}  # All that is known of each tool call.
        self.size = 0  # Of the current message.
        self.ended_on_call = False  # It has said nothing since its last tool call.
        self._context, self._secrets = context, [secret for secret in secrets if len(secret) >= 8]
        self._changed = asyncio.Event()
        self._announced: set[str] = set()
        self._final: list[str] = []
        self._message: list[str] = []
        self._speaking: tuple[LogKind, object] | None = None
        self._speech = _Lines(lambda text: context.log(self._speaking[0] if self._speaking else "message", text))
        self._stderr = _Lines(lambda text: context.log("stderr", self.redact(text)))
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def final_message(self) -> str:
        """The last thing that it said, without what it said on the way."""
        self.end_speech()
        return _mended(self._final).strip()

    def forget_messages(self) -> None:
        self.end_speech()
        self._final = []

    def take(self, update: Json) -> None:
        name = update.get("sessionUpdate", "")
        if kind := _KINDS.get(name):
            self._speak(kind, update.get("messageId"), (update.get("content") or {}).get("text") or "")
        elif name in ("tool_call", "tool_call_update"):
            self._note_call(update)

    def take_stderr(self, data: bytes) -> None:
        self._stderr.add(self._decoder.decode(data))

    async def next_call_update(self, seconds: float) -> None:
        self._changed.clear()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._changed.wait(), seconds)

    def announce(self, call: Json) -> None:
        """Log a tool call, once."""
        if call["toolCallId"] not in self._announced:
            self._announced.add(call["toolCallId"])
            self.end_speech()
            self.ended_on_call = True
            self._context.log("tool", _describe(call))

    def redact(self, text: str) -> str:
        """An agent that fails may print the request, with its MCP servers' keys."""
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        return text

    def end_speech(self) -> None:
        self._speech.flush()
        if any(chunk.strip() for chunk in self._message):
            self._final = self._message
        self._speaking, self._message, self.size = None, [], 0

    def close(self) -> None:
        self.end_speech()
        self._stderr.flush()

    def _speak(self, kind: LogKind, message_id: object, text: str) -> None:
        if self._speaking != (kind, message_id):
            self.end_speech()
            self._speaking = kind, message_id
        self._speech.add(text)
        self.size += len(text)
        if kind == "message":
            self._message.append(text)
            self.ended_on_call &= not text.strip()

    def _note_call(self, update: Json) -> None:
        if (known := self.calls.get(update["toolCallId"])) is None:
            self.end_speech()
            known = {"name": update.get("title")}  # Later titles describe the call; the first may name the tool.
        call = self.calls[update["toolCallId"]] = merged(known, update)
        self._changed.set()
        if call.get("status", "pending") != "pending":
            self.announce(call)
        if update.get("status") == "failed":
            said = " ".join((entry.get("content") or {}).get("text", "") for entry in call.get("content") or ())
            self._context.log("tool", f"failed: {one_line(said, 500) or _describe(call)}")
        if update.get("status") in ("completed", "failed"):
            self.calls[update["toolCallId"]] = {"status": update["status"]}  # Its output can be large.


def merged(call: Json, update: Json) -> Json:
    given = {key: value for key, value in update.items() if value}
    return call | given | {"rawInput": inputs_of(call) | inputs_of(update)}


def _describe(call: Json) -> str:
    title = str(call.get("title") or call.get("kind") or "tool")
    paths = [] if call.get("kind") == "execute" else [each.get("path", "") for each in call.get("locations") or ()]
    return one_line(" ".join((title, *(path for path in paths if path.rpartition("/")[2] not in title))), 1000)


def _mended(chunks: list[str]) -> str:
    """JavaScript agents cut text between the halves of a surrogate pair."""
    return "".join(chunks).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
