"""The Workflow tab: the diagram, and the panel of one node."""

import math

from wfc.presentation import highlights, transcript, tree
from wfc.web.pages import Context, Query, diagram
from wfc.web.pages.paging import paged
from wfc_runtime.core.node_ref import parse_ref
from wfc_runtime.core.state import Line
from wfc_runtime.service.node_view import NodeView
from wfc_runtime.service.runs import Runs
from wfc_runtime.service.view import RunView

LINES_FETCHED = 2000
PASSAGES_SHOWN = 200
ITERATIONS_PER_PAGE = 100


def context(runs: Runs, view: RunView, query: Query) -> Context:
    """The node that was asked for; otherwise the one where the run is."""
    asked = parse_ref(query.get("node", ""), {node.id for node in view.nodes})
    chosen = tree.find(view, asked)
    if not (node := chosen or highlights.centre(view)):
        return {"node": None}
    focus = asked if chosen and len(asked.iterations) > len(node.iterations) else node.ref
    branches = tree.outline(view.nodes, focus)
    by_id = {branch.node.id: branch for branch in tree.walk(branches)}
    branch = by_id[node.id]
    large, unfolded = diagram.is_large(branches), "unfold" in query
    verbose = "verbose" in query
    lines = runs.transcript(view.id, node.ref, verbose=verbose, last=LINES_FETCHED)
    if node.is_leaf and node.output is None:  # It may be from an earlier iteration, whose outputs the view leaves out.
        node.output = runs.output(view.id, node.ref)
    showing = math.ceil((branch.iteration or 1) / ITERATIONS_PER_PAGE)
    return {
        "node": node,
        "focus": focus,
        "branch": branch,
        "pinned": chosen is not None,
        "diagram": diagram.lay_out(branches, node.id, fold=large and not unfolded),
        "large": large,
        "unfolded": unfolded,
        "loops": [each for each in by_id.values() if each.node.by_iteration and _holds(each, branch)],
        "attempts": tree.attempts(view, node),
        "iterations": paged(node.by_iteration, ITERATIONS_PER_PAGE, query.get("page"), showing),
        "verbose": verbose,
        **_transcript(lines, node),
    }


def _holds(container: tree.Branch, branch: tree.Branch) -> bool:
    return any(each is branch for each in tree.walk(container.children))


def _transcript(lines: list[Line], node: NodeView) -> Context:
    """The prompt and the output have sections of their own."""
    passages = [line for line in transcript.passages(lines) if line.text.strip()]
    prompt = next((line for line in passages if line.kind == "prompt"), None)
    said = [line for line in passages if line.kind in ("message", "output")]
    repeats_output = said and node.status == "completed" and said[-1].text.strip() == (node.output or "").strip()
    rest = [line for line in passages if line is not prompt and not (repeats_output and line is said[-1])]
    is_cut = len(rest) > PASSAGES_SHOWN or len(lines) >= LINES_FETCHED
    return {"prompt": prompt, "transcript": rest[-PASSAGES_SHOWN:], "is_cut": is_cut}
