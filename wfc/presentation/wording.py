"""How every front door words the parts of a run."""

from __future__ import annotations

import shlex
import time
from pathlib import Path
from typing import TYPE_CHECKING

from wfc_compiler.text import one_line
from wfc_compiler.values.types import as_text

if TYPE_CHECKING:  # `wfc validate` imports this module, and must not wait for the runtime.
    from wfc_runtime.core.state import Cancellation, Line, PauseReason
    from wfc_runtime.messages import Usage
    from wfc_runtime.service.node_view import IterationView, NodeView
    from wfc_runtime.service.summary import Blocked, Summary
    from wfc_runtime.service.view import RunView

MARKS = {
    "pending": "·",
    "running": "▶",
    "paused": "‖",
    "completed": "✓",
    "completed with caveats": "!",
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
PAUSE_TITLES: dict[PauseReason, str] = {
    "need_input": "Waiting for your answer",
    "permission": "Permission needed",
    "approval": "Waiting for your approval",
    "max_iterations": "The loop reached its cap",
    "stale_file": "The stop file is from an earlier run",
    "conflict": "Changes conflict",
    "workspace": "A copy could not be made or merged",
    "provider": "The model provider is not available",
    "timeout": "The turn timed out",
    "budget": "The budget is spent",
    "interrupted": "Interrupted",
    "requested": "Paused",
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


def elapsed(part: NodeView | IterationView) -> str:
    return "" if part.seconds is None else duration(part.seconds)


def inputs(run: RunView) -> dict[str, str]:
    return {name: as_text(value) for name, value in run.inputs.items()}


def done_by(summary: Summary) -> dict[str, list[str]]:
    """The steps that each coding agent did."""
    steps: dict[str, list[str]] = {}
    for node, backends in summary.backends.items():
        for backend in backends:
            steps.setdefault(backend, []).append(node)
    return steps


def place(node: str | None, iterations: tuple[int, ...]) -> str:
    """Such as `review#2.1`, as commands take it."""
    name = "run" if node is None else one_line(node, 60)
    return f"{name}#{'.'.join(map(str, iterations))}" if iterations else name


def speaker(line: Line) -> str:
    return place(line.node, line.iterations) + (f"@{line.attempt}" if line.attempt > 1 else "")


def stamp(line: Line) -> str:
    """Such as `14:05:09 review#2`."""
    return f"{time.strftime('%H:%M:%S', time.localtime(line.time))} {speaker(line)}"


def cancellation(cancelled: Cancellation) -> str:
    by = f" by {one_line(cancelled.by)}" if cancelled.by else ""
    return f"Cancelled{by}, at {time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(cancelled.at))}"


def blocked(what: Blocked) -> str:
    way_in = f" (to open it: --allow {shlex.quote(what.rule)})" if what.rule else ""
    return f"{one_line(what.node, 60)}: {one_line(what.what, 300)}{way_in}"


def dollars(amount: float) -> str:
    return f"${amount:,.{4 if 0 < amount < 0.01 else 2}f}"


def cost(usage: Usage | None) -> str:
    """Short, for a column."""
    if usage and usage.cost:
        return dollars(usage.cost) + ("+" if usage.unpriced else "")
    return "?" if usage and usage.unpriced else ""


def spent(usage: Usage | None) -> str:
    parts = [f"{usage.tokens:,} tokens"] if usage and usage.tokens else []
    if usage and usage.cost:
        parts.append(f"{'at least ' if usage.unpriced else ''}{dollars(usage.cost)}")
    elif usage and usage.unpriced:
        parts.append("cost unknown")
    return ", ".join(parts)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def totals(run: RunView) -> str:
    summary = run.summary
    parts = counted(summary.steps, "step"), counted(summary.turns, "turn"), duration(summary.seconds)
    return ", ".join(filter(None, (*parts, spent(summary.usage))))


def from_home(path: str) -> str:
    return str("~" / Path(path).relative_to(Path.home())) if Path(path).is_relative_to(Path.home()) else path


def excerpt(text: str, size: int) -> str:
    """At most about `size` characters. The end is kept, since a log's news and a message's question are there."""
    if len(text) <= size:
        return text
    head, tail = text[: size // 4], text[size // 4 - size :]
    return f"{head}\n… {counted(len(text) - size, 'character')} left out …\n{tail}"
