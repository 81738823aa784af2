"""What the monitor does with a run's files: shows their diff, and takes them back."""

from typing import Any

from msgspec.structs import replace
from rich.text import Text
from textual.app import App

from wfc.monitor.dialogs import Choose, Pager
from wfc.presentation.changes import stat_lines
from wfc.presentation.going_back import GoingBack, Outcome, go_back, preview
from wfc.presentation.patches import STYLES, patch_lines
from wfc.presentation.wording import excerpt
from wfc_compiler.errors import Refusal
from wfc_compiler.text import inert
from wfc_runtime.service.diff import diff
from wfc_runtime.service.runs import Runs

LINES_IN_A_DIALOG = 500


async def diff_lines(runs: Runs, run: str, node: str | None) -> list[tuple[str, str]]:
    """Each with its style."""
    found = await diff(runs, run, node)
    lines = [(line, "") for line in (*stat_lines(found), *found.notes)]
    for file in found.files:
        if body := [
            (line.text, STYLES.get(line.kind, "")) for line in patch_lines(file.patch) if line.kind != "header"
        ]:
            lines += [("", ""), (file.path, "bold"), *body]
    return lines


async def diff_excerpt(runs: Runs, run: str, node: str | None) -> Text:
    """For a dialog. If there is no diff, it says why."""
    try:
        lines = await diff_lines(runs, run, node)
    except Refusal as refusal:
        return Text(inert(str(refusal)))
    if len(lines) > LINES_IN_A_DIALOG:
        lines[LINES_IN_A_DIALOG:] = [(f"… and {len(lines) - LINES_IN_A_DIALOG:,} more lines, which D shows", "dim")]
    return Text("\n").join(Text(inert(excerpt(text, 1000)), style) for text, style in lines)


async def show_diff(app: App[Any], runs: Runs, run: str, node: str | None) -> None:
    app.push_screen(Pager(await diff_lines(runs, run, node)))


async def offer_going_back(app: App[Any], runs: Runs, run: str, asked: GoingBack) -> Outcome | None:
    """As `go_back`, once the person has seen the preview and agreed."""
    shown = await preview(runs, run, asked)
    choices = {"y": ("Yes", replace(asked, seen=shown.key))} if shown.can_go else {}
    if shown.needs_worktree:
        choices["w"] = ("See it for a new worktree", replace(asked, worktree=True))
    chosen = await app.push_screen_wait(Choose(f"{asked.title}?", Text(inert("\n".join(shown.lines))), choices))
    if chosen is None:
        return None
    return await (go_back(runs, run, chosen) if chosen.seen else offer_going_back(app, runs, run, chosen))
