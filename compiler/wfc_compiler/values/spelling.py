"""Templates and expressions, back to text that parses to them."""

import json
from typing import Any, assert_never

from wfc_compiler.values import expressions as e

_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t"})


def spell(template: e.Template) -> str:
    return "".join(part if isinstance(part, str) else "{{" + spell_expression(part) + "}}" for part in template)


def spell_expression(expression: e.Expression) -> str:
    def operand(inner: e.Expression) -> str:
        text = spell_expression(inner)
        return f"({text})" if _looseness(inner) >= _looseness(expression) else text

    match expression:
        case e.Input() | e.Item():
            return expression.name
        case e.Output():
            return f"{_spell_id(expression.node)}.output"
        case e.Previous():
            return "previous.output"
        case e.Artifact():
            return f"artifacts.{expression.name}"
        case e.NodeValue():
            node = _spell_id(expression.node) if expression.last is None else f"last.{expression.node}"
            return f"{node}.{expression.name}"
        case e.RunValue():
            return f"run.{expression.name}"
        case e.Constant():
            return _spell_constant(expression.value)
        case e.Member():
            return f"{spell_expression(expression.value)}.{expression.field}"
        case e.Fallback():
            chained = isinstance(expression.default, e.Fallback)
            default = spell_expression(expression.default) if chained else operand(expression.default)
            return f"{operand(expression.value)} ?? {default}"
        case e.Comparison():
            return f"{operand(expression.left)} {expression.operator} {operand(expression.right)}"
        case e.Negation():
            return f"not {operand(expression.value)}"
        case e.Junction():
            return f" {expression.operator} ".join(map(operand, expression.operands))
        case e.Length():
            return f"len({spell_expression(expression.value)})"
        case e.ListValue():
            return f"[{', '.join(map(spell_expression, expression.items))}]"
        case e.ObjectValue() | e.TextValue():  # The grammar has neither, so this is only for people to read.
            return _spell_constant(spell_argument(expression))
        case _:
            assert_never(expression)


def spell_argument(expression: e.Expression) -> Any:
    """Plain data in which text is a template, as an include's `inputs` and a list of `items` are written."""
    if isinstance(expression, e.TextValue):
        return spell(expression.parts)
    if isinstance(expression, e.ListValue):
        return [spell_argument(item) for item in expression.items]
    if isinstance(expression, e.ObjectValue):
        return {name: spell_argument(value) for name, value in expression.fields}
    return expression.value if isinstance(expression, e.Constant) else spell((expression,))


def _looseness(expression: e.Expression) -> int:
    """Its operator's place in the grammar. An operand that binds no tighter than its operator needs brackets."""
    if isinstance(expression, e.Junction):
        return 5 if expression.operator == "or" else 4
    levels: dict[type, int] = {e.Negation: 3, e.Comparison: 2, e.Fallback: 1}
    return levels.get(type(expression), 0)


def _spell_id(node: str) -> str:
    ambiguous = node in ("previous", "artifacts") or node.startswith(("steps.", "artifacts.")) or node[:1].isspace()
    return f"steps.{node}" if ambiguous else node


def _spell_constant(value: Any) -> str:
    return f'"{value.translate(_ESCAPES)}"' if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
