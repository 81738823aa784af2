"""Where a name leads, what it means, and what a recipe holds."""

import os
from collections.abc import Iterator
from pathlib import Path

from lsprotocol import types

from wfc.lsp.cursor import Cursor, find_cursor
from wfc.lsp.documents import Documents
from wfc.lsp.positions import Positions
from wfc.lsp.repair import repaired
from wfc.lsp.schemas import description_of, schema_for
from wfc.lsp.symbols import Symbol, site_at, sites_in
from wfc_compiler import ir
from wfc_compiler.analysis.files import BUNDLED
from wfc_compiler.analysis.outline import Outline, Place, Use
from wfc_compiler.diagnostics.rule import NOWHERE, Span
from wfc_compiler.syntax.documents import read_document
from wfc_compiler.values.expressions import Member
from wfc_compiler.values.spelling import spell_expression
from wfc_runtime.config import FILE_NAME
from wfc_runtime.workspace.recipe_files import is_recipe


def definitions(documents: Documents, path: Path, offset: int) -> list[tuple[Path, Span]]:
    if site := site_at(documents, path, offset):
        if not os.path.isfile(site.symbol.recipe) and site.symbol.recipe not in documents.open:
            return []
        sites = sites_in(documents, site.symbol.recipe)
        return [(each.path, each.span) for each in sites if each.symbol == site.symbol and each.declares]
    cursor = _cursor(documents, path, offset)
    target = _named_file(documents, path, cursor) if cursor and not cursor.on_key else None
    return [(target, NOWHERE)] if target and os.path.isfile(target) else []


def hover(documents: Documents, path: Path, offset: int) -> str | None:
    """Plain text, since much of it is the user's own."""
    for recipe in [path] if is_recipe(path.name) else documents.recipes_naming(path):
        if (outline := documents.outline(recipe)) and (text := _describe_reference(outline, path, offset)):
            return text
    if (site := site_at(documents, path, offset)) and os.path.isfile(site.symbol.recipe):
        outline = documents.outline(site.symbol.recipe)
        return _describe_symbol(outline, site.symbol) if outline else None
    if (cursor := _cursor(documents, path, offset)) is None:
        return None
    if cursor.keys[-1:] == ("agent",) and not cursor.on_key:
        return describe_agent(documents, path, str(cursor.value.data))
    return description_of(cursor.schemas)


def describe_agent(documents: Documents, path: Path, name: str) -> str | None:
    if (entry := documents.project(path).catalog.entries.get(name)) is None:
        return None
    if entry.file is None:
        return entry.problem or f"A program in {FILE_NAME}."
    return f"{entry.file.description or name} ({entry.origin} agent)"


def outline_symbols(place: Place, positions: Positions) -> Iterator[types.DocumentSymbol]:
    for child in place.children:
        if not child.included and child.written("id").strip():
            # A node that is a YAML alias stands where its anchor does, so its id may be outside its parent.
            start, end = child.span()
            yield types.DocumentSymbol(
                name=child.node.id,
                detail=" ".join(filter(None, (child.written("type"), child.written("agent")))),
                kind=types.SymbolKind.Namespace if child.children else types.SymbolKind.Function,
                range=positions.range((min(start, child.value.start), max(end, child.value.end))),
                selection_range=positions.range((start, end)),
                children=list(outline_symbols(child, positions)),
            )


def _cursor(documents: Documents, path: Path, offset: int) -> Cursor | None:
    if (schema := schema_for(path)) and (source := repaired(documents.source(path))):
        document = read_document(source, [])
        return find_cursor(document, schema, offset) if document else None
    return None


def _named_file(documents: Documents, path: Path, cursor: Cursor) -> Path | None:
    name, project = str(cursor.value.data), documents.project(path)
    if cursor.keys == ("recipe",):
        return documents.scenario(path).recipe
    match cursor.keys[-1:]:
        case ("agent",) if entry := project.catalog.entries.get(name):
            return entry.path or project.workspace / FILE_NAME
        case ("path",) if name.startswith(BUNDLED):
            return documents.context(path).bundled.get(name.removeprefix(BUNDLED))
        case ("path",) | ("promptFile",) if "type" in cursor.mappings[-1].data and "\0" not in name:
            return Path(os.path.normpath(path.parent / name))
    return None


def _describe_reference(outline: Outline, path: Path, offset: int) -> str | None:
    for use in outline.uses:
        if use.source.name == str(path) and use.string.start <= offset and use.span[0] <= offset < use.span[1]:
            value = _with_fields(use)
            if value_type := outline.types.type_of(value):
                lines = [f"{spell_expression(value)}: {value_type.label}", value_type.description]
                return "\n".join(filter(None, [*lines, *(_describe_node(each) for each in outline.producers(use))]))
    return None


def _with_fields(use: Use) -> ir.Expression:
    """The reference, with the fields that are written after it."""
    fields = use.string.data[use.at.start : use.at.end].strip("{} ").partition("??")[0].strip().split(".")
    value: ir.Expression = use.reference
    for field in fields[spell_expression(value).count(".") + 1 + (fields[0] == "steps") :]:
        value = Member(value, field)
    return value


def _describe_symbol(outline: Outline, symbol: Symbol) -> str | None:
    if symbol.kind == "node" and (places := outline.named.get(symbol.name)):
        values = outline.types.values_of(places[0].node).items()
        return "\n".join([_describe_node(places[0]), *(f"{symbol.name}.{name}: {each.label}" for name, each in values)])
    value = ir.Item(symbol.loop, symbol.name) if symbol.kind == "item" else ir.Input(symbol.name)
    if symbol.kind in ("input", "item") and (value_type := outline.types.type_of(value)):
        return f"{symbol.name}: {value_type.label}\n{value_type.description}".strip()
    return None


def _describe_node(place: Place) -> str:
    node = place.node
    return f"{ir.kind_of(node)} {node.id}" + (f", by {node.agent}" if isinstance(node, ir.Step) else "")
