"""A view's nodes as a tree: finds the one that is meant, and shows one iteration of each loop."""

from collections.abc import Iterator, Sequence
from itertools import dropwhile, takewhile

from msgspec import Struct

from wfc_compiler.errors import Refusal
from wfc_runtime.core.node_ref import NodeRef, parse_ref
from wfc_runtime.service.node_view import NodeView
from wfc_runtime.service.view import RunView


class Branch(Struct):
    node: NodeView
    children: list["Branch"]
    iteration: int | None = None  # For a loop: the one that its children are in.


def find(view: RunView, ref: NodeRef) -> NodeView | None:
    """The latest that `ref` names."""
    nodes = view.nodes if ref.attempt is None else [*view.earlier_attempts, *view.nodes]
    named = [node for node in nodes if _is_named(node, ref)]
    return named[-1] if named else None


def select(view: RunView, text: str) -> tuple[NodeRef, NodeView]:
    """What a person has typed as a node."""
    ids = dict.fromkeys(node.id for node in view.nodes)
    ref = parse_ref(text, ids)
    if ref.id not in ids:
        raise Refusal(f"the run has no node {text!r}; it has: {', '.join(ids)}", code="unknown_node")
    if not (node := find(view, ref)):
        latest = find(view, NodeRef(ref.id))
        raise Refusal(f"the run has no {text}; the latest is {latest.ref if latest else ref.id}", code="unknown_node")
    return ref, node


def attempts(view: RunView, node: NodeView) -> list[NodeView]:
    """All of the node's in its iteration, in order."""
    return [each for each in executions(view, node.id) if each.iterations == node.iterations]


def executions(view: RunView, node: str) -> list[NodeView]:
    """Each attempt in each iteration, in order."""
    found = (each for each in (*view.earlier_attempts, *view.nodes) if each.id == node and each.started is not None)
    return sorted(found, key=lambda each: (each.iterations, each.attempt))


def neighbour(view: RunView, node: NodeView, *, later: bool) -> NodeView | None:
    """The same node's next or previous execution, through all the loops around it."""
    same, here = executions(view, node.id), (node.iterations, node.attempt)
    if later:
        return next((each for each in same if (each.iterations, each.attempt) > here), None)
    return next((each for each in reversed(same) if (each.iterations, each.attempt) < here), None)


def inside(view: RunView, node: NodeView, ref: NodeRef) -> list[NodeView]:
    """The node and all that is in it, in the iterations that `ref` names."""
    if node.superseded:
        return [node]
    following = dropwhile(lambda each: each is not node, view.nodes)
    beneath = takewhile(lambda each: each is node or each.depth > node.depth, following)
    wanted = NodeRef(node.id, max(node.iterations, ref.iterations, key=len))
    return [each for each in beneath if each is node or wanted.covers(each.iterations)]


def outline(nodes: Sequence[NodeView], focus: NodeRef | None = None) -> list[Branch]:
    """The loops around `focus` show its iterations. The others show the one that is at work, or else their last."""
    top = nodes[0].depth if nodes else 0
    levels: list[list[Branch]] = [[]]
    path: list[str] = []
    around: list[str] = []
    for node in nodes:
        depth = node.depth - top
        levels[depth].append(branch := Branch(node, []))
        levels[depth + 1 :] = [branch.children]
        path[depth:] = [node.id]
        if focus and not around and node.id == focus.id:
            around = path.copy()
    for branch in levels[0]:
        _narrow(branch, focus, around)
    return levels[0]


def shown(nodes: Sequence[NodeView], focus: NodeRef | None) -> list[NodeView]:
    """The outline as a list."""
    return [branch.node for branch in walk(outline(nodes, focus))]


def walk(branches: Sequence[Branch]) -> Iterator[Branch]:
    for branch in branches:
        yield branch
        yield from walk(branch.children)


def _narrow(branch: Branch, focus: NodeRef | None, around: list[str]) -> None:
    node, level = branch.node, len(branch.node.iterations)
    if node.iteration is not None:
        asked = focus.iterations[level : level + 1] if focus and node.id in around else ()
        unfinished = (each.number for each in node.by_iteration if each.status in ("running", "paused"))
        known = {child.node.iterations[level] for child in branch.children}
        branch.iteration = next((number for number in (*asked, *unfinished) if number in known), max(known, default=1))
        branch.children = [child for child in branch.children if child.node.iterations[level] == branch.iteration]
    for child in branch.children:
        _narrow(child, focus, around)


def _is_named(node: NodeView, ref: NodeRef) -> bool:
    if node.id != ref.id or ref.attempt not in (None, node.attempt):
        return False
    match ref.iterations[len(node.iterations) :]:
        case ():
            return ref.covers(node.iterations)
        case (own,):  # One of a loop's own iterations.
            return ref.iterations[:-1] == node.iterations and 0 < own <= (node.iteration or 0)
    return False
