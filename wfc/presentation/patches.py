"""A unified diff, line by line, for the doors that colour it."""

import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from rich.text import Text

from wfc_compiler.text import inert

LineKind = Literal["header", "hunk", "added", "removed", "same", "note"]

_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_KINDS: dict[str, LineKind] = {"+": "added", "-": "removed", " ": "same", "": "same"}
STYLES: dict[LineKind, str] = {"header": "bold", "hunk": "cyan", "added": "green", "removed": "red", "note": "dim"}


class PatchLine(Struct, frozen=True):
    kind: LineKind
    text: str
    old: int | None = None  # Its number in the file before,
    new: int | None = None  # and after.


def patch_lines(patch: str) -> Iterator[PatchLine]:
    """Takes a patch that was cut short, as those in transcripts and requests are."""
    old = new = old_end = new_end = 0
    for text in patch.removesuffix("\n").split("\n") if patch else ():
        kind = _KINDS.get(text[:1], "note")
        if hunk := _HUNK.match(text):
            old, new = int(hunk[1]), int(hunk[3])
            old_end, new_end = old + int(hunk[2] or 1), new + int(hunk[4] or 1)
            yield PatchLine("hunk", text)
        elif old >= old_end and new >= new_end and not text.startswith("\\"):
            yield PatchLine("header", text)  # Only the hunk's counts tell `--- a` from the removal of `-- a`.
        else:
            in_old, in_new = kind in ("removed", "same"), kind in ("added", "same")
            yield PatchLine(kind, text.removesuffix("\r"), old if in_old else None, new if in_new else None)
            old, new = old + in_old, new + in_new


def coloured(patch: str) -> Text:
    return Text("\n").join(Text(inert(line.text), STYLES.get(line.kind, "")) for line in patch_lines(patch))
