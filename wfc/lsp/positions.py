"""Between the compiler's offsets, which count characters, and an editor's positions, which usually count UTF-16."""

from lsprotocol import types
from pygls.workspace import PositionCodec

from wfc_compiler.diagnostics.rule import Span
from wfc_compiler.syntax.source import Source


class Positions:
    def __init__(self, source: Source, codec: PositionCodec) -> None:
        self._source, self._codec = source, codec
        self._lines = source.text.split("\n")

    def offset(self, position: types.Position) -> int:
        if position.line >= len(self._lines):
            return len(self._source.text)
        line, column, units = self._lines[position.line], 0, 0
        while column < len(line) and units < position.character:
            units += self._codec.client_num_units(line[column])
            column += 1
        return sum(len(earlier) + 1 for earlier in self._lines[: position.line]) + column

    def at(self, line: int, column: int) -> types.Position:
        """From the compiler's line and column, which count from 1."""
        text = self._lines[line - 1] if line <= len(self._lines) else ""
        return types.Position(line - 1, self._codec.client_num_units(text[: column - 1]))

    def range(self, span: Span) -> types.Range:
        return types.Range(*(self.at(*self._source.position(offset)) for offset in span))
