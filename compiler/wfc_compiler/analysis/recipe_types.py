"""The type of any expression in a recipe, and whose words its value may hold. It needs the IR alone."""

from typing import assert_never

from wfc_compiler import ir
from wfc_compiler.nodes.for_each import item_reports
from wfc_compiler.values import expressions as e
from wfc_compiler.values.types import ANY, BOOLEAN, INTEGER, STRING, ValueType, array_of, common_type, type_of_value


class RecipeTypes:
    def __init__(self, recipe: ir.Recipe) -> None:
        self._inputs = recipe.input_types
        self._nodes = {node.id: node for node in ir.descendants(recipe)}
        self._previous = ir.previous_siblings(recipe)
        # In declaration order, so that a loop's items can be those of an earlier loop, and never its own.
        self._items: dict[str, ValueType | None] = {}
        self._item_authors: dict[str, str | None] = {}
        for node in self._nodes.values():
            self._previous |= ir.previous_siblings(node)
            if isinstance(node, ir.ForEach):
                items = self.type_of(node.items)
                self._item_authors[node.id] = self.author_of(node.items, node.id)
                self._items[node.id] = items.item_type if items and items.kind == "array" else None

    def values_of(self, node: ir.Node) -> dict[str, ValueType]:
        """What `ID.NAME` can read of a node."""
        if isinstance(node, ir.ForEach):
            return node.values() | {"items": item_reports(self._items.get(node.id) or ANY)}
        return node.values()

    def type_of(self, expression: e.Expression) -> ValueType | None:
        """None if it names something that does not exist, which is reported as that."""
        match expression:
            case e.Input(name):
                return self._inputs.get(name)
            case e.Output() | e.Previous() | e.Artifact() | e.TextValue():
                return STRING
            case e.RunValue(name):
                return STRING if name in e.RUN_VALUES else None
            case e.Item(loop):
                return self._items.get(loop)
            case e.NodeValue(node, name):
                return self.values_of(self._nodes[node]).get(name) if node in self._nodes else None
            case e.Constant(value):
                return None if value is None else type_of_value(value)  # None stands in for what could not be read.
            case e.Member(value, field):
                holder = self.type_of(value)
                return holder.properties.get(field) if holder and holder.properties else None
            case e.Fallback():
                return self._type_with_default(expression)
            case e.Comparison() | e.Negation() | e.Junction():
                return BOOLEAN
            case e.Length():
                return INTEGER
            case e.ListValue(items):
                types = [self.type_of(item) for item in items]
                return None if None in types else array_of(filter(None, types))
            case e.ObjectValue(fields):
                properties = {name: found for name, value in fields if (found := self.type_of(value))}
                return ValueType("object", properties=properties) if len(properties) == len(fields) else None
            case _:
                assert_never(expression)

    def author_of(self, expression: e.Expression, reader: str) -> str | None:
        """The node whose free text the value may hold, which a prompt frames. None if it can stand bare."""
        value_type = self.type_of(expression)
        if value_type is None or not value_type.holds_free_text():
            return None
        match expression:
            case e.Output(node):
                return node
            case e.Previous():
                return self._previous.get(reader)
            case e.NodeValue(node):
                # A comment is a person's, as an input is.
                return None if isinstance(self._nodes[node], ir.Approval) else node
            case e.Item(loop):
                return self._item_authors.get(loop)
        authors = (self.author_of(operand, reader) for operand in e.operands_of(expression))
        return next(filter(None, authors), None)

    def _type_with_default(self, fallback: e.Fallback) -> ValueType | None:
        value, default = self.type_of(fallback.value), self.type_of(fallback.default)
        if value is None or default is None:
            return None
        if is_empty_list(fallback.default) and value.kind == "array":
            return value
        if isinstance(fallback.default, e.Constant) and value.enum:
            default = ValueType(default.kind, (fallback.default.value,))  # It adds one value to the enum, at most.
        return common_type(value, default)


def is_empty_list(expression: e.Expression) -> bool:
    """`[]`, which is a list of whatever is wanted."""
    return expression in (e.ListValue(()), e.Constant([]))
