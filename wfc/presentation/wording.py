"""How every front door words the parts of a run."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from wfc_compiler.text import one_line

if TYPE_CHECKING:  # `wfc validate` imports this module, and must not wait for the runtime.
    from wfc_runtime.core.state import Line
    from wfc_runtime.messages import Usage
    from wfc_runtime.service.view import NodeView, RunView

MARKS = {
    "pending": "·",
    "running": "▶",
    "paused": "‖",
    "completed": "✓",
    "failed": "✗",
    "aborted": "■",
    "skipped": "-",
}
COLOURS = {
    "pending": "dim",
    "running": "cyan",
    "paused": "yellow",
    "completed": "green",
    "completed with caveats": "yellow",
    "failed": "red",
    "aborted": "magenta",
    "skipped": "dim",
}


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{max(seconds, 0):.1f}s"
    minutes, second = divmod(int(seconds), 60)
    hours, minute = divmod(minutes, 60)
    days, hour = divmod(hours, 24)
    if days:
        return f"{days}d {hour}h"
    return f"{hours}h {minute:02}m" if hours else f"{minutes}m {second:02}s" if minutes else f"{second}s"


def elapsed(node: NodeView, run: RunView, now: float) -> str:
    if node.started is None:
        return ""
    return duration((node.ended or (now if run.status == "running" else run.updated)) - node.started)


def about(node: NodeView) -> str:
    """Who does the node's work, or how it is arranged."""
    if node.type == "repeat":
        return f"iteration {node.iteration} of {node.cap}" if node.iteration else f"up to {node.cap} times"
    if node.type == "parallel":
        return f"join {node.join}"
    return one_line(
        " ".join(filter(None, ("watch" if node.type == "watch" else None, node.agent, node.model, node.effort))), 60
    )


def place(node: str | None, iterations: tuple[int, ...]) -> str:
    """Such as `review #2.1`."""
    name = "run" if node is None else one_line(node, 60)
    return f"{name} #{'.'.join(map(str, iterations))}" if iterations else name


def speaker(line: Line) -> str:
    return place(line.node, line.iterations)


def stamp(line: Line) -> str:
    """Such as `14:05:09 review #2`."""
    return f"{time.strftime('%H:%M:%S', time.localtime(line.time))} {speaker(line)}"


def no_shell_rule(agents: Sequence[str]) -> str:
    return f"No rule says which commands {', '.join(agents)} may run, so the run will stop to ask."


def spent(usage: Usage) -> str:
    parts = [f"{usage.tokens:,} tokens"] if usage.tokens else []
    if usage.cost:
        parts.append(f"{'at least ' if usage.unpriced else ''}${usage.cost:,.{2 if usage.cost >= 0.01 else 4}f}")
    elif usage.unpriced:
        parts.append("cost unknown")
    return ", ".join(parts)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def totals(run: RunView) -> str:
    summary = run.summary
    parts = counted(summary.steps, "step"), counted(summary.turns, "turn"), duration(summary.seconds)
    return ", ".join(filter(None, (*parts, spent(summary.usage))))
