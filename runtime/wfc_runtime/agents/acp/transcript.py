"""Follows an agent's stream of updates: logs them, and picks out its final message."""

import asyncio
import contextlib
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

from msgspec import Struct

from wfc_runtime.agents.acp.log import Stream, TurnLog, mended
from wfc_runtime.agents.acp.tool_results import describe_call, describe_result
from wfc_runtime.agents.profiles.inspector import Update
from wfc_runtime.agents.profiles.tool_calls import ToolCall

if TYPE_CHECKING:
    from acp import schema


class _Message(Struct):
    id: str | None
    calls_before: int  # How many tool calls had begun when it did.
    chunks: list[str] = []


class Transcript:
    def __init__(self, log: TurnLog, only_reports: Callable[[ToolCall], bool]) -> None:
        self.log = log
        self.calls: dict[str, ToolCall] = {}  # Those under way.
        self.size = 0  # Of what it has said and thought since its last tool call.
        self._only_reports = only_reports
        self._numbers: dict[str, int] = {}  # Of every call, counting from 1.
        self._last_work = 0  # The number of the last call that did more than report.
        self._described: dict[str, str] = {}
        self._messages: list[_Message] = []
        self._speech, self._thoughts = Stream(log, "message"), Stream(log, "thought")
        self._call_changed = asyncio.Event()

    @property
    def used_tools(self) -> bool:
        return bool(self._numbers)

    @property
    def has_several_messages(self) -> bool:
        return len(self._messages) > 1

    def final_message(self, asides: Collection[str] = (), *, or_before_signal: bool = False) -> str:
        """What it said after its last tool call. What it said on the way, such as "I'll read the file", is no answer.

        Some models give their answer and then signal, so `or_before_signal` looks past calls that only report.
        """
        since = self._last_work if or_before_signal else len(self._numbers)
        for message in reversed(self._messages):
            text = mended("".join(message.chunks)).strip()
            if text and message.calls_before >= since and message.id not in asides:
                return text
        return ""

    def has_named(self, word: str) -> bool:
        """Whether any tool call so far has had this in its title or paths."""
        return any(word in described for described in self._described.values())

    def withdraw_message(self) -> None:
        """What it has said since its last tool call does not count."""
        self.flush()
        self._messages = [message for message in self._messages if message.calls_before < len(self._numbers)]

    def take(self, update: Update) -> None:
        if update.session_update == "agent_message_chunk" and update.content.type == "text":
            self._say(update.message_id, update.content.text)
        elif update.session_update == "agent_thought_chunk" and update.content.type == "text":
            self._speech.flush()
            self._thoughts.add(update.content.text)
            self.size += len(update.content.text)
        elif update.session_update == "tool_call" or update.session_update == "tool_call_update":
            self._follow_call(update)
        elif update.session_update == "notice":
            self.flush()
            self.log.add("note", ": ".join(filter(None, (update.title, update.description))))

    async def next_call_update(self, seconds: float) -> None:
        self._call_changed.clear()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._call_changed.wait(), seconds)

    def announce(self, call: ToolCall) -> None:
        """Log a tool call, once, when enough is known of it."""
        self._begin(call.id)
        if known := self.calls.get(call.id):  # A request for permission may be all that shows an edit.
            known.edits, known.inputs = call.edits, call.inputs
        if call.id in self._described:
            return
        self._described[call.id] = describe_call(call, self.log.hide_secrets)
        self.log.add("tool", self._described[call.id])
        if not self._only_reports(call):
            self._last_work = max(self._last_work, self._numbers[call.id])

    def flush(self) -> None:
        self._speech.flush()
        self._thoughts.flush()

    def _say(self, message_id: str | None, text: str) -> None:
        """A thought in the middle of a message does not end it; a tool call or a new id does."""
        self._thoughts.flush()
        last = self._messages[-1] if self._messages else None
        if last is None or (last.id, last.calls_before) != (message_id, len(self._numbers)):
            self._speech.flush()
            self._messages.append(last := _Message(message_id, len(self._numbers)))
        last.chunks.append(text)
        self._speech.add(text)
        self.size += len(text)

    def _begin(self, call_id: str) -> None:
        if call_id not in self._numbers:
            self.flush()
            self._numbers[call_id] = len(self._numbers) + 1
            self.calls[call_id] = ToolCall(call_id)
            self._messages = [message for message in self._messages if message.calls_before >= self._last_work]
            self.size = 0

    def _follow_call(self, update: "schema.ToolCallStart | schema.ToolCallProgress") -> None:
        self._begin(update.tool_call_id)
        if (call := self.calls.get(update.tool_call_id)) is None:
            return  # It has ended.
        call.merge(update)
        call.status = update.status or call.status
        self._call_changed.set()
        if call.status != "pending":
            self.announce(call)
        if call.status in ("completed", "failed"):
            del self.calls[call.id]  # Its output can be large.
            if call.status == "failed" or not self._only_reports(call):
                for kind, text in describe_result(call, self._described[call.id], self.log.hide_secrets):
                    self.log.add(kind, text)
