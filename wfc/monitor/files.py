"""What the monitor does with a run's files: shows their diff, and takes them back."""

from typing import Any

from msgspec.structs import replace
from rich.text import Text
from textual.app import App

from wfc.monitor.dialogs import Choose, Pager
from wfc.presentation.changes import stat_lines
from wfc.presentation.going_back import GoingBack, go_back, preview
from wfc.presentation.patches import STYLES, patch_lines
from wfc_compiler.text import inert
from wfc_runtime.service.diff import diff
from wfc_runtime.service.runs import Runs


async def diff_lines(runs: Runs, run: str, node: str | None) -> list[tuple[str, str]]:
    """Each with its style."""
    found = await diff(runs, run, node)
    lines = [(line, "") for line in (*stat_lines(found), *found.notes, "")]
    for file in found.files:
        lines += [(line.text, STYLES.get(line.kind, "")) for line in patch_lines(file.patch)]
    return lines


async def show_diff(app: App[Any], runs: Runs, run: str, node: str | None) -> None:
    app.push_screen(Pager(await diff_lines(runs, run, node)))


async def offer_going_back(app: App[Any], runs: Runs, run: str, asked: GoingBack) -> tuple[str, str] | None:
    """As `go_back`, once the person has seen the preview and agreed."""
    shown = await preview(runs, run, asked)
    choices = {"y": ("Yes", replace(asked, seen=shown.key))} if shown.can_go else {}
    agreed = await app.push_screen_wait(Choose(f"{shown.title}?", Text(inert("\n".join(shown.lines))), choices))
    return await go_back(runs, run, agreed) if agreed else None
