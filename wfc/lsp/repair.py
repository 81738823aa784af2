"""Makes a half-typed document parse, so that the compiler can still say what is in it."""

import re
from collections.abc import Iterator

from wfc_compiler.diagnostics.rule import Finding
from wfc_compiler.syntax.documents import is_json, read_document
from wfc_compiler.syntax.source import Source, Value

CARET = "wfcCaret"  # Stands for the word that is being typed.
MAX_BROKEN_LINES = 5
_CLOSERS = {"[": "]", "{": "}", '"': '"', "'": "'"}
# A whole string, or a bracket or quote that opens or closes. YAML's plain text may hold these too, after a word.
_DELIMITER = re.compile(r""""(?:[^"\\\n]|\\.)*"|'[^'\n]*'|(?<![\w])["'].*|[\[\]{}]""")


def repaired(source: Source) -> Source | None:
    """The source with its broken lines blanked, or else cut short. Offsets stay as they are."""
    text = source.text
    for _ in range(MAX_BROKEN_LINES):
        document, broken = _parse(source.edited(text))
        if document:
            return source.edited(text)
        start, end = _line_at(text, broken)
        text = text[:start] + " " * (end - start) + text[end:]
    _, broken = _parse(source)
    kept = source.text[: _line_at(source.text, broken)[0]].rstrip().removesuffix(",")
    candidates = (source.edited(text + _closers(text)) for text in (source.text, kept))
    return next((candidate for candidate in candidates if _parse(candidate)[0]), None)


def with_caret(source: Source, start: int, end: int) -> tuple[Source, Value] | None:
    """The source with `CARET` from `start` to `end`, and with whatever it still lacks to parse; and its value."""
    before, after = source.text[:start], source.text[end:]
    for _ in range(MAX_BROKEN_LINES):
        broken = len(before)
        for text in _endings(before + CARET, after, is_json(source)):
            document, at = _parse(source.edited(text))
            if document:
                return source.edited(text), document
            broken = min(broken, at)
        line_start, line_end = _line_at(before, broken)
        if line_end >= len(before):
            break
        before = before[:line_start] + " " * (line_end - line_start) + before[line_end:]
    return None


def _endings(before: str, after: str, in_json: bool) -> Iterator[str]:
    """Ways to finish what is being typed, starting with those that keep most of the document."""
    line = before[before.rfind("\n") + 1 :]
    later_lines = after[after.find("\n") :] if "\n" in after else ""
    in_string = _closers(line)[:1] in ('"', "'")
    if in_json and not in_string:
        before = f'{before.removesuffix(CARET)}"{CARET}"'
    quotes = ["", _closers(line)[0]] if in_string else [""]
    closed_by_editor = in_string and after.startswith(quotes[-1])
    for quote in quotes:
        for ending in ("", ": 0", ",", ": 0,") if in_json else ("", ": "):
            if closed_by_editor and quote:
                yield before + quote + ending + after[1:]
            yield before + quote + ending + after
    for ending in ("", ": 0"):
        typed = before + quotes[-1] + ending
        yield typed + _closers(typed[len(before) - len(line) :]) + later_lines
        yield typed + _closers(typed if in_json else typed[len(before) - len(line) :])


def _closers(text: str) -> str:
    """What would close the quotes and brackets that `text` leaves open."""
    opened: list[str] = []
    for match in _DELIMITER.finditer(text):
        piece = match[0]
        if piece in "]}":
            del opened[-1:]
        elif piece in "[{" or len(piece) == 1 or piece[-1] != piece[0]:
            opened.append(piece[0])
    return "".join(_CLOSERS[opener] for opener in reversed(opened))


def _parse(source: Source) -> tuple[Value | None, int]:
    """The document, or else where it breaks."""
    findings: list[Finding] = []
    if document := read_document(source, findings):
        return document, 0
    # YAML often stops on the line after the mistake, and then names where the broken part began.
    stop = findings[-1].span[0]
    line_before = source.text.rfind("\n", 0, max(_line_at(source.text, stop)[0] - 1, 0))
    return None, min([stop, *(span[0] for span, _ in findings[-1].related if span[0] > line_before)])


def _line_at(text: str, offset: int) -> tuple[int, int]:
    end = text.find("\n", offset)
    return text.rfind("\n", 0, offset) + 1, len(text) if end < 0 else end
