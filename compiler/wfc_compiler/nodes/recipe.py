"""A whole recipe: the root of the tree, and what an include holds."""

from typing import Any

from wfc_compiler.nodes import fields as common
from wfc_compiler.nodes.base import Block, NodeReader
from wfc_compiler.schema.shapes import Dialect
from wfc_compiler.values.data import Data
from wfc_compiler.values.types import STRING, ValueType


class Recipe(Data, frozen=True):
    name: str
    children: Block
    description: str = ""
    inputs: dict[str, str | ValueType] = {}  # Text is Kiro's hint for an input that is text.
    model: str | None = None
    effort: str | None = None
    dialect: Dialect = "kiro"

    @classmethod
    def read(cls, fields: NodeReader, dialect: Dialect) -> "Recipe":
        inputs = {
            name: fields.value_type("inputs", name) if isinstance(written, dict) else written or ""
            for name, written in fields.get("inputs", default={}).items()
        }
        return cls(
            name=fields.get("name", default=""),
            children=fields.block("steps"),
            description=fields.get("description", default=""),
            inputs=inputs,
            model=common.read_model(fields),
            effort=fields.get("effortLevel") or None,
            dialect=dialect,
        )

    def write(self) -> dict[str, Any]:
        inputs = {name: given if isinstance(given, str) else given.write() for name, given in self.inputs.items()}
        fields = {
            "name": self.name,
            "description": self.description or None,
            "inputs": inputs or None,
            "modelId": self.model,
            "effortLevel": self.effort,
            "steps": common.block_data(self.children),
        }
        return common.without_none(fields)

    def blocks(self) -> tuple[Block, ...]:
        return (self.children,)

    @property
    def input_types(self) -> dict[str, ValueType]:
        return {name: STRING if isinstance(given, str) else given for name, given in self.inputs.items()}

    @property
    def input_hints(self) -> dict[str, str]:
        """A word or two on each input: Kiro's hint, or the name of its type."""
        return {name: given if isinstance(given, str) else given.label for name, given in self.inputs.items()}

    @property
    def input_schema(self) -> dict[str, Any]:
        """The JSON Schema of all the inputs, as one object."""
        return ValueType("object", properties=self.input_types).json_schema()
