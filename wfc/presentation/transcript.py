"""A run's log, as passages to read."""

import textwrap
from collections.abc import Iterable, Iterator
from itertools import groupby

from msgspec.structs import replace

from wfc.presentation import wording
from wfc_compiler.text import inert
from wfc_runtime.core.state import Line

STREAMED = ("message", "thought", "stderr", "debug")  # These are logged in pieces, as they arrive.


def passages(lines: Iterable[Line]) -> Iterator[Line]:
    """The lines, with the pieces of each message joined."""
    for _, pieces in groupby(lines, _passage_of):
        first, *rest = pieces
        yield replace(first, text="".join(line.text for line in (first, *rest)))


def as_text(lines: Iterable[Line]) -> str:
    """Indented, so that what an agent says cannot pass for a heading."""
    return "".join(
        f"{wording.speaker(line)} {line.kind}\n{textwrap.indent(inert(line.text).rstrip(), '    ')}\n"
        for line in passages(lines)
    )


def _passage_of(line: Line) -> object:
    return (line.node, line.iterations, line.attempt, line.kind) if line.kind in STREAMED else line.number
