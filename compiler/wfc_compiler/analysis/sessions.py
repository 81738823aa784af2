"""How many agent sessions a run starts on its way to completing. A person's retries and extensions come on top."""

from collections.abc import Iterable
from typing import NamedTuple, assert_never

from wfc_compiler import ir
from wfc_compiler.values.expressions import Constant, ListValue


class Sessions(NamedTuple):
    least: int
    most: int


def count_sessions(recipe: ir.Recipe) -> Sessions:
    return _total(recipe.children)


def _total(nodes: Iterable[ir.BaseNode]) -> Sessions:
    counts = [_count(ir.as_node(node)) for node in nodes]
    return Sessions(sum(count.least for count in counts), sum(count.most for count in counts))


def _count(node: ir.Node) -> Sessions:
    least, most = _unless_skipped(node)
    return Sessions(least if node.when is None else 0, most)


def _unless_skipped(node: ir.Node) -> Sessions:
    match node:
        case ir.Step():
            return Sessions(1, 1 + node.retries)
        case ir.Watch() | ir.RunNode() | ir.Approval():
            return Sessions(0, 0)
        case ir.Sequence() | ir.Include():
            return _total(node.children)
        case ir.Repeat():
            least, most = _total(node.children)
            return Sessions(least * (1 if node.until else node.max_iterations), most * node.max_iterations)
        case ir.Parallel():
            total = _total(node.children)
            if node.join_policy != "any":
                return total
            # The winner runs to its end. The losers may get no further than what they start with.
            extras = (_count(branch).least - _opening(branch) for branch in ir.children_of(node))
            return Sessions(sum(map(_opening, ir.children_of(node))) + min(extras, default=0), total.most)
        case ir.Switch():
            cases = [_total(block) for block in node.blocks()] or [Sessions(0, 0)]
            return Sessions(min(case.least for case in cases), max(case.most for case in cases))
        case ir.ForEach():
            least, most = _total(node.children)
            if node.on_item_failure == "continue":
                least = _first_opening(node.children)
            known = known_length(node.items)
            return Sessions(least * (known or 0), most * (node.max_items if known is None else known))
        case ir.Try():
            body, recovery, cleanup = map(_total, node.blocks())
            least = body.least
            if node.on_failure is not None:
                least = min(least, _first_opening(node.body) + recovery.least)
            return Sessions(least + cleanup.least, body.most + recovery.most + cleanup.most)
        case _:
            assert_never(node)


def known_length(items: ir.Expression) -> int | None:
    if isinstance(items, Constant) and isinstance(items.value, list):
        return len(items.value)
    return len(items.items) if isinstance(items, ListValue) else None


def _opening(node: ir.Node) -> int:
    """The sessions that are sure to start as soon as `node` does."""
    if node.when is not None or isinstance(node, ir.Switch | ir.ForEach):
        return 0
    if isinstance(node, ir.Leaf):
        return int(isinstance(node, ir.Step))
    if isinstance(node, ir.Parallel):
        return sum(map(_opening, ir.children_of(node)))
    return _first_opening(node.blocks()[0])


def _first_opening(block: tuple[ir.BaseNode, ...]) -> int:
    return _opening(ir.as_node(block[0])) if block else 0
