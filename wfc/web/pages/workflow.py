"""The Workflow tab: the diagram, and the panel of one node."""

from wfc.presentation import highlights, transcript, tree
from wfc.web.pages import Context, Query, diagram
from wfc_runtime.core.node_ref import parse_ref
from wfc_runtime.core.state import Line
from wfc_runtime.service.runs import Runs
from wfc_runtime.service.view import NodeView, RunView

PASSAGES_SHOWN = 200


def context(runs: Runs, view: RunView, query: Query) -> Context:
    """The node that was asked for; otherwise the one where the run is."""
    ref = parse_ref(query.get("node", ""), {node.id for node in view.nodes})
    chosen = tree.find(view.nodes, ref)
    if not (node := chosen or highlights.centre(view)):
        return {"node": None}
    branches = tree.outline(view.nodes, ref if chosen else tree.ref_of(node))
    large, unfolded = diagram.is_large(branches), "unfold" in query
    return {
        "node": node,
        "pinned": chosen is not None,
        "diagram": diagram.lay_out(branches, node.id, fold=large and not unfolded),
        "large": large,
        "unfolded": unfolded,
        **_transcript(runs.transcript(view.id, node.id, node.iterations), node),
    }


def _transcript(lines: list[Line], node: NodeView) -> Context:
    """The prompt and the output have sections of their own."""
    passages = list(transcript.passages(lines))
    prompt = next((line for line in passages if line.kind == "prompt"), None)
    said = [line for line in passages if line.kind in ("message", "output")]
    repeats_output = said and node.status == "completed" and said[-1].text.strip() == (node.output or "").strip()
    rest = [line for line in passages if line is not prompt and not (repeats_output and line is said[-1])]
    return {"prompt": prompt, "transcript": rest[-PASSAGES_SHOWN:], "left_out": len(rest[:-PASSAGES_SHOWN])}
