"""A file's text, and values that know where in it they stand. `documents` turns one into the other."""

import json
import re
from array import array
from bisect import bisect_right
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, Self

from msgspec import Struct

from wfc_compiler.diagnostics.rule import NOWHERE, Span
from wfc_compiler.errors import Refusal

MAX_BYTES = 5 * 2**20


class Value(Struct, gc=False):
    """A JSON value and its place. A list holds values, and a mapping maps strings to them."""

    data: Any
    start: int
    end: int
    keys: "tuple[Value, ...]" = ()  # A mapping's keys as written, duplicates included.
    style: str = ""  # How a string was written: one of " ' | >, or nothing.

    @property
    def span(self) -> Span:
        return self.start, self.end

    @classmethod
    def unplaced(cls, data: Any) -> "Value":
        """Plain data that came from no file."""
        if isinstance(data, dict):
            entries = {key: cls.unplaced(item) for key, item in data.items()}
            return cls(entries, *NOWHERE, keys=tuple(map(cls.unplaced, data)))
        return cls([*map(cls.unplaced, data)] if isinstance(data, list | tuple) else data, *NOWHERE)

    def plain(self) -> Any:
        if isinstance(self.data, dict):
            return {key: item.plain() for key, item in self.data.items()}
        return [item.plain() for item in self.data] if isinstance(self.data, list) else self.data

    def key_span(self, name: str) -> Span:
        return next((key.span for key in self.keys if key.data == name), self.span)


# One written character of a string, by its style. Escapes and doubled quotes are longer than what they stand for.
# The group catches an escaped blank.
_VISIBLE = r"[^ \t\n]"
_WRITTEN = {
    '"': r"(\\[nt \t\n]|\\(?:x|u00|U000000)(?:20|09|0[aA]))"
    r"|\\u[dD][89abAB]..\\u....|\\u....|\\U.{8}|\\x..|\\.|" + _VISIBLE,
    "'": "''|" + _VISIBLE,
}


class Source:
    """`text` has no byte-order mark, and its lines end in LF. `undecodable` is where a bad byte stood, if one did."""

    def __init__(self, name: str, text: str, size: int, undecodable: int | None = None) -> None:
        self.name, self.text, self.size, self.undecodable = name, text, size, undecodable
        self.path: Path | None = None  # The file that it was read from, beside which the files that it names are.
        self._alignments: dict[Span, tuple[array[int], array[int], array[int]]] = {}

    @classmethod
    def of(cls, name: str, text: str) -> Self:
        return cls.decode(name, text.encode("utf-8", "surrogatepass"), "utf-8-sig")

    @classmethod
    def decode(cls, name: str, content: bytes, encoding: str) -> Self:
        try:
            return cls(name, _with_lf(content.decode(encoding)), len(content))
        except UnicodeDecodeError:
            text = _with_lf(content.decode(encoding, "replace"))
            return cls(name, text, len(content), undecodable=text.index("\ufffd"))

    def edited(self, text: str) -> Self:
        """The same file with other text in it."""
        source = self.of(self.name, text)
        source.path = self.path
        return source

    @cached_property
    def _line_starts(self) -> "array[int]":
        return array("l", (match.end() for match in re.finditer("^", self.text, re.MULTILINE)))

    def position(self, offset: int) -> tuple[int, int]:
        """The line and the column, both from 1."""
        line = bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

    def inside(self, string: Value, start: int, end: int) -> Span:
        """Where `string.data[start:end]` is written.

        Indentation and folding change only blanks, so the other characters pair off with their written forms. They
        are paired from the end, because the start may hold an anchor, a tag or a block scalar's header.
        """
        if string.span not in self._alignments:
            self._alignments[string.span] = self._align(string)
        meant, starts, ends = self._alignments[string.span]
        shift = len(starts) - len(meant)
        first, last = bisect_right(meant, start - 1), bisect_right(meant, end - 1) - 1
        return (starts[first + shift], ends[last + shift]) if shift >= 0 and first <= last else string.span

    def _align(self, string: Value) -> "tuple[array[int], array[int], array[int]]":
        written = re.compile(_WRITTEN.get(string.style, _VISIBLE))
        starts, ends = array("l"), array("l")
        quoted = string.style in _WRITTEN
        for match in written.finditer(self.text, string.start + quoted, string.end - quoted):
            if not match.lastindex:
                starts.append(match.start())
                ends.append(match.end())
        return array("l", (match.start() for match in re.finditer(_VISIBLE, string.data))), starts, ends


def read_source(path: Path, name: str | None = None) -> Source:
    """`name` is what diagnostics call the file. Of one that is too large, only enough is read to tell."""
    try:
        with open(path, "rb") as file:
            return source_from(file, path, name)
    except OSError as error:
        raise Refusal(f"cannot read {path}: {error.strerror}", code="file_error") from None


def source_from(file: BinaryIO, path: Path, name: str | None = None) -> Source:
    content = file.read(MAX_BYTES + 1)
    source = Source.decode(name or str(path), content, json.detect_encoding(content))
    source.path = path.absolute()
    return source


def _with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
