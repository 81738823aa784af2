"""Fields that several kinds of node have: their shapes, and the way to and from IR."""

from typing import Any, get_args

from wfc_compiler.nodes.base import BaseNode, Block
from wfc_compiler.nodes.reader import FieldReader, Role
from wfc_compiler.schema.records import Field, Record
from wfc_compiler.schema.shapes import (
    SECONDS,
    TEXT,
    WORD,
    Anything,
    Choice,
    Flag,
    ListOf,
    MapOf,
    Named,
    Number,
    OneOf,
)
from wfc_compiler.values.data import Data
from wfc_compiler.values.expressions import Template
from wfc_compiler.values.spelling import spell, spell_expression
from wfc_compiler.values.types import TypeName, ValueType

NODES = ListOf(Named("node"), "a list of nodes")
EXPRESSION = OneOf("an expression", {str: WORD, bool: Flag()})

_TYPE_NAME = Choice(
    *get_args(TypeName),
    hints={
        wrong: f"did you mean `{right}`?"
        for wrong, right in {"int": "integer", "float": "number", "list": "array", "text": "string"}.items()
    },
)
TYPE_FIELDS = Record(
    "a type",
    {
        "type": Field(_TYPE_NAME, "What kind of value it is. With `enum`, it can be left out."),
        "enum": Field(ListOf(Anything(), "a list of values"), "The only values allowed."),
        "items": Field(Named("type"), "For an array, the type of each item."),
        "properties": Field(MapOf(Named("type"), "a mapping of names to types"), "For an object, its fields."),
        "description": Field(TEXT, "What the value means, for the person or the model that gives it."),
        "default": Field(Anything(), "Used when no value is given. Without one, a value is required."),
    },
    any_of=("type", "enum"),
    misplaced={"required": "what has no `default` is required; remove it"},
)
TYPE = OneOf("a type", {str: _TYPE_NAME, dict: TYPE_FIELDS})

RESULT = Field(
    MapOf(Named("type"), "a mapping of names to types"), "The fields that it must give as its result.", wfc_only=True
)
TIMEOUT = Field(SECONDS, "Seconds after which an attempt fails.", wfc_only=True)
RETRIES = Field(Number(0, 100, whole=True), "How many times a failure is tried again. Default: 0.", wfc_only=True)
ISOLATE = Field(Flag(), "Whether each works in its own copy of the files. Default: false.", wfc_only=True)

ON_A_REPEAT = dict.fromkeys(
    ("stopWhen", "stopCondition", "maxIterations", "until"), "it belongs on an enclosing `repeat`"
)


def node_fields(kind: str, description: str, wfc_only: bool = False) -> dict[str, Field]:
    return {
        "type": Field(Choice(kind), description, required=True, wfc_only=wfc_only),
        "id": Field(WORD, "A name that no other node of the recipe has.", required=True),
        "when": Field(
            EXPRESSION, "The node is skipped unless this is true.", wfc_only=True, synonyms=("if", "condition")
        ),
    }


def read_templates(fields: FieldReader, role: Role, key: str) -> dict[str, Template]:
    return {name: fields.template(role, key, name) for name in fields.names(key)}


def read_result(fields: FieldReader) -> ValueType | None:
    if not fields.has("result"):
        return None
    return ValueType("object", properties={name: fields.value_type("result", name) for name in fields.names("result")})


def read_model(fields: FieldReader) -> str | None:
    model: str = fields.get("modelId", default="")
    return None if model in ("", "auto") else model


def kind_of(node: BaseNode) -> str:
    """The node's `type`, as a recipe spells it."""
    assert isinstance(node, Data)
    return str(node.__struct_config__.tag)


def block_data(block: Block) -> list[dict[str, Any]]:
    nodes = []
    for node in block:
        when = None if node.when is None else spell_expression(node.when)
        nodes.append(without_none({"type": kind_of(node), "id": node.id, "when": when} | node.write()))
    return nodes


def templates_data(templates: dict[str, Template]) -> dict[str, str] | None:
    return {name: spell(template) for name, template in templates.items()} or None


def result_data(result: ValueType | None) -> Any:
    return None if result is None else result.write().get("properties")


def without_none(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}
