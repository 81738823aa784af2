"""Keeps text from recipes, agents and watches from acting on a terminal, or upsetting the store."""

import re

# Control characters other than tab and newline, and those that reorder the text around them.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    """`text` with whatever a terminal would obey spelled out as an escape."""
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, width: int = 200) -> str:
    """The start of `text`, inert and on one line."""
    line = inert(" ".join(text[: 4 * width].split()))
    return line if len(line) <= width and len(text) <= 4 * width else line[: width - 1] + "…"


def storable(text: str) -> str:
    """Without the lone surrogates that JSON from an agent or a watch can hold."""
    return text.encode(errors="replace").decode()
