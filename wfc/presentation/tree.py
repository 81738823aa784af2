"""A view's nodes as a tree, in which each loop shows one of its iterations."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from wfc_runtime.core.node_ref import NodeRef
from wfc_runtime.service.view import NodeView


class Branch(Struct):
    node: NodeView
    children: list["Branch"]
    iteration: int | None = None  # For a loop: the one that its children are in.


def is_leaf(node: NodeView) -> bool:
    return node.type in ("step", "watch")


def ref_of(node: NodeView) -> NodeRef:
    return NodeRef(node.id, node.iterations)


def find(nodes: Sequence[NodeView], ref: NodeRef) -> NodeView | None:
    """The latest that `ref` names."""
    named = [node for node in nodes if node.id == ref.id and ref.iterations[: len(node.iterations)] == node.iterations]
    return named[-1] if named else None


def neighbour(nodes: Sequence[NodeView], node: NodeView, steps: int) -> NodeView | None:
    """The same node so many executions later, or earlier, through all the loops around it."""
    same = [each for each in nodes if each.id == node.id and (each.started is not None or each is node)]
    index = next(number for number, each in enumerate(same) if each is node) + steps
    return same[index] if 0 <= index < len(same) else None


def outline(nodes: Sequence[NodeView], focus: NodeRef | None = None) -> list[Branch]:
    """The loops around `focus` show its iterations, and the others their latest."""
    levels: list[list[Branch]] = [[]]
    around: list[str] = []
    path: list[str] = []
    for node in nodes:
        levels[node.depth].append(branch := Branch(node, []))
        levels[node.depth + 1 :] = [branch.children]
        path[node.depth :] = [node.id]
        if focus and not around and node.id == focus.id:
            around = path.copy()
    for branch in levels[0]:
        _narrow(branch, focus, around)
    return levels[0]


def walk(branches: Sequence[Branch]) -> Iterator[Branch]:
    for branch in branches:
        yield branch
        yield from walk(branch.children)


def _narrow(branch: Branch, focus: NodeRef | None, around: list[str]) -> None:
    node, level = branch.node, len(branch.node.iterations)
    if node.iteration is not None:
        asked = focus.iterations[level:] if focus and node.id in around else ()
        branch.iteration = asked[0] if asked and 0 < asked[0] <= node.iteration else max(node.iteration, 1)
        branch.children = [child for child in branch.children if child.node.iterations[level] == branch.iteration]
    for child in branch.children:
        _narrow(child, focus, around)
