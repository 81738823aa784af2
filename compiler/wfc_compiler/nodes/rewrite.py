"""Copies nodes with other ids and references. It goes by their fields, so a new kind of node needs nothing here."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from msgspec import structs

from wfc_compiler.nodes.base import BaseNode, Block
from wfc_compiler.nodes.conditions import Condition, Contains, FileCheck
from wfc_compiler.values import expressions as e
from wfc_compiler.values.data import Data
from wfc_compiler.values.types import as_text


class Rewriter:
    """Changes nothing until a subclass overrides one of its steps."""

    def rename(self, name: str) -> str:
        """The new id for a node, wherever it is named."""
        return name

    def reference(self, reference: e.Reference) -> e.Expression:
        match reference:
            case e.Output(node):
                return e.Output(self.rename(node))
            case e.NodeValue(node, name, last):
                return e.NodeValue(self.rename(node), name, None if last is None else self.rename(last))
            case e.Item(loop, name):
                return e.Item(self.rename(loop), name)
        return reference

    def expression(self, expression: e.Expression) -> e.Expression:
        return e.substitute(expression, self.reference)

    def block(self, block: Block) -> Block:
        return tuple(map(self.node, block))

    def node(self, node: BaseNode) -> BaseNode:
        assert isinstance(node, Data)
        return structs.replace(node, **self._fields(node) | {"id": self.rename(node.id)})

    def _fields(self, holder: Data) -> dict[str, Any]:
        return {name: self._field(value) for name, value in structs.asdict(holder).items()}

    def _field(self, value: Any) -> Any:
        if isinstance(value, e.Expression):
            return self.expression(value)
        if isinstance(value, Condition) and value.terminal is not None:
            return Condition(terminal=self.rename(value.terminal))
        if isinstance(value, Condition | Contains | FileCheck):
            return structs.replace(value, **self._fields(value))
        if isinstance(value, dict):
            return {key: self._field(item) for key, item in value.items()}
        if isinstance(value, tuple) and any(isinstance(item, BaseNode) for item in value):
            return self.block(value)
        if isinstance(value, tuple) and any(isinstance(item, e.Expression) for item in value):
            return flatten(map(self._field, value))
        return value


def flatten(parts: Iterable[str | e.Expression]) -> e.Template:
    """The same template, with all that is known in it as plain text."""
    flat: list[str | e.Expression] = []
    for part in parts:
        if isinstance(part, e.TextValue):
            flat += flatten(part.parts)
        else:
            flat.append(as_text(part.value) if isinstance(part, e.Constant) else part)
    joined: list[str | e.Expression] = []
    for is_text, run in groupby(flat, key=lambda piece: isinstance(piece, str)):
        pieces = list(run)
        joined += ["".join(map(str, pieces))] if is_text else pieces
    return tuple(piece for piece in joined if piece != "")
