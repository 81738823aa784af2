"""Lays a run's tree out so that it fits its pane, however large it is."""

from collections.abc import Sequence

from msgspec import Struct

from wfc.presentation.tree import Branch, walk
from wfc_runtime.service.node_view import NodeView

MOST_LEAVES_UNFOLDED = 12
COLUMNS = 2  # With more, the pane cuts every name short.


class Box(Struct):
    node: NodeView
    children: list["Box"]  # Empty if it is folded.
    iteration: int | None
    folded: int  # How many leaves it hides.
    side_by_side: bool


def is_large(branches: Sequence[Branch]) -> bool:
    return _leaves(branches) > MOST_LEAVES_UNFOLDED


def lay_out(branches: Sequence[Branch], selected: str, *, fold: bool, columns: int = COLUMNS) -> list[Box]:
    """With `fold`, a container is open only if the selected node or something that needs a look is in it."""
    boxes = []
    for branch in branches:
        folded = fold and not any(_draws_the_eye(each.node, selected) for each in walk([branch]))
        count = len(branch.children)
        side_by_side = branch.node.type == "parallel" and 1 < count <= columns
        children = lay_out(
            [] if folded else branch.children,
            selected,
            fold=fold,
            columns=columns // count if side_by_side else columns,
        )
        boxes.append(Box(branch.node, children, branch.iteration, _leaves(branch.children) * folded, side_by_side))
    return boxes


def _draws_the_eye(node: NodeView, selected: str) -> bool:
    return node.id == selected or node.status in ("running", "paused", "failed")


def _leaves(branches: Sequence[Branch]) -> int:
    return sum(branch.node.is_leaf for branch in walk(branches))
