"""Undo, redo, rerun and apply as the page and the monitor offer them: a preview, and then exactly what it showed."""

import hashlib
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from wfc.presentation.changes import files_lines
from wfc.presentation.rerun import rerun_lines
from wfc_compiler.errors import Refusal
from wfc_compiler.text import one_line
from wfc_runtime.service.apply import apply_changes
from wfc_runtime.service.going_back import FilesPreview, require_at_rest
from wfc_runtime.service.launch import Options, prepare_run
from wfc_runtime.service.rerun.relaunch import RerunRequest, relaunch_of
from wfc_runtime.service.rerun.service import plan_rerun
from wfc_runtime.service.runs import Runs
from wfc_runtime.service.undo import undo
from wfc_runtime.service.view import RunView

Way = Literal["undo", "redo", "rerun", "apply"]

NEW_RUN = "NEW-RUN"  # Stands for its id in the names of a branch and a folder, since it has none until it starts.


class GoingBack(Struct, frozen=True):
    way: Way
    node: str = ""  # From there on; by default the whole run, or for a rerun from what differs.
    worktree: bool = False  # For a rerun.
    seen: str = ""  # The key of the preview that the person agreed to.

    @property
    def title(self) -> str:
        whole = "what has changed" if self.way == "rerun" else "the whole run"
        return f"{self.way.capitalize()} {f'from {self.node}' if self.node else whole}"


class Preview(Struct, frozen=True):
    lines: list[str]
    can_go: bool
    needs_worktree: bool = False  # A rerun that cannot go back here could in a new folder.

    @property
    def key(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()[:16]


class Outcome(NamedTuple):
    message: str
    run: str  # The one to look at next.


Planned = tuple[Preview, Callable[[], Awaitable[Outcome]]]


def ways_for(view: RunView) -> list[Way]:
    if view.status == "running":
        return []
    ways: list[Way] = [] if view.remote else ["undo", "redo", "rerun"]
    return [*ways, "apply"] if view.apply else ways


async def preview(runs: Runs, run: str, asked: GoingBack, *, trust: bool = False) -> Preview:
    try:
        return (await _plan(runs, run, asked, trust))[0]
    except Refusal as refusal:
        return Preview([str(refusal)], can_go=False)


async def go_back(runs: Runs, run: str, asked: GoingBack, *, trust: bool = False) -> Outcome:
    shown, carry_out = await _plan(runs, run, asked, trust)
    if shown.key != asked.seen:
        raise Refusal("things have changed since that preview, so nothing was done", code="conflict")
    return await carry_out()


async def _plan(runs: Runs, run: str, asked: GoingBack, trust: bool) -> Planned:
    match asked.way:
        case "undo" | "redo":
            return await _plan_undo(runs, run, asked)
        case "rerun":
            return await _plan_rerun(runs, run, asked, trust)
        case "apply":
            return await _plan_apply(runs, run)


async def _plan_undo(runs: Runs, run: str, asked: GoingBack) -> Planned:
    start, redo = asked.node or None, asked.way == "redo"
    files = await undo(runs, run, start=start, redo=redo, dry_run=True)

    async def carry_out() -> Outcome:
        await undo(runs, run, start=start, redo=redo)
        return Outcome("The changes are put back." if redo else "The changes are undone.", run)

    return Preview(files_lines(files), _can_go(files)), carry_out


async def _plan_apply(runs: Runs, run: str) -> Planned:
    home = Path(require_at_rest(runs, run).home)
    files = await apply_changes(runs, run, home, dry_run=True)

    async def carry_out() -> Outcome:
        await apply_changes(runs, run, home)
        return Outcome("The changes are applied.", run)

    return Preview([f"Into {one_line(str(home), 500)}", *files_lines(files)], _can_go(files)), carry_out


def _can_go(files: FilesPreview) -> bool:
    return not files.conflicts and bool(files.files or files.commit)


async def _plan_rerun(runs: Runs, run: str, asked: GoingBack, trust: bool) -> Planned:
    request = RerunRequest(start=asked.node or None, options=Options(worktree=asked.worktree, trust=trust))
    old = require_at_rest(runs, run)
    fresh = await prepare_run(*relaunch_of(old, request))
    rerun = await plan_rerun(runs, old, fresh, request)

    async def carry_out() -> Outcome:
        return Outcome("The rerun has started.", await rerun.start(detach=True))

    said = rerun_lines(rerun.preview, "select the first and rerun from there")
    lines = [line.replace(fresh.id, NEW_RUN) for line in said]
    conflicts = bool(rerun.preview.files.conflicts)
    return Preview(lines, can_go=bool(rerun.preview.starts) and not conflicts, needs_worktree=conflicts), carry_out
