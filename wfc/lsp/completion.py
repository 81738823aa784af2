"""What can be written at a place: the schema's keys and values, the project's names, and legal references."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from lsprotocol.types import CompletionItemKind as Kind
from msgspec import structs

from wfc.lsp.cursor import Cursor, find_cursor, properties_of
from wfc.lsp.documents import Documents
from wfc.lsp.navigation import describe_agent
from wfc.lsp.repair import CARET, with_caret
from wfc.lsp.schemas import description_of, schema_for
from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline
from wfc_compiler.analysis.pipeline import analyse
from wfc_compiler.analysis.readable import Readable, readable_at
from wfc_compiler.diagnostics.rule import Span
from wfc_compiler.syntax.documents import is_json
from wfc_compiler.syntax.source import Source
from wfc_compiler.values.types import as_text
from wfc_runtime.workspace.recipe_files import is_recipe

TRIGGERS = ["{", ".", '"', "/"]
_WORD_BEFORE = re.compile(r"(?:[\w./][\w./-]{0,200})?\Z")
_WORD_AFTER = re.compile(r"[\w./-]*")
_IN_BRACES = re.compile(r"\{\{\s*\Z")
_COMPARED = re.compile(r"([\w./-]+)\s*[=!]=\s*(['\"]?)\Z")


class Option(NamedTuple):
    label: str
    kind: Kind
    detail: str | None = None
    suffix: str = ""


class Completion(NamedTuple):
    label: str
    kind: Kind
    detail: str | None
    span: Span
    text: str


def complete(documents: Documents, path: Path, offset: int) -> list[Completion]:
    source = documents.source(path)
    line_start = source.text.rfind("\n", 0, offset) + 1
    before, after = _WORD_BEFORE.search(source.text, line_start, offset), _WORD_AFTER.match(source.text, offset)
    assert before and after
    span = before.start(), after.end()
    options = _in_document(documents, path, source, span) if schema_for(path) else _in_prompt(documents, path, span)
    return [Completion(label, kind, detail, span, label + suffix) for label, kind, detail, suffix in options]


def _in_prompt(documents: Documents, path: Path, span: Span) -> Iterator[Option]:
    if _IN_BRACES.search(documents.source(path).text, 0, span[0]):
        for recipe in documents.recipes_naming(path):
            context = structs.replace(documents.context(recipe), unsaved=documents.open | {path: f"{{{{{CARET}}}}}"})
            yield from map(_reference, _readable(analyse(documents.source(recipe), context).outline))
            return


def _in_document(documents: Documents, path: Path, typed: Source, span: Span) -> Iterator[Option]:
    schema, parsed = schema_for(path), with_caret(typed, *span)
    if not (schema and parsed and (cursor := find_cursor(parsed[1], schema, span[0] + 1))):
        return
    if CARET not in str(cursor.value.data):  # In a comment.
        return
    needs_quotes = is_json(typed) and not typed.text.endswith('"', 0, span[0])
    alone = cursor.value.data == CARET
    if cursor.on_key:
        has_colon = re.compile(r'"?\s*:').match(typed.text, span[1])
        options = _keys(documents, path, parsed[0], cursor, "" if has_colon or is_json(typed) else ": ")
    elif alone and (fields := properties_of(cursor.schemas)) and not is_json(typed):  # A mapping's first key.
        options = (Option(key, Kind.Property, field.get("description"), ": ") for key, field in fields.items())
    else:
        options = _values(documents, path, cursor) if alone else iter(())
    for option in options:
        quoted = needs_quotes and option.kind != Kind.Keyword
        yield option._replace(label=json.dumps(option.label)) if quoted else option
    if is_recipe(path.name) and not cursor.on_key:
        yield from _in_string(documents, path, parsed[0], cursor)


def _keys(documents: Documents, path: Path, source: Source, cursor: Cursor, suffix: str) -> Iterator[Option]:
    present = cursor.mappings[-1].data
    for key, field in properties_of(cursor.outer_schemas).items():
        if key not in present:
            yield Option(key, Kind.Property, field.get("description"), suffix)
    if is_recipe(path.name) and len(cursor.mappings) > 1 and cursor.keys[-2] in ("cases", "inputs"):
        names = _names_for_node(analyse(source, documents.context(path)).outline, cursor.mappings[-2].start)
        yield from (Option(name, Kind.EnumMember, None, suffix) for name in names if name not in present)


def _names_for_node(outline: Outline | None, start: int) -> list[str]:
    """The cases of the switch that begins at `start`, or the inputs of the include."""
    match next((place.node for place in outline.places if place.value.start == start), None) if outline else None:
        case ir.Switch(on=on) if outline and (chooser := outline.types.type_of(on)):
            return ["true", "false"] if chooser.kind == "boolean" else [as_text(value) for value in chooser.enum]
        case ir.Include(recipe=recipe):
            return list(recipe.inputs)
    return []


def _values(documents: Documents, path: Path, cursor: Cursor) -> Iterator[Option]:
    key = cursor.keys[-1] if cursor.keys else ""
    if key == "agent":
        for name in documents.context(path).agents or ():
            yield Option(name, Kind.Class, describe_agent(documents, path, name))
    elif key == "promptFile" or (key == "path" and "type" in cursor.mappings[-1].data):
        yield from (Option(name, Kind.File) for name in _files_beside(path, recipes=key == "path"))
    # Until a tag such as `type` is known, its values are spread over the conditions that test it.
    tests = [case["if"] for schema in cursor.outer_schemas for case in schema.get("allOf", ())]
    schemas = [*cursor.schemas, *(test["properties"][key] for test in tests if key in test["properties"])]
    values = dict.fromkeys(value for schema in schemas for value in schema.get("enum", ()))
    yield from (Option(value, Kind.EnumMember, description_of(cursor.schemas)) for value in values)
    if [schema.get("type") for schema in cursor.schemas] == ["boolean"]:
        yield from (Option(word, Kind.Keyword) for word in ("true", "false"))


def _files_beside(path: Path, recipes: bool) -> list[str]:
    found = (each for pattern in ("*", "*/*") for each in path.parent.glob(pattern) if each != path)
    wanted = (each for each in found if (is_recipe(each.name) if recipes else each.suffix in (".md", ".txt")))
    return sorted(os.path.relpath(each, path.parent) for each in wanted)


def _in_string(documents: Documents, path: Path, source: Source, cursor: Cursor) -> Iterator[Option]:
    """The string is swapped for a lone reference. The compiler then says whether, and as what, it reads that field."""
    string, key = cursor.value, cursor.keys[-1] if cursor.keys else ""
    before = string.data.partition(CARET)[0]
    in_braces = bool(_IN_BRACES.search(before))
    probe = f"{{{{{CARET}}}}}{' contains x' if key == 'stopWhen' else ''}" if in_braces else CARET
    line_end = "\n" if source.text.endswith("\n", 0, string.end) else ""
    text = source.text[: string.start] + json.dumps(probe) + line_end + source.text[string.end :]
    outline = analyse(source.edited(text), documents.context(path)).outline
    readable = list(_readable(outline))
    if compared := _COMPARED.search(before):
        for value in next((each.type.enum for each in readable if each.name == compared[1]), ()):
            needs_quotes = isinstance(value, str) and not compared[2]
            yield Option(f"'{value}'" if needs_quotes else as_text(value), Kind.EnumMember)
    if in_braces or not before.endswith(("'", '"')):
        yield from map(_reference, readable)
    if outline and key == "stopWhen" and not before:
        yield from (Option(f"{watch.id}.terminal", Kind.Field) for _, watch in outline.each(ir.Watch, included=True))


def _readable(outline: Outline | None) -> Iterator[Readable]:
    for use in outline.uses if outline else ():
        if outline and use.reference == ir.Input(CARET):
            key = next((key for key, field in use.place.fields.items() if field.span == use.string.span), "")
            return readable_at(outline, use.place, use.role, key)
    return iter(())


def _reference(readable: Readable) -> Option:
    absent = f"; needs `?? DEFAULT`, being absent when {readable.absent_when}" if readable.absent_when else ""
    return Option(readable.name, Kind.Field if readable.producer else Kind.Variable, readable.type.label + absent)
