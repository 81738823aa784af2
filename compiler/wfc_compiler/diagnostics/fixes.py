"""Turns suggestions into edits, and makes those in a file while leaving every other byte as it is."""

import codecs
import json
import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence

from msgspec import Struct

from wfc_compiler.diagnostics.rule import Finding, Span, Suggestion, quote

# A codec that keeps the byte order and the mark as they are, in the order in which the marks must be tried.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_NEEDS_NO_QUOTING = re.compile(r"[\w./@-]+")


class Fix(Struct, frozen=True):
    title: str
    edits: tuple[tuple[Span, str], ...]
    certain: bool


def fix_for(text: str, findings: Sequence[Finding]) -> Fix | None:
    """What the suggestions of one cause come to. None unless each can be placed without doubt."""
    help = findings[0].help
    edits = [edit for finding in findings if (edit := _edit(text, finding))]
    if not isinstance(help, Suggestion) or len(edits) < len(findings):
        return None
    title = f"Change to {quote(help.right)}" if help.right.strip() else help.text.capitalize()
    return Fix(title, tuple(edits), help.certain)


def apply_fixes(content: bytes, fixes: Iterable[Fix]) -> bytes:
    """Of two edits that overlap, the later is left for another pass."""
    mark = next(filter(content.startswith, _MARKS), b"")
    encoding = _MARKS.get(mark) or json.detect_encoding(content)
    text = content[len(mark) :].decode(encoding)
    # An edit's offsets count each CRLF as one character.
    line_ends = [match.start() - number for number, match in enumerate(re.finditer("\r\n", text))]
    pieces, done = [], 0
    for span, replacement in sorted({edit for fix in fixes for edit in fix.edits}):
        start, end = (offset + bisect_left(line_ends, offset) for offset in span)
        if start >= done:
            pieces += [text[done:start], replacement]
            done = end
    return mark + "".join([*pieces, text[done:]]).encode(encoding)


def _edit(text: str, finding: Finding) -> tuple[Span, str] | None:
    help = finding.help
    if not isinstance(help, Suggestion):
        return None
    if help.wrong is None:
        return finding.span, help.right
    if not help.wrong or not _NEEDS_NO_QUOTING.fullmatch(help.right):
        return None
    matches = list(re.compile(rf"(?<![\w-]){re.escape(help.wrong)}(?![\w-])").finditer(text, *finding.span))
    return (matches[0].span(), help.right) if len(matches) == 1 else None
