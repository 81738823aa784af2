"""The types of inputs, results and expressions: a small part of JSON Schema."""

import json
from collections.abc import Iterable
from typing import Any, Literal

from wfc_compiler.diagnostics.rule import either
from wfc_compiler.values.data import Data

TypeName = Literal["string", "integer", "number", "boolean", "array", "object"]


class ValueType(Data, frozen=True):
    kind: TypeName | Literal["any"]  # No recipe can write `any`: it is what an array without `items` holds.
    enum: tuple[Any, ...] = ()
    items: "ValueType | None" = None
    properties: "dict[str, ValueType] | None" = None  # None lets an object hold anything.
    description: str = ""
    default: Any = None  # No type takes null, so None means that a value is required.

    @property
    def item_type(self) -> "ValueType":
        return self.items or ANY

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("integer", "number")

    @property
    def choices(self) -> tuple[Any, ...]:
        """Every value that it can have, if they can be listed."""
        return self.enum or ((True, False) if self.kind == "boolean" else ())

    @property
    def label(self) -> str:
        """A short name, such as `array of string`."""
        if self.enum:
            return " | ".join(map(as_text, self.enum))
        if self.items:
            return f"array of ({self.items.label})" if self.items.enum else f"array of {self.items.label}"
        if self.properties:
            return f"object with {', '.join(self.properties)}"
        return self.kind

    @property
    def phrase(self) -> str:
        """For a sentence, such as "must be a whole number"."""
        return either(map(as_text, self.enum)) if self.enum else _PHRASES[self.kind]

    def holds_free_text(self) -> bool:
        """Whether whoever makes such a value can put words of their own choosing into it."""
        if self.kind == "array":
            return self.item_type.holds_free_text()
        if self.kind == "object":
            return self.properties is None or any(field.holds_free_text() for field in self.properties.values())
        return self.kind in ("string", "any") and not self.enum

    def write(self) -> dict[str, Any]:
        """As a recipe writes it."""
        data = self._own_keys()
        if self.items:
            data["items"] = self.items.write()
        if self.properties is not None:
            data["properties"] = {name: field.write() for name, field in self.properties.items()}
        return data

    def json_schema(self) -> dict[str, Any]:
        schema = self._own_keys()
        if self.kind == "array":
            schema["items"] = self.items.json_schema() if self.items else {}  # Some model APIs insist on the key.
        if self.properties is not None:
            schema["properties"] = {name: field.json_schema() for name, field in self.properties.items()}
            schema["required"] = [name for name, field in self.properties.items() if field.default is None]
        return schema

    def _own_keys(self) -> dict[str, Any]:
        keys: dict[str, Any] = {"type": self.kind}
        if self.enum:
            keys["enum"] = list(self.enum)
        if self.description:
            keys["description"] = self.description
        if self.default is not None:
            keys["default"] = self.default
        return keys


ANY = ValueType("any")
STRING = ValueType("string")
INTEGER = ValueType("integer")
NUMBER = ValueType("number")
BOOLEAN = ValueType("boolean")

_PHRASES = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
    "any": "a value of unknown type",
}


def as_text(value: Any) -> str:
    """How a value is written into a template, and which case of a switch it picks."""
    if isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return json.dumps(value, ensure_ascii=False)


def type_of_value(value: Any) -> ValueType:
    match value:
        case bool():
            return BOOLEAN
        case int():
            return INTEGER
        case float():
            return NUMBER
        case str():
            return STRING
        case list():
            return array_of(map(type_of_value, value))
        case dict():
            return ValueType("object", properties={name: type_of_value(item) for name, item in value.items()})
    return ANY


def array_of(item_types: Iterable[ValueType]) -> ValueType:
    shared: ValueType | None = None
    for item_type in item_types:
        shared = item_type if shared is None else common_type(shared, item_type)
    return ValueType("array", items=None if shared == ANY else shared)


def common_type(first: ValueType, second: ValueType) -> ValueType:
    """The narrowest type that holds the values of both."""
    if first.kind != second.kind:
        return NUMBER if first.is_numeric and second.is_numeric else ANY
    if first.kind == "array":
        return array_of((first.item_type, second.item_type))
    if first.kind == "object":
        ours, theirs = first.properties or {}, second.properties or {}
        shared = {name: common_type(field, theirs[name]) for name, field in ours.items() if name in theirs}
        return ValueType("object", properties=shared or None)
    enum = tuple(dict.fromkeys(first.enum + second.enum)) if first.enum and second.enum else ()
    return ValueType(first.kind, enum)


def is_assignable(given: ValueType, wanted: ValueType) -> bool:
    """Whether every value of `given` is one of `wanted`, as it stands."""
    if wanted.kind == "any":
        return True
    if given.kind != wanted.kind and (given.kind, wanted.kind) != ("integer", "number"):
        return False
    if wanted.enum:
        return bool(given.enum) and set(given.enum) <= set(wanted.enum)
    if wanted.kind == "array":
        return is_assignable(given.item_type, wanted.item_type)
    fields = given.properties or {}
    needed = (wanted.properties or {}).items()
    return all(name in fields and is_assignable(fields[name], field) for name, field in needed)
