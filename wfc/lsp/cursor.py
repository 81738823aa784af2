"""Finds the key or value at an offset, and what the document's JSON Schema says of it."""

from collections.abc import Iterator
from typing import NamedTuple

from wfc_compiler.schema.shapes import Schema
from wfc_compiler.syntax.source import Value


class Cursor(NamedTuple):
    keys: tuple[str, ...]  # From the root to the key or value. A list's items add nothing.
    mappings: tuple[Value, ...]  # Around it, outermost first.
    value: Value
    on_key: bool
    schemas: list[Schema]  # Of the value; on a key, of the value beneath it.
    outer_schemas: list[Schema]  # Of the innermost mapping.


def find_cursor(document: Value, schema: Schema, offset: int) -> Cursor | None:
    def descend(at: Cursor) -> Cursor | None:
        value = at.value
        schemas = [option for each in at.schemas for option in _options(each, value, schema)]
        if isinstance(value.data, list):
            inner = [each["items"] for each in schemas if "items" in each]
            found = (descend(at._replace(value=item, schemas=inner)) for item in value.data if _holds(item, offset))
            return next(filter(None, found), None)
        if not isinstance(value.data, dict):
            return at._replace(schemas=schemas)
        for key in value.keys:
            item = value.data[key.data]
            inner = list(_beneath(schemas, key.data))
            entry = Cursor((*at.keys, key.data), (*at.mappings, value), item, False, inner, schemas)
            if _holds(key, offset):
                return entry._replace(value=key, on_key=True)
            if _holds(item, offset) and (found_inside := descend(entry)):
                return found_inside
        return None

    return descend(Cursor((), (), document, False, [schema], []))


def properties_of(schemas: list[Schema]) -> dict[str, Schema]:
    """The keys that a mapping may have. A schema of `false` marks one that it may not."""
    return {key: each for schema in schemas for key, each in schema.get("properties", {}).items() if each}


def _holds(value: Value, offset: int) -> bool:
    return value.start <= offset <= value.end


def _beneath(schemas: list[Schema], key: str) -> Iterator[Schema]:
    for schema in schemas:
        inner = schema.get("properties", {}).get(key, schema.get("additionalProperties"))
        if isinstance(inner, dict):
            yield inner


def _options(schema: Schema, value: Value, root: Schema) -> Iterator[Schema]:
    """The schema, and those that it leads to for this value."""
    yield schema
    if "$ref" in schema:
        yield from _options(root["definitions"][schema["$ref"].rpartition("/")[2]], value, root)
    for option in schema.get("anyOf", ()):
        yield from _options(option, value, root)
    for case in schema.get("allOf", ()):
        yield from _options(case.get("then" if _has_tag(value, case["if"]) else "else", {}), value, root)


def _has_tag(value: Value, condition: Schema) -> bool:
    ((tag, wanted),) = condition["properties"].items()
    return isinstance(value.data, dict) and tag in value.data and value.data[tag].data in wanted["enum"]
