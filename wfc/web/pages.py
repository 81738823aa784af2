"""What each page shows, as data for its template."""

import os
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar
from urllib.parse import urlencode

from msgspec import Struct

from wfc.presentation import following
from wfc_compiler.errors import Refusal
from wfc_runtime.service.runs import Runs
from wfc_runtime.service.view import NodeView, RunView
from wfc_runtime.store.store import Listing
from wfc_runtime.store.tables import dotted
from wfc_runtime.workspace.roots import confine

T = TypeVar("T")
Query = Mapping[str, str]
Context = dict[str, Any]

TABS = ("workflow", "timeline", "summary", "files", "artifacts")
RUNS_PER_PAGE = 50
BARS_PER_PAGE = 100
PASSAGES_SHOWN = 200
FILE_BYTES_SHOWN = 200_000


class Page(Struct, Generic[T]):
    items: Sequence[T]
    number: int
    count: int


class Branch(Struct):
    node: NodeView
    children: list["Branch"]


def run_list(listings: list[Listing], query: Query) -> Context:
    status, words = query.get("status"), query.get("q", "").casefold().split()
    matching = [
        run
        for run in listings
        if all(word in f"{run.id} {run.label} {run.recipe} {run.workspace}".casefold() for word in words)
    ]
    return {
        "any_runs": bool(listings),
        "status": status,
        "search": query.get("q", ""),
        "counts": Counter(run.status for run in matching),
        "page": _page([run for run in matching if status in (None, run.status)], RUNS_PER_PAGE, query.get("page"), 1),
    }


def run_page(runs: Runs, run_id: str, tab: str, query: Query) -> Context:
    view = runs.view(run_id, files=tab == "files")
    context: Context = {"run": view, "tab": tab, "tabs": TABS, "offers": following.offers(view)}
    match tab:
        case "workflow":
            context |= {"diagram": _nest(view.nodes), **_node_panel(runs, view, query)}
        case "timeline":
            context |= _timeline(runs.view(run_id, history=True), query)
        case "files":
            context |= _files(view, {path: path for path in view.summary.changed_files or ()}, query)
        case "artifacts":
            context |= _files(view, view.artifacts, query)
    return context


def locate(view: RunView, path: str) -> Path:
    """One of the run's artifacts or changed files. A step may have put a link in its place."""
    if path not in (*view.artifacts.values(), *(view.summary.changed_files or ())):
        raise Refusal("that is neither an artifact of this run nor a file that it changed", code="not_permitted")
    found = confine(path, view.roots)
    if not (os.path.isfile(found) and os.access(found, os.R_OK)):
        raise Refusal(
            "this is a folder" if os.path.isdir(found) else "there is no readable file at this path", code="not_found"
        )
    return found


def address(path: str, query: Mapping[str, object]) -> str:
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
    return f"{path}?{given}" if given else path


def clock(moment: float, pattern: str = "%H:%M:%S") -> str:
    return time.strftime(pattern, time.localtime(moment))


def _page(items: Sequence[T], size: int, wanted: str | None, default: int) -> Page[T]:
    count = max(1, -(-len(items) // size))
    number = int(wanted) if wanted and wanted.isdecimal() and len(wanted) < 10 else default
    number = min(max(number, 1), count)
    return Page(items[(number - 1) * size : number * size], number, count)


def _nest(nodes: list[NodeView]) -> list[Branch]:
    levels: list[list[Branch]] = [[]]
    for node in nodes:
        levels[node.depth].append(branch := Branch(node, []))
        levels[node.depth + 1 :] = [branch.children]
    return levels[0]


def _node_panel(runs: Runs, view: RunView, query: Query) -> Context:
    """The node that was asked for, in the iteration `at`; otherwise the one where the run is."""
    chosen = next((node for node in view.nodes if node.id == query.get("node")), None)
    if not (current := chosen or following.centre(view)):
        return {"node": None, "pinned": False}
    node = current
    if query.get("at", now := dotted(current.iterations)) != now:
        history = runs.view(view.id, history=True).nodes
        node = next((n for n in history if n.id == current.id and dotted(n.iterations) == query["at"]), current)
    lines = list(following.passages(runs.transcript(view.id, node.id, node.iterations)))
    prompt = next((line for line in lines if line.kind == "prompt"), None)
    said = [line for line in lines if line.kind in ("message", "output")]
    # The prompt and the output have sections of their own.
    echo = (
        said[-1]
        if said and node.status == "completed" and said[-1].text.strip() == (node.output or "").strip()
        else None
    )
    transcript = [line for line in lines if line is not prompt and line is not echo]
    *outer, count = node.iterations or (0,)
    return {
        "node": node,
        "pinned": chosen is not None,
        "is_current": node is current,
        "earlier": dotted((*outer, count - 1)) if count > 1 else None,
        "later": dotted((*outer, count + 1)) if node is not current else None,
        "prompt": prompt,
        "transcript": transcript[-PASSAGES_SHOWN:],
        "left_out": max(len(transcript) - PASSAGES_SHOWN, 0),
    }


def _timeline(view: RunView, query: Query) -> Context:
    leaves = [node for node in view.nodes if node.type in ("step", "watch") and node.started is not None]
    page = _page(sorted(leaves, key=lambda node: node.started or 0), BARS_PER_PAGE, query.get("page"), len(leaves))
    now = time.time() if view.status == "running" else view.updated
    start = min((node.started or now for node in page.items), default=now)
    end = max((node.ended or now for node in page.items), default=now)
    return {"page": page, "start": start, "span": max(end - start, 0.001), "open_end": now}


def _files(view: RunView, files: dict[str, str], query: Query) -> Context:
    path = query.get("path", next(iter(files.values()), None))
    context: Context = {"files": files, "path": path, "content": None, "size": 0, "cut": False, "trouble": None}
    if path is not None:
        try:
            with (found := locate(view, path)).open("rb") as file:
                data, size = file.read(FILE_BYTES_SHOWN), found.stat().st_size
        except Refusal as refusal:
            return context | {"trouble": str(refusal)}
        context |= {"content": None if b"\0" in data else data.decode("utf-8-sig", "replace"), "size": size}
        context["cut"] = size > FILE_BYTES_SHOWN
    return context
