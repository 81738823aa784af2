"""Every field of a recipe, in both dialects. The parser, `wfc schema` and the tables in the docs all come from here."""

from functools import cache
from typing import NamedTuple

from wfc_compiler import ir
from wfc_compiler.nodes import fields as common
from wfc_compiler.schema.records import Field, Record, Variants
from wfc_compiler.schema.shapes import TEXT, WORD, Dialect, MapOf, OneOf, Schema, Shape

# Kiro would drop these without a word and run something else, so in its dialect they are errors and not warnings.
_UNSAFE_IN_KIRO = ("when", "until", "result", "isolate")
_TYPE_HINTS = {"loop": "did you mean `repeat`?"}


class RecipeFormat(NamedTuple):
    recipe: Record
    revision: Record
    node: Variants

    @property
    def definitions(self) -> dict[str, Shape]:
        """The shapes that contain themselves."""
        return {"node": self.node, "type": common.TYPE}


@cache
def recipe_format(dialect: Dialect) -> RecipeFormat:
    node = Variants("a node", "type", {name: kind.format() for name, kind in ir.KINDS.items()}, hints=_TYPE_HINTS)
    if dialect == "kiro":
        node = node.for_kiro(_UNSAFE_IN_KIRO)
    recipe = Record(
        "a recipe",
        {
            "name": Field(WORD, "What runs of this recipe are called.", required=True),
            "description": Field(TEXT, "What the recipe is for."),
            "inputs": _inputs(dialect),
            "modelId": Field(TEXT, "The model for steps that name none; `auto` inherits the launch's."),
            "effortLevel": Field(TEXT, "The reasoning effort for steps that name none."),
            "steps": Field(common.NODES, "The top-level nodes, in order.", required=True),
        },
        tolerated=("injectOriginalUserRequest", "planRevision"),
    )
    revision = Record("a revision", {"steps": recipe.fields["steps"]}, tolerated=(*recipe.fields, *recipe.tolerated))
    return RecipeFormat(recipe, revision, node)


def json_schema(dialect: Dialect = "kiro") -> Schema:
    """Draft 7, which every editor reads."""
    format = recipe_format(dialect)
    title = "Workflow recipe" if dialect == "kiro" else "wfc recipe"
    definitions = {"node": format.node} if dialect == "kiro" else format.definitions
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": title}
    return head | format.recipe.schema() | {"definitions": {name: s.schema() for name, s in definitions.items()}}


def _inputs(dialect: Dialect) -> Field:
    if dialect == "kiro":
        hint = OneOf("text", {str: TEXT}, {dict: "an input can have a type only in a recipe named NAME.wfc.yaml"})
        description = "The values to give at launch, each with a hint such as `prompt`, `file` or `string`."
        return Field(MapOf(hint, "a mapping of names to hints"), description)
    hint_or_type = OneOf("a type or a hint", {str: TEXT, dict: common.TYPE_FIELDS})
    description = "The values to give at launch, each with a type, or with a hint if it is any text."
    return Field(MapOf(hint_or_type, "a mapping of names to types"), description)
