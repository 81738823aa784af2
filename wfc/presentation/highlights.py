"""The nodes of a run that a person looks at first."""

from wfc.presentation.tree import is_leaf
from wfc_runtime.service.view import NodeView, RunView


def working(view: RunView) -> list[NodeView]:
    return [node for node in view.nodes if is_leaf(node) and node.status == "running"]


def centre(view: RunView) -> NodeView | None:
    """Where the run is: the node that waits for a person, else one that failed or works, else the last to run."""
    waiting = {pause.node for pause in view.pauses}
    leaves = [node for node in view.nodes if is_leaf(node) and node.started is not None]
    ranked = [
        *(node for node in view.nodes if node.id in waiting and node.status == "paused"),
        *(node for node in leaves if node.status == "failed" == view.status),
        *(node for node in leaves if node.status in ("running", "paused")),
        *sorted(leaves, key=lambda node: node.ended or 0)[::-1],
        *view.nodes,
    ]
    return ranked[0] if ranked else None


def failures(view: RunView) -> list[NodeView]:
    """The nodes that say why the run failed or was aborted."""
    found = [node for node in view.nodes if node.error and view.status in ("failed", "aborted")]
    return [node for node in found if node.type != "parallel"] or found  # A join only points at its branch.


def result(view: RunView) -> NodeView | None:
    """The node whose output is the last word of a completed run."""
    spoken = [node for node in view.nodes if node.output and node.status == "completed" == view.status]
    return spoken[-1] if spoken else None
