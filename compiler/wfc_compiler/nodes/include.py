"""`include`: another recipe, which runs as a sequence."""

from functools import cached_property
from typing import Any, Self

from msgspec import structs

from wfc_compiler.nodes import fields as common
from wfc_compiler.nodes.base import BaseNode, Block, Entrance, NodeReader, Wiring, enter_first
from wfc_compiler.nodes.recipe import Recipe
from wfc_compiler.nodes.rewrite import Rewriter
from wfc_compiler.nodes.rows import Phase, Table
from wfc_compiler.nodes.step import Step
from wfc_compiler.schema.records import Field, Record
from wfc_compiler.schema.shapes import WORD, Anything, MapOf
from wfc_compiler.values import expressions as e
from wfc_compiler.values.checking import Mismatch, check_value
from wfc_compiler.values.data import Data
from wfc_compiler.values.spelling import spell_argument
from wfc_compiler.values.types import ValueType

FORMAT = Record(
    "an include",
    common.node_fields("include", "Runs another recipe, whose ids and artifact names get the prefix `ID/`.")
    | {
        "path": Field(WORD, "The recipe's file, relative to this one, or `bundled://NAME`.", required=True),
        "inputs": Field(MapOf(Anything(), "a mapping of names to values"), "Its inputs. Text takes templates."),
    },
)


class Include(Data, BaseNode, frozen=True, dict=True, tag="include"):
    id: str
    path: str
    recipe: Recipe  # As it was written.
    inputs: dict[str, e.Expression] = {}
    when: e.Expression | None = None

    @staticmethod
    def format() -> Record:
        return FORMAT

    @classmethod
    def read(cls, fields: NodeReader) -> Self:
        return cls(
            fields.id,
            when=fields.when,
            path=fields.get("path", default=""),
            recipe=fields.included() or Recipe("", ()),
            inputs={name: fields.argument("inputs", name) for name in fields.names("inputs")},
        )

    def write(self) -> dict[str, Any]:
        inputs = {name: spell_argument(given) for name, given in self.inputs.items()}
        return {"path": self.path, "inputs": inputs or None}

    @cached_property
    def children(self) -> Block:
        """The recipe's nodes under their full ids, with each input replaced by what was given for it."""
        return _Expander(self).block(self.recipe.children)

    def argument(self, name: str) -> e.Expression:
        """What stands for one of the recipe's inputs."""
        wanted = self.recipe.input_types[name]
        given = self.inputs.get(name, e.Constant(wanted.default))
        if isinstance(given, e.Constant):
            try:
                return e.Constant(check_value(wanted, given.value))  # Which fills in the defaults of its fields.
            except Mismatch:
                return given  # The checks report it.
        # A template that is one reference passes the value itself, unless any text will do.
        is_plain_text = wanted.kind == "string" and not wanted.enum
        match given:
            case e.TextValue((only,)) if not is_plain_text and not isinstance(only, str):
                return only
        return given

    def blocks(self) -> tuple[Block, ...]:
        return (self.children,)

    def values(self) -> dict[str, ValueType]:
        return {}

    def tables(self) -> tuple[Table, ...]:
        return ()

    def entrance(self) -> Entrance:
        return enter_first(self, self.children)

    def wire(self, wiring: Wiring) -> None:
        wiring.chain(self.children, Phase.AFTER)


class _Expander(Rewriter):
    def __init__(self, include: Include) -> None:
        self.recipe = include.recipe
        self.prefix = f"{include.id}/"
        self.arguments = {name: include.argument(name) for name in include.recipe.inputs}

    def rename(self, name: str) -> str:
        return self.prefix + name

    def reference(self, reference: e.Reference) -> e.Expression:
        match reference:
            case e.Input(name):
                return self.arguments.get(name, reference)
            case e.Artifact(name):
                return e.Artifact(self.prefix + name)
        return super().reference(reference)

    def node(self, node: BaseNode) -> BaseNode:
        node = super().node(node)
        if isinstance(node, Step):
            return structs.replace(
                node,
                artifacts={self.prefix + name: path for name, path in node.artifacts.items()},
                model=node.model or self.recipe.model,
                effort=node.effort or self.recipe.effort,
            )
        if isinstance(node, Include):
            inner = node.recipe
            inherited = {"model": inner.model or self.recipe.model, "effort": inner.effort or self.recipe.effort}
            return structs.replace(node, recipe=structs.replace(inner, **inherited))
        return node
