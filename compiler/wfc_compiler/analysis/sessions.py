"""How many agent sessions a run starts on its way to completing. Retries and extended loops come on top."""

from typing import NamedTuple

from wfc_compiler import ir


class Sessions(NamedTuple):
    least: int
    most: int


def count_sessions(node: ir.Node | ir.Recipe) -> Sessions:
    if isinstance(node, ir.Leaf):
        return Sessions(1, 1) if isinstance(node, ir.Step) else Sessions(0, 0)
    counts = [count_sessions(child) for child in node.children]
    least, most = sum(count.least for count in counts), sum(count.most for count in counts)
    if isinstance(node, ir.Repeat):
        return Sessions(least * (1 if node.until else node.max_iterations), most * node.max_iterations)
    if isinstance(node, ir.Parallel) and node.join_policy == "any":
        # The winner runs to its end. The losers may get no further than what they start with.
        extras = (count.least - _opening(child) for child, count in zip(node.children, counts, strict=True))
        return Sessions(_opening(node) + min(extras, default=0), most)
    return Sessions(least, most)


def _opening(node: ir.Node) -> int:
    """The sessions that start as soon as `node` does."""
    if isinstance(node, ir.Leaf):
        return int(isinstance(node, ir.Step))
    if isinstance(node, ir.Parallel):
        return sum(map(_opening, node.children))
    return _opening(node.children[0]) if node.children else 0
