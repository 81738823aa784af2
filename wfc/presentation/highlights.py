"""The nodes of a run that a person looks at first."""

from collections.abc import Sequence

from wfc.presentation import tree
from wfc_runtime.service.node_view import IterationView, NodeView
from wfc_runtime.service.view import RunView


def working(view: RunView) -> list[NodeView]:
    return [node for node in view.nodes if node.is_leaf and node.status == "running"]


def centre(view: RunView) -> NodeView | None:
    """Where the run is: the node that waits for a person, else one that failed or works, else the last to run."""
    waiting = {pause.ref for pause in view.pauses}
    leaves = [node for node in view.nodes if node.is_leaf and node.has_run]
    ranked = [
        *(node for node in view.nodes if node.status == "paused" and node.ref in waiting),
        *failures(view),
        *(node for node in leaves if node.status in ("running", "paused")),
        *sorted(leaves, key=lambda node: node.ended or 0)[-1:],
        *view.nodes[:1],
    ]
    return ranked[0] if ranked else None


def overview(view: RunView) -> list[NodeView]:
    """Every node once, in the iterations where the run is."""
    at = centre(view)
    return tree.shown(view.nodes, at.ref if at else None)


def item_lists(view: RunView) -> list[NodeView]:
    """Each forEach that has items, in the iterations where the run is."""
    has_any = any(node.type == "forEach" for node in view.nodes)
    return [node for node in overview(view) if node.type == "forEach" and node.by_iteration] if has_any else []


def notable(iterations: Sequence[IterationView], most: int) -> list[IterationView]:
    """In order. Where there are too many, those that went wrong or are under way are the ones kept."""
    ranked = sorted(iterations, key=lambda each: each.status in ("completed", "pending", "skipped"))
    return sorted(ranked[:most], key=lambda each: each.number)


def failures(view: RunView) -> list[NodeView]:
    """The nodes that say why the run failed or was aborted."""
    found = [node for node in view.nodes if node.error and str(node.ref) in view.retryable]
    return [node for node in found if node.type != "parallel"] or found  # A join only points at its branch.


def result(view: RunView) -> NodeView | None:
    """The node whose output is the last word of a completed run."""
    spoken = [node for node in view.nodes if node.output and node.status == "completed" == view.status]
    return spoken[-1] if spoken else None
