"""Compares the nodes that a run had still to come with those that a revision puts in their place."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from msgspec import Struct, structs

from wfc_compiler import ir

_MAX_LISTED = 12


class _Placed(Struct, frozen=True):
    node: ir.Node
    within: tuple[Any, ...]  # The settings of each container around it, and which of its blocks the node is in.


def weakened_gates(old: Sequence[ir.Node], new: Sequence[ir.Node], programs: Collection[str]) -> tuple[str, ...]:
    """What it does to the nodes that hold a run back, in words. `programs` are the agents that are no models."""
    before, after = list(_leaves(old, ())), list(_leaves(new, ()))
    positions = [_position_in(after, placed.node) for placed in before]
    found = []
    for index, gate in enumerate(before):
        if not (kind := _kind_of_gate(gate.node, programs)):
            continue
        now = next((position for position, placed in enumerate(after) if placed.node.id == gate.node.id), None)
        if now is None:
            found.append(f"drops the {kind} {gate.node.id!r}")
        elif after[now].node != gate.node:
            found.append(f"changes the {kind} {gate.node.id!r}")
        elif after[now].within != gate.within or _is_reordered(index, now, positions):
            found.append(f"moves the {kind} {gate.node.id!r}")
    return tuple(found)


def describe_changes(old: Sequence[ir.Node], new: Sequence[ir.Node]) -> str:
    before, after = ({placed.node.id: placed for placed in _leaves(nodes, ())} for nodes in (old, new))
    changes = {
        "added": [node for node in after if node not in before],
        "dropped": [node for node in before if node not in after],
        "changed": [node for node in after if node in before and after[node] != before[node]],
    }
    said = [f"{verb} {_listed(nodes)}" for verb, nodes in changes.items() if nodes]
    if [node for node in before if node in after] != [node for node in after if node in before]:
        said.append("changed the order")
    return "; ".join(said) or "changed nothing"


def _kind_of_gate(node: ir.Node, programs: Collection[str]) -> str | None:
    if not isinstance(node, ir.Step):
        return "program" if isinstance(node, ir.RunNode) else ir.kind_of(node)
    if node.agent in programs:
        return "program"
    return "step with a completion" if ir.condition_of(node) else None


def _leaves(nodes: Sequence[ir.BaseNode], within: tuple[Any, ...]) -> Iterator[_Placed]:
    for node in map(ir.as_node, nodes):
        if isinstance(node, ir.Leaf):
            yield _Placed(node, within)
        for index, block in enumerate(node.blocks()):
            yield from _leaves(block, (*within, _without_nodes(node), index))


def _without_nodes(value: Any) -> Any:
    match value:
        case Struct():
            return type(value), _without_nodes(structs.asdict(value))
        case dict():
            return {key: _without_nodes(each) for key, each in value.items()}
        case tuple():
            return [_without_nodes(each) for each in value if not isinstance(each, ir.BaseNode)]
    return value


def _position_in(leaves: list[_Placed], node: ir.Node) -> int | None:
    """Where that node is now, even under another id."""
    ids = [placed.node.id for placed in leaves]
    if node.id in ids:
        return ids.index(node.id)
    return next((index for index, id in enumerate(ids) if structs.replace(node, id=id) == leaves[index].node), None)


def _is_reordered(was: int, now: int, positions: list[int | None]) -> bool:
    return any(position is not None and (index < was) != (position < now) for index, position in enumerate(positions))


def _listed(nodes: list[str]) -> str:
    more = f" and {len(nodes) - _MAX_LISTED} more" if len(nodes) > _MAX_LISTED else ""
    return ", ".join(map(repr, nodes[:_MAX_LISTED])) + more
