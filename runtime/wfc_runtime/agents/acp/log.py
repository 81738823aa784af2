"""Writes a turn's log: streams gathered into few entries, and known secrets hidden."""

import asyncio
import codecs
import re
from collections.abc import Iterable, Mapping

from wfc_runtime.messages import LogKind
from wfc_runtime.ports import WorkContext
from wfc_runtime.sandbox.variables import SECRET_NAME
from wfc_runtime.system.pipes import StartAndEnd

_FLUSH_SECONDS = 1.0
_URL_PASSWORD = re.compile(r"://[^/\s:@]*+:([^/\s@]++)@")
_MIN_SECRET_LENGTH = 8


class TurnLog:
    def __init__(self, context: WorkContext, environment: Mapping[str, str]) -> None:
        self._context = context
        self._secrets: list[str] = []
        self._chatter = Stream(self, "debug")
        self._bounded_chatter = StartAndEnd(lambda data: self._chatter.add(self._decoder.decode(data)))
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.keep_secret(value for name, value in environment.items() if SECRET_NAME.search(name))
        self.keep_secret(password for value in environment.values() for password in _URL_PASSWORD.findall(value))

    def keep_secret(self, values: Iterable[str]) -> None:
        """Hiding a short value, a path or a plain word would garble the log, and none of them is a key."""
        # Line by line, since a diff puts a mark before each line of a key.
        for line in (line for value in values for line in value.splitlines()):
            key = line.strip().removeprefix("Bearer ")
            is_word = key.isalpha() and key.islower() and len(key) < 2 * _MIN_SECRET_LENGTH
            if len(key) >= _MIN_SECRET_LENGTH and not key.startswith("/") and not is_word:
                self._secrets.append(key)
        self._secrets.sort(key=len, reverse=True)  # One may hold another.

    def hide_secrets(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        return text

    def add(self, kind: LogKind, text: str) -> None:
        self._context.log(kind, self.hide_secrets(mended(text)))

    def add_chatter(self, data: bytes) -> None:
        """What the agent's process prints beside the protocol."""
        self._bounded_chatter.write(data)

    def close(self) -> None:
        self._bounded_chatter.close()
        self._chatter.flush()


class Stream:
    """Gathers small chunks into few log entries: whole lines once a second, and the rest when told."""

    def __init__(self, log: TurnLog, kind: LogKind) -> None:
        self._log, self._kind = log, kind
        self._chunks: list[str] = []
        self._timer: asyncio.TimerHandle | None = None

    def add(self, text: str) -> None:
        self._chunks.append(text)
        if "\n" in text and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(_FLUSH_SECONDS, self.flush, True)

    def flush(self, whole_lines: bool = False) -> None:
        if self._timer:
            self._timer.cancel()
        text = "".join(self._chunks)
        end = text.rfind("\n") + 1 if whole_lines else len(text)
        self._chunks, self._timer = [text[end:]], None
        if text[:end].strip():
            self._log.add(self._kind, text[:end])


def mended(text: str) -> str:
    """JavaScript agents cut text between the halves of a surrogate pair, and a model can send half of one."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
