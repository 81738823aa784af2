"""A recipe as typed, frozen data: every kind of node, gathered into one closed union.

Nothing here knows where in a file it came from, so a plan, which embeds it, is the same however the file was laid out.
Code that treats kinds differently matches on `Node` and ends in `assert_never`, so that mypy names what a new kind
still lacks.
"""

from collections.abc import Iterator
from typing import Any, cast, get_args

import msgspec

from wfc_compiler.nodes.approval import Approval
from wfc_compiler.nodes.base import BaseNode
from wfc_compiler.nodes.conditions import Condition, Contains, FileCheck, Signal
from wfc_compiler.nodes.fields import kind_of
from wfc_compiler.nodes.for_each import ForEach
from wfc_compiler.nodes.include import Include
from wfc_compiler.nodes.parallel import Parallel
from wfc_compiler.nodes.recipe import Recipe
from wfc_compiler.nodes.repeat import Repeat
from wfc_compiler.nodes.run import RunNode
from wfc_compiler.nodes.sequence import Sequence
from wfc_compiler.nodes.step import Step
from wfc_compiler.nodes.switch import Switch
from wfc_compiler.nodes.try_ import Try
from wfc_compiler.nodes.watch import Watch
from wfc_compiler.values.expressions import (
    Artifact,
    Expression,
    Input,
    Item,
    NodeValue,
    Output,
    Previous,
    Reference,
    RunValue,
    Template,
)
from wfc_compiler.values.types import ValueType

__all__ = [
    "KINDS", "Approval", "Artifact", "BaseNode", "Condition", "Container", "Contains", "Expression", "FileCheck",
    "ForEach", "Include", "Input", "Item", "Leaf", "Node", "NodeValue", "Output", "Parallel", "Previous", "Recipe",
    "Reference", "Repeat", "RunNode", "RunValue", "Sequence", "Signal", "Step", "Switch", "Template", "Try",
    "ValueType", "Watch", "as_node", "children_of", "condition_of", "descendants", "has_output", "is_race",
    "kind_of", "previous_siblings", "recipe_from_data",
]  # fmt: skip

Leaf = Step | Watch | RunNode | Approval
Container = Sequence | Repeat | Parallel | Switch | ForEach | Try | Include
Node = Leaf | Container

KINDS: dict[str, type[Node]] = {kind.__struct_config__.tag: kind for kind in get_args(Node)}


def as_node(node: BaseNode) -> Node:
    """A container's child, as a member of the union."""
    return cast(Node, node)


def children_of(node: BaseNode | Recipe) -> tuple[Node, ...]:
    return tuple([as_node(child) for block in node.blocks() for child in block])


def descendants(node: BaseNode | Recipe) -> Iterator[Node]:
    """Everything beneath `node`, in declaration order."""
    for child in children_of(node):
        yield child
        yield from descendants(child)


def has_output(node: BaseNode) -> bool:
    return "output" in node.values()


def is_race(node: BaseNode) -> bool:
    """Whether its first branch to complete cancels the others."""
    return isinstance(node, Parallel) and node.join_policy == "any"


def condition_of(node: BaseNode) -> Condition | None:
    return node.condition()


def previous_siblings(parent: BaseNode | Recipe) -> dict[str, str]:
    """What `previous.output` means in each child that has one: its nearest earlier sibling with output."""
    previous = {}
    for block in parent.blocks():
        nearest = None
        for child in block:
            if nearest is not None:
                previous[child.id] = nearest
            if has_output(child):
                nearest = child.id
    return previous


def recipe_from_data(data: Any) -> Recipe:
    """The reverse of `msgspec.to_builtins`. Raises `msgspec.ValidationError`."""
    return msgspec.convert(data, Recipe, dec_hook=_node_from_data)


def _node_from_data(_: type, data: Any) -> Any:
    return msgspec.convert(data, Node, dec_hook=_node_from_data)
