"""The few words that stand beside a node's name."""

import json

from wfc.presentation.wording import counted
from wfc_compiler.text import one_line
from wfc_compiler.values.types import as_text
from wfc_runtime.service.node_view import IterationView, NodeView


def about(node: NodeView) -> str:
    """Who does the node's work or how it is arranged, and what came of it."""
    if node.when and (node.status == "pending" or (node.status == "skipped" and node.started is not None)):
        return one_line(f"only when {node.when}", 60)
    # A narrow column cuts the end off, so the news comes before a command, which can be long.
    parts = [*_findings(node), _role(node)] if node.type == "run" else [_role(node), *_findings(node)]
    if node.isolate:
        parts.append("isolated")
    if node.is_leaf and node.attempt > 1:
        parts.append(f"attempt {node.attempt}")
    if node.is_leaf and node.reused:
        parts.insert(0, "reused")
    return ", ".join(filter(None, parts))


def outcome(part: NodeView | IterationView) -> str:
    """The key of its mark and colour. A forEach that went on past failures has no clean tick."""
    has_caveats = part.status == "completed" and isinstance(part, NodeView) and _failed_items(part)
    return "completed with caveats" if has_caveats else part.status


def part_of_parent(node: NodeView) -> str:
    """Such as `finally`, `case docs` or an item."""
    return one_line(node.block or node.item or "", 40)


def in_a_row(node: NodeView) -> str:
    """`about`, for lists, which have no other place for the node's part of its parent."""
    return ": ".join(filter(None, (part_of_parent(node), about(node))))


def _role(node: NodeView) -> str:
    match node.type:
        case "repeat":
            return f"iteration {node.iteration} of {node.cap}" if node.iteration else f"up to {node.cap} times"
        case "forEach" if node.cap is not None:
            return f"item {node.iteration} of {node.cap}" if node.ended is None else counted(node.cap, "item")
        case "parallel":
            return f"join {node.join}"
        case "run":
            return one_line(f"$ {node.command}", 32)
    kind = None if node.type in ("step", "sequence") else node.type
    return one_line(" ".join(filter(None, (kind, node.path, node.agent, node.model, node.effort))), 60)


def _findings(node: NodeView) -> list[str]:
    found = [f"exit {node.exit_code}"] if node.exit_code else []
    if (chosen := node.choice if node.case is None else node.case) is not None:
        found.append(f"chose {one_line(chosen, 30)}")
    if failed := _failed_items(node):
        found.append(f"{failed:,} failed")
    return found + _verdicts(node)[:2]


def _failed_items(node: NodeView) -> int:
    return sum(each.item is not None and each.status in ("failed", "aborted") for each in node.by_iteration)


def _verdicts(node: NodeView) -> list[str]:
    """The fields of its result that are one short word each."""
    fields = (f"{name}={as_text(value)}" for name, value in (node.result or {}).items() if value not in ("", [], {}))
    return [one_line(field) for field in fields if len(field) <= 30 and " " not in field]


def result(node: NodeView) -> str:
    return "" if node.result is None else json.dumps(node.result, ensure_ascii=False, indent=2)
