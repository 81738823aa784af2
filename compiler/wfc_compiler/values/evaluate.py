"""Gives expressions and templates their values. The compiler has checked their types, so nothing is coerced."""

import operator
from collections.abc import Callable
from typing import Any, assert_never

from wfc_compiler.values import expressions as e
from wfc_compiler.values.types import as_text

Lookup = Callable[[e.Reference], Any]  # Gives a JSON value, or raises `Absent`.
Wrap = Callable[[e.Expression, str], str]  # Is given each value of a template, with its text.

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Absent(Exception):
    """A reference has no value. The text says why."""


def evaluate(expression: e.Expression, lookup: Lookup) -> Any:
    match expression:
        case e.Input() | e.Output() | e.Previous() | e.Artifact() | e.Item() | e.NodeValue() | e.RunValue():
            return lookup(expression)
        case e.Constant():
            return expression.value
        case e.Member():
            return evaluate(expression.value, lookup)[expression.field]
        case e.Fallback():
            try:
                return evaluate(expression.value, lookup)
            except Absent:
                return evaluate(expression.default, lookup)
        case e.Comparison():
            return _compare(expression.operator, evaluate(expression.left, lookup), evaluate(expression.right, lookup))
        case e.Negation():
            return not evaluate(expression.value, lookup)
        case e.Junction():
            operands = (evaluate(operand, lookup) for operand in expression.operands)
            return all(operands) if expression.operator == "and" else any(operands)
        case e.Length():
            return len(evaluate(expression.value, lookup))
        case e.ListValue():
            return [evaluate(item, lookup) for item in expression.items]
        case e.ObjectValue():
            return {name: evaluate(value, lookup) for name, value in expression.fields}
        case e.TextValue():
            return render(expression.parts, lookup)
        case _:
            assert_never(expression)


def render(template: e.Template, lookup: Lookup, wrap: Wrap | None = None) -> str:
    """Substitutes in one pass, so that a value which looks like a template stays as it is."""
    return "".join([part if isinstance(part, str) else _render_value(part, lookup, wrap) for part in template])


def same_value(first: Any, second: Any) -> bool:
    """Equality as JSON has it: `true` is not `1`, and `1` is `1.0`."""
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(same_value, first, second))
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(same_value(item, second[key]) for key, item in first.items())
    return isinstance(first, bool) == isinstance(second, bool) and bool(first == second)


def _render_value(expression: e.Expression, lookup: Lookup, wrap: Wrap | None) -> str:
    # These two are taken apart, so that `wrap` sees where each piece of text came from.
    if isinstance(expression, e.TextValue):
        return render(expression.parts, lookup, wrap)
    if isinstance(expression, e.Fallback):
        try:
            return _render_value(expression.value, lookup, wrap)
        except Absent:
            return _render_value(expression.default, lookup, wrap)
    text = as_text(evaluate(expression, lookup))
    return wrap(expression, text) if wrap else text


def _compare(comparator: e.Comparator, left: Any, right: Any) -> bool:
    match comparator:
        case "==":
            return same_value(left, right)
        case "!=":
            return not same_value(left, right)
        case "contains":
            return right in left if isinstance(left, str) else any(same_value(item, right) for item in left)
        case "in":
            return _compare("contains", right, left)
        case _:
            return bool(_ORDERINGS[comparator](left, right))
