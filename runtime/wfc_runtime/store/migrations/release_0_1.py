"""Converts what wfc 0.1.0 stored about a run. It works on plain JSON, so that later changes to wfc cannot break it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

Json = dict[str, Any]
Key = tuple[int, tuple[int, ...]]  # A node's number in declaration order, and the iterations.

# A status line was the status alone, or followed by a colon and the error.
STATUSES = ("running", "paused", "completed", "failed", "aborted")

_COMMON = ("status", "started", "ended", "first_line", "last_line", "error", "serial", "due", "text_line", "usage")
_LEAF = ("reason", "detail", "access", "answers", "answered")
_STEP = ("turn", "signal", "message", "asked", "overridden", "replies", "session", "sent", "faults", "artifacts")
_FIELDS = {
    "step": (*_COMMON, *_LEAF, *_STEP),
    "watch": (*_COMMON, *_LEAF, "config"),
    "sequence": _COMMON,
    "repeat": (*_COMMON, "count", "extra", "checked_at"),
    "parallel": _COMMON,
}
_COUNTED_CAVEATS = ("capped", "waived", "timed_out")


class Node(NamedTuple):
    id: str
    kind: str
    agent: str | None  # For a watch, its handler.
    loops: tuple[int, ...]  # The numbers of the repeats around it.


class Converted(NamedTuple):
    live: bool
    data: Json


def nodes_of(plan: Json) -> list[Node]:
    """By number, from a plan of format 1."""
    numbers = {node: number for number, node in enumerate(plan["places"])}
    return [
        Node(
            node["id"],
            node["type"],
            node.get("agent") or node.get("handler"),
            tuple(numbers[loop] for loop in plan["places"][node["id"]].get("loops", ())),
        )
        for node in _descendants(plan["recipe"])
    ]


def convert_entries(nodes: Sequence[Node], entries: Mapping[Key, Json]) -> dict[Key, Converted]:
    """All of one run's. 0.1.0 kept only the last attempt of a node, which becomes its first."""
    converted = {}
    for (number, iterations), entry in entries.items():
        kind, loops = nodes[number].kind, nodes[number].loops
        data = {"type": kind} | {field: entry[field] for field in _FIELDS[kind] if entry.get(field) is not None}
        if kind == "parallel" and entry.get("count"):
            data["forked"] = True
        if entry.get("status") == "paused":
            data["question"] = -1 - number  # Later questions count up from 1.
        counts = [entries.get((loop, iterations[:depth]), {}).get("count") for depth, loop in enumerate(loops)]
        converted[number, iterations] = Converted(counts == list(iterations), data)
    return converted


def convert_memory(memory: Json) -> Json:
    """0.1.0 counted a node's caveats, and did not keep the iterations that they came from."""
    state = {field: value for field, value in memory.items() if field not in (*_COUNTED_CAVEATS, "unread")}
    caveats = [{"kind": kind, "times": memory[kind]} for kind in _COUNTED_CAVEATS if memory.get(kind)]
    replies = memory.get("unread", [])
    caveats += [{"kind": "unread", "detail": text, "times": replies.count(text)} for text in dict.fromkeys(replies)]
    return state | {"caveats": caveats} if caveats else state


def status_event(status: str) -> Json:
    return {"type": "status", "status": status}


def _descendants(node: Json) -> Iterator[Json]:
    for child in node.get("children", ()):
        yield child
        yield from _descendants(child)
