"""What the shape of a recipe says about order and failure."""

from collections.abc import Iterable, Iterator

from wfc_compiler import ir
from wfc_runtime.core.loaded_plan import LoadedPlan


def around(plan: LoadedPlan, node: str) -> Iterator[tuple[ir.Node, ir.Node]]:
    """Each container around a node, innermost first, with its child that holds the node."""
    chain = [plan.nodes[each] for each in plan.ancestors(node)]
    return zip(chain[1:], chain, strict=False)


def is_in_race(plan: LoadedPlan, node: str) -> bool:
    return any(ir.is_race(container) for container, _ in around(plan, node))


def catcher_of(plan: LoadedPlan, node: str) -> ir.Node | None:
    """The nearest container that can go on past a failure of this node."""
    for container, child in around(plan, node):
        match container:
            case ir.Parallel(join_policy="any") | ir.ForEach(on_item_failure="continue"):
                return container
            case ir.Try() if container.on_failure is not None and holds(container.body, child):
                return container
    return None


def holds(block: Iterable[ir.BaseNode], node: ir.BaseNode) -> bool:
    return any(each is node for each in block)


def commands_in(nodes: Iterable[ir.BaseNode]) -> list[str]:
    """The steps and `run` nodes: all that changes anything."""
    everything = (each for node in nodes for each in (node, *ir.descendants(node)))
    return [each.id for each in everything if isinstance(each, ir.Step | ir.RunNode)]


def nodes_after(plan: LoadedPlan, node: str, within: str | None = None) -> Iterator[ir.BaseNode]:
    """Those that the recipe puts after `node`, and not beside it or in its place; as far as the end of `within`."""
    for inner in plan.ancestors(node):
        if inner == within:
            return
        parent = plan.places[inner].parent
        for block in (plan.recipe if parent is None else plan.nodes[parent]).blocks():
            ids = [each.id for each in block]
            if inner in ids:
                yield from block[ids.index(inner) + 1 :]
