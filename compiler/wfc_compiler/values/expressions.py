"""References, expressions and templates, as data."""

from collections.abc import Callable, Iterator
from typing import Any, Literal, assert_never

from msgspec.structs import replace

from wfc_compiler.values.data import Data

Comparator = Literal["==", "!=", "<", "<=", ">", ">=", "contains", "in"]


class Input(Data, frozen=True, tag="input"):
    """`NAME`, for a declared input."""

    name: str


class Output(Data, frozen=True, tag="output"):
    """`ID.output` or `steps.ID.output`."""

    node: str


class Previous(Data, frozen=True, tag="previous"):
    """`previous.output`."""


class Artifact(Data, frozen=True, tag="artifact"):
    """`artifacts.NAME`."""

    name: str


class Item(Data, frozen=True, tag="item"):
    """The item that a forEach is at, by its `as` name."""

    loop: str
    name: str


class NodeValue(Data, frozen=True, tag="value"):
    """`ID.NAME`, for one of the node's `values()`. A plain `ID.output` is an `Output`."""

    node: str
    name: str
    last: str | None = None  # For `last.ID.NAME`, the repeat whose previous iteration is read.


class RunValue(Data, frozen=True, tag="run"):
    """`run.id` or `run.dir`."""

    name: str


class Constant(Data, frozen=True, tag="constant"):
    value: Any


class Member(Data, frozen=True, tag="member"):
    """`VALUE.FIELD`."""

    value: "Expression"
    field: str


class Fallback(Data, frozen=True, tag="fallback"):
    """`VALUE ?? DEFAULT`."""

    value: "Expression"
    default: "Expression"


class Comparison(Data, frozen=True, tag="comparison"):
    operator: Comparator
    left: "Expression"
    right: "Expression"


class Negation(Data, frozen=True, tag="not"):
    value: "Expression"


class Junction(Data, frozen=True, tag="junction"):
    """`A and B and …`, or the same with `or`. It stops at the first operand that settles it."""

    operator: Literal["and", "or"]
    operands: "tuple[Expression, ...]"


class Length(Data, frozen=True, tag="len"):
    value: "Expression"


class ListValue(Data, frozen=True, tag="list"):
    items: "tuple[Expression, ...]"


class ObjectValue(Data, frozen=True, tag="object"):
    """A mapping with templates in it, among an include's `inputs` or a list of `items`."""

    fields: "tuple[tuple[str, Expression], ...]"


class TextValue(Data, frozen=True, tag="text"):
    """A template that stands for a value, as one in an include's `inputs` does."""

    parts: "Template"


Reference = Input | Output | Previous | Artifact | Item | NodeValue | RunValue
Operation = Member | Fallback | Comparison | Negation | Junction | Length | ListValue | ObjectValue | TextValue
Expression = Reference | Constant | Operation
Template = tuple[str | Expression, ...]

RUN_VALUES = ("id", "dir")


def operands_of(expression: Expression) -> tuple[Expression, ...]:
    match expression:
        case Input() | Output() | Previous() | Artifact() | Item() | NodeValue() | RunValue() | Constant():
            return ()
        case Member() | Negation() | Length():
            return (expression.value,)
        case Fallback():
            return expression.value, expression.default
        case Comparison():
            return expression.left, expression.right
        case Junction():
            return expression.operands
        case ListValue():
            return expression.items
        case ObjectValue():
            return tuple(value for _, value in expression.fields)
        case TextValue():
            return tuple(part for part in expression.parts if not isinstance(part, str))
        case _:
            assert_never(expression)


def subexpressions(expression: Expression) -> Iterator[Expression]:
    """`expression` and all that it is made of, from left to right."""
    yield expression
    for operand in operands_of(expression):
        yield from subexpressions(operand)


def references_in(expression: Expression) -> Iterator[Reference]:
    return (inner for inner in subexpressions(expression) if isinstance(inner, Reference))


def substitute(expression: Expression, change: Callable[[Reference], Expression]) -> Expression:
    """`expression` with each reference replaced by what `change` gives for it."""

    def inner(operand: Expression) -> Expression:
        return substitute(operand, change)

    match expression:
        case Input() | Output() | Previous() | Artifact() | Item() | NodeValue() | RunValue():
            return change(expression)
        case Constant():
            return expression
        case Member() | Negation() | Length():
            return replace(expression, value=inner(expression.value))
        case Fallback():
            return Fallback(inner(expression.value), inner(expression.default))
        case Comparison():
            return Comparison(expression.operator, inner(expression.left), inner(expression.right))
        case Junction():
            return Junction(expression.operator, tuple(map(inner, expression.operands)))
        case ListValue():
            return ListValue(tuple(map(inner, expression.items)))
        case ObjectValue():
            return ObjectValue(tuple((name, inner(value)) for name, value in expression.fields))
        case TextValue():
            return TextValue(tuple(part if isinstance(part, str) else inner(part) for part in expression.parts))
        case _:
            assert_never(expression)
