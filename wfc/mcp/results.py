"""What the tools return: small, since every character takes room in a model's context."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from wfc.presentation import highlights, listing, node_wording, wording
from wfc_compiler.values.types import as_text
from wfc_runtime.core.node_ref import NodeRef
from wfc_runtime.service.node_view import NodeView
from wfc_runtime.service.view import PauseView, RunView
from wfc_runtime.store.listing import Listing

EXCERPT = 300
MESSAGE = 2000
ITEMS = 30
NODES = 100
PAGE = 12_000

WAYS_ON = {
    "need_input": "send_message, with this `question`",
    "max_iterations": "resume_workflow, with extend or complete_loop",
    "stale_file": "resume_workflow to keep looping, or with complete_loop to accept the file",
    "conflict": "diff shows the copy's changes. Then resume_workflow with `keep`: a side, or the workspace once mended",
}
ONLY_THE_USER = "Only the user may decide this. Tell them, and ask them to use `wfc ui`, `wfc monitor` or one of: "


def dump(**fields: object) -> str:
    return msgspec.json.encode(_filled(**fields)).decode()


def clip(text: str | None, size: int) -> str | None:
    return text if text is None or len(text) <= size else f"{text[:size]}… [{len(text):,} characters in all]"


def first(items: Iterable[object], count: int = ITEMS) -> list[object]:
    found = list(items)
    return found if len(found) <= count else [*found[:count], f"… and {len(found) - count:,} more"]


def page(text: str, offset: int, **more: object) -> str:
    """Part of a long text, and where the next part starts."""
    end = offset + PAGE
    return dump(text=text[offset:end], size=len(text), next_offset=end if end < len(text) else None, **more)


def listed(run: Listing) -> dict[str, Any]:
    return _filled(
        run=run.id,
        label=run.label,
        recipe=run.recipe,
        status=run.status,
        with_caveats=run.outcome != run.status or None,
        waits_for=listing.reason(run) or None,
    )


def standing(view: RunView) -> dict[str, object]:
    """Where the run is, what it needs, and once it has ended, what it came to."""
    summary, last = view.summary, highlights.result(view)
    return {
        "run": view.id,
        "label": clip(view.label, EXCERPT),
        "status": view.status,
        "pausing": view.pausing or None,
        "rerun_of": view.rerun_of,
        "totals": wording.totals(view),
        "working_on": first(str(node.ref) for node in highlights.working(view)),
        "cancelled": summary.cancelled and wording.cancellation(summary.cancelled),
        "held_up_by": view.notes,
        "pauses": first(map(_pause, view.pauses)),
        "errors": first({"node": node.id, "error": clip(node.error, MESSAGE)} for node in highlights.failures(view)),
        "result": last and {"node": last.id, "output": clip(last.output, MESSAGE)},
        "caveats": first(summary.caveats),
        "revisions": first(summary.revisions),
        "blocked_by_sandbox": first(map(wording.blocked, summary.blocked)),
        "done_by": {backend: first(steps) for backend, steps in wording.done_by(summary).items()},
        "artifacts": view.artifacts,
        "verdicts": summary.verdicts,
        "changed_files": first(summary.changed_files or ()),
        "changed_files_lack": list(summary.file_notes),
    }


def whole_run(view: RunView) -> str:
    items = {str(loop.ref): iterations(loop) for loop in highlights.item_lists(view)}
    return dump(**standing(view), nodes=tree(highlights.overview(view)), items=items)


def tree(nodes: Sequence[NodeView]) -> list[object]:
    return first(map(_node, nodes), NODES)


def _node(node: NodeView) -> dict[str, Any]:
    return _filled(
        id=node.id,
        depth=node.depth or None,
        iterations=list(node.iterations),
        status=node.status,
        about=node_wording.in_a_row(node) or node.type,
        time=wording.elapsed(node) or None,
        spent=wording.spent(node.usage) or None,
        result=None if node.result is None else clip(as_text(node.result), EXCERPT),
        output=clip(node.output, EXCERPT),
    )


def iterations(loop: NodeView) -> list[object]:
    shown = highlights.notable(loop.by_iteration, ITEMS)
    rows: list[object] = [
        _filled(
            node=str(NodeRef(loop.id, (*loop.iterations, each.number))),
            item=clip(each.item, EXCERPT),
            status=each.status,
            time=wording.elapsed(each),
            spent=wording.spent(each.usage) or None,
            error=clip(each.error, EXCERPT),
        )
        for each in shown
    ]
    return [*rows, f"… and {more:,} more"] if (more := len(loop.by_iteration) - len(shown)) else rows


def attempts(nodes: Sequence[NodeView]) -> list[object]:
    rows = (_filled(attempt=each.attempt, status=each.status, error=clip(each.error, EXCERPT)) for each in nodes)
    return first(rows) if len(nodes) > 1 else []


def _pause(pause: PauseView) -> dict[str, Any]:
    persons = pause.reason in ("permission", "approval", "budget")
    return _filled(
        node=pause.node,
        reason=pause.reason,
        message=clip(pause.message, MESSAGE),
        iterations=list(pause.iterations),
        turn=pause.turn,
        question=pause.question if pause.reason == "need_input" else None,
        choices=first(pause.choices),
        diff_of=pause.diff and pause.diff.node,
        next=ONLY_THE_USER + "; ".join(pause.commands) if persons else WAYS_ON.get(pause.reason, "resume_workflow"),
    )


def _filled(**fields: object) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value not in (None, [], {})}
