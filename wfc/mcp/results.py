"""What the tools return: small, since every character takes room in a model's context."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from wfc.presentation import highlights, wording
from wfc_runtime.service.view import NodeView, PauseView, RunView

EXCERPT = 300
MESSAGE = 2000
ITEMS = 30
NODES = 100
PAGE = 12_000

WAYS_ON = {
    "need_input": "send_message, with this node and turn",
    "max_iterations": "resume_workflow, with extend or complete_loop",
    "stale_file": "resume_workflow to keep looping, or with complete_loop to accept the file",
}
ONLY_THE_USER = "Only the user may decide this. Tell them, and ask them to use `wfc ui`, `wfc monitor` or one of: "


def dump(**fields: object) -> str:
    return msgspec.json.encode(_filled(**fields)).decode()


def clip(text: str | None, size: int) -> str | None:
    return text if text is None or len(text) <= size else f"{text[:size]}… [{len(text):,} characters in all]"


def first(items: Iterable[object], count: int = ITEMS) -> list[object]:
    found = list(items)
    return found if len(found) <= count else [*found[:count], f"… and {len(found) - count:,} more"]


def page(text: str, offset: int) -> str:
    """Part of a long text, and where the next part starts."""
    end = offset + PAGE
    return dump(text=text[offset:end], size=len(text), next_offset=end if end < len(text) else None)


def standing(view: RunView) -> dict[str, object]:
    """Where the run is, what it needs, and once it has ended, what it came to."""
    summary, last = view.summary, highlights.result(view)
    working = [node for node in view.nodes if node.status == "running" and node.type in ("step", "watch")]
    return {
        "run": view.id,
        "label": clip(view.label, EXCERPT),
        "status": view.status,
        "pausing": view.pausing or None,
        "totals": wording.totals(view),
        "working_on": first(wording.place(node.id, node.iterations) for node in working),
        "held_up_by": view.notes,
        "pauses": first(map(_pause, view.pauses)),
        "errors": first({"node": node.id, "error": clip(node.error, MESSAGE)} for node in highlights.failures(view)),
        "result": last and {"node": last.id, "output": clip(last.output, MESSAGE)},
        "caveats": first(summary.caveats),
        "artifacts": view.artifacts,
        "verdicts": summary.verdicts,
        "changed_files": first(summary.changed_files or ()),
    }


def tree(nodes: Sequence[NodeView]) -> list[object]:
    return first(map(_node, nodes), NODES)


def _node(node: NodeView) -> dict[str, Any]:
    return _filled(
        id=node.id,
        depth=node.depth or None,
        iterations=list(node.iterations),
        status=node.status,
        about=wording.about(node) or node.type,
        output=clip(node.output, EXCERPT),
    )


def _pause(pause: PauseView) -> dict[str, Any]:
    persons = pause.reason in ("permission", "budget")
    return _filled(
        node=pause.node,
        reason=pause.reason,
        message=clip(pause.message, MESSAGE),
        turn=pause.turn,
        next=ONLY_THE_USER + "; ".join(pause.commands) if persons else WAYS_ON.get(pause.reason, "resume_workflow"),
    )


def _filled(**fields: object) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value not in (None, [], {})}
