"""The Files tab, and the diff beside an approval."""

from pathlib import Path

from wfc.web.pages import Context, Query
from wfc.web.pages.artifacts import image_type
from wfc_compiler.errors import Refusal
from wfc_runtime.core.node_ref import NodeRef
from wfc_runtime.service.diff import Diff, FileDiff, diff
from wfc_runtime.service.runs import Runs
from wfc_runtime.service.view import RunView

FILES_LISTED = 500
LINES_SHOWN = 3000  # On one page. The other files are a click away.
LINES_BESIDE_A_PAUSE = 400
PAUSES_WITH_DIFFS = 4  # The others have a link.
DIFFS_KEPT = 8


class Diffs:
    """Keeps the last few, since a live page is rendered again every second and a diff asks git."""

    def __init__(self, runs: Runs) -> None:
        self._runs = runs
        self._kept: dict[object, Diff | str] = {}

    async def context(
        self, view: RunView, node: str | None, path: str | None = None, lines: int = LINES_SHOWN
    ) -> Context:
        """`trouble` says why there is no diff, if there is none."""
        found = await self._diff(view, node)
        if isinstance(found, str):
            return {"trouble": found, "node": node}
        opened = [file for file in found.files if file.path == path] or _within_budget(found.files, lines)
        return {
            "trouble": None,
            "node": node,
            "path": path,
            "diff": found,
            "listed": found.files[:FILES_LISTED],
            "opened": opened,
            "images": {file.path for file in opened if file.change != "deleted" and image_type(Path(file.path))},
        }

    async def _diff(self, view: RunView, node: str | None) -> Diff | str:
        # A checkpoint comes with the start or the end of a turn.
        last_end = max((each.ended or 0 for each in view.nodes), default=0)
        key = view.id, node, view.status, view.summary.turns, last_end, len(view.pauses)
        if key not in self._kept:
            try:
                found: Diff | str = await diff(self._runs, view.id, node)
            except Refusal as refusal:
                found = str(refusal)
            self._kept = dict([*self._kept.items(), (key, found)][-DIFFS_KEPT:])
        return self._kept[key]


async def context(diffs: Diffs, view: RunView, query: Query) -> Context:
    node = query.get("node") or None
    started = dict.fromkeys(each.id for each in view.nodes if each.has_run)
    return {
        "changes": await diffs.context(view, node, query.get("path")),
        "choices": list(started | ({node: None} if node else {})),
    }


async def of_pauses(diffs: Diffs, view: RunView) -> dict[NodeRef | None, Context]:
    wanted = [(pause.ref, pause.diff.node) for pause in view.pauses if pause.diff][:PAUSES_WITH_DIFFS]
    return {ref: await diffs.context(view, node, lines=LINES_BESIDE_A_PAUSE) for ref, node in wanted}


def _within_budget(files: list[FileDiff], budget: int) -> list[FileDiff]:
    lines = 0
    for count, file in enumerate(files):
        lines += file.patch.count("\n") + 3
        if lines > budget:
            return files[: count or 1]
    return files
