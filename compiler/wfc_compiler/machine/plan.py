"""A plan: everything that a run needs of its recipe. `plan_file` writes one for people to read."""

from collections.abc import Iterator
from typing import Any

import msgspec

from wfc_compiler import ir
from wfc_compiler.errors import Refusal
from wfc_compiler.machine.lower import lower
from wfc_compiler.machine.states import Machine
from wfc_compiler.values.data import Data

# Once a format is released, any change to the IR or to the rows needs the next number. Each format's IR so far is a
# part of the next one's, so an older plan is read as it is, and lowered again.
FORMAT = 2


class Ancestry(Data, frozen=True):
    """What the runtime needs to know of a node's place in the tree."""

    parent: str | None = None
    loops: tuple[str, ...] = ()  # The loops around it, outermost first.
    previous: str | None = None  # The node that `previous.output` reads.
    body: tuple[str, ...] = ()  # For a loop, what each iteration clears, in the order that decides "latest".


class Plan(Data, frozen=True):
    recipe: ir.Recipe
    places: dict[str, Ancestry]  # In declaration order.
    machines: tuple[Machine, ...]  # The root region's comes first.


class _Stored(msgspec.Struct):
    format: int
    recipe: Any = None


def make_plan(recipe: ir.Recipe) -> Plan:
    return Plan(recipe, dict(_places(recipe, ())), lower(recipe))


def encode_plan(plan: Plan) -> bytes:
    """For a database. The machines follow from the recipe, so it is all that is kept."""
    return msgspec.json.encode(_Stored(FORMAT, plan.recipe))


def decode_plan(data: bytes) -> Plan:
    """A plan that wfc itself stored, and so has checked before."""
    return make_plan(decode_recipe(data))


def decode_recipe(data: bytes) -> ir.Recipe:
    """The IR in a plan of any format up to this one. Raises `Refusal`, or one of msgspec's errors."""
    stored = msgspec.json.decode(data, type=_Stored)
    if not 1 <= stored.format <= FORMAT:
        message = f"the plan has format {stored.format}, and this wfc reads 1 to {FORMAT}; it needs a newer wfc"
        raise Refusal(message, code="invalid_plan")
    return ir.recipe_from_data(stored.recipe)


def _places(parent: ir.Recipe | ir.Node, loops: tuple[str, ...]) -> Iterator[tuple[str, Ancestry]]:
    parent_id = None if isinstance(parent, ir.Recipe) else parent.id
    previous = ir.previous_siblings(parent)
    for node in ir.children_of(parent):
        is_loop = isinstance(node, ir.Repeat | ir.ForEach)
        body = tuple(inner.id for inner in ir.descendants(node)) if is_loop else ()
        yield node.id, Ancestry(parent_id, loops, previous.get(node.id), body)
        yield from _places(node, (*loops, node.id) if is_loop else loops)
