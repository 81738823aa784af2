"""Undo, redo and rerun as the page and the monitor offer them: a preview, and then exactly what it showed."""

import hashlib
from typing import Literal

import msgspec
from msgspec import Struct

from wfc.presentation.changes import files_lines
from wfc_compiler.errors import Refusal
from wfc_runtime.service.runs import Runs
from wfc_runtime.service.undo import undo

Way = Literal["undo", "redo"]

TITLES: dict[Way, str] = {"undo": "Undo", "redo": "Redo"}


class GoingBack(Struct, frozen=True):
    way: Way
    node: str = ""  # From there on; by default the whole run.
    seen: str = ""  # The key of the preview that the person agreed to.


class Preview(Struct, frozen=True):
    title: str
    lines: list[str]
    can_go: bool

    @property
    def key(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()[:16]


async def preview(runs: Runs, run: str, asked: GoingBack) -> Preview:
    title = f"{TITLES[asked.way]} from {asked.node}" if asked.node else f"{TITLES[asked.way]} the whole run"
    try:
        files = await undo(runs, run, start=asked.node or None, redo=asked.way == "redo", dry_run=True)
    except Refusal as refusal:
        return Preview(title, [str(refusal)], can_go=False)
    return Preview(title, files_lines(files), can_go=not files.conflicts and bool(files.files or files.commit))


async def go_back(runs: Runs, run: str, asked: GoingBack) -> tuple[str, str]:
    """Gives a word on what came of it, and the id of the run to look at next."""
    if (await preview(runs, run, asked)).key != asked.seen:
        raise Refusal("things have changed since that preview, so nothing was done", code="conflict")
    await undo(runs, run, start=asked.node or None, redo=asked.way == "redo")
    return ("The changes are put back." if asked.way == "redo" else "The changes are undone."), run
