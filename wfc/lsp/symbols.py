"""The names that recipes declare, and every place where one is written."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from wfc.lsp.documents import Documents
from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline, Place, Use
from wfc_compiler.diagnostics.rule import Span
from wfc_compiler.errors import Refusal
from wfc_compiler.syntax.source import Source, Value
from wfc_runtime.testing.scenarios.suite import is_scenario
from wfc_runtime.workspace.recipe_files import is_recipe


class Symbol(NamedTuple):
    recipe: Path  # That declares it.
    kind: Literal["node", "input", "artifact", "item"]
    name: str
    loop: str = ""  # For an item, its forEach.


class Site(NamedTuple):
    """One place where a symbol's name is written."""

    symbol: Symbol
    path: Path
    span: Span
    declares: bool = False


def site_at(documents: Documents, path: Path, offset: int) -> Site | None:
    files = [path] if is_recipe(path.name) or is_scenario(path.name) else documents.recipes_naming(path)
    sites = (site for file in files for site in sites_in(documents, file))
    return next((site for site in sites if site.path == path and site.span[0] <= offset <= site.span[1]), None)


def sites_of(documents: Documents, symbol: Symbol) -> list[Site]:
    """In its recipe, that recipe's prompt files and scenarios, and the recipes that include it."""
    files = dict.fromkeys((symbol.recipe, *documents.recipes(), *documents.scenarios()))
    sites: list[Site] = []
    for file in files:
        with contextlib.suppress(Refusal):  # It cannot be read, so nothing can be using it.
            if file == symbol.recipe or symbol.name in documents.source(file).text or _has_prompts(documents, file):
                sites += (site for site in sites_in(documents, file) if site.symbol == symbol)
    return list(dict.fromkeys(sites))


def sites_in(documents: Documents, path: Path) -> Iterator[Site]:
    if is_scenario(path.name):
        yield from _in_scenario(documents, path)
    elif outline := documents.outline(path):
        yield from _declarations(path, outline)
        for use in outline.uses:
            yield from _in_reference(path, outline, use)


def _has_prompts(documents: Documents, path: Path) -> bool:
    return "promptFile" in documents.source(path).text


def _in_scenario(documents: Documents, path: Path) -> Iterator[Site]:
    scenario, source = documents.scenario(path), documents.source(path)
    if scenario.recipe and (outline := documents.outline(scenario.recipe)):
        for kind, name in scenario.mentions:
            if kind == "input":
                yield _whole(Symbol(scenario.recipe, "input", name.data), source, name)
            else:
                yield from _in_id(scenario.recipe, outline, name.data, source, name, 0)


def _declarations(recipe: Path, outline: Outline) -> Iterator[Site]:
    source = outline.source
    for key in _keys(outline.root, "inputs"):
        yield _whole(Symbol(recipe, "input", key.data), source, key, declares=True)
    for place in outline.places:
        node = place.node
        if "id" in place.fields:
            yield _whole(Symbol(recipe, "node", node.id), source, place.fields["id"], declares=True)
        if "as" in place.fields:
            yield _whole(Symbol(recipe, "item", place.written("as"), node.id), source, place.fields["as"], True)
        for key in _keys(place, "artifacts"):
            yield _whole(Symbol(recipe, "artifact", key.data), source, key, declares=True)
        if isinstance(node, ir.Include):
            for key in _keys(place, "inputs"):
                yield _whole(Symbol(_included(recipe, node), "input", key.data), source, key)
        if (condition := node.condition()) and condition.terminal:
            string = place.fields["stopWhen"]
            yield from _in_id(recipe, outline, condition.terminal, source, string, string.data.find(condition.terminal))


def _in_reference(recipe: Path, outline: Outline, use: Use) -> Iterator[Site]:
    def find(name: str, prefix: str = "") -> int | None:
        written = re.compile(rf"(?:\{{\{{)?\s*{prefix}({re.escape(name)})(?![\w-])")
        match = written.match(use.string.data, use.at.start, use.at.end)
        return match.start(1) if match else None

    def site(symbol: Symbol, start: int | None) -> Iterator[Site]:
        if start is not None:
            yield _site(symbol, use.source, use.string, start)

    match use.reference:
        case ir.Input(name) if name in outline.recipe.inputs:
            yield from site(Symbol(recipe, "input", name), find(name))
        case ir.Item(loop, name):
            yield from site(Symbol(recipe, "item", name, loop), find(name))
        case ir.Output(node) | ir.NodeValue(node):
            if (start := find(node, r"(?:steps\.|last\.)?")) is not None:
                yield from _in_id(recipe, outline, node, use.source, use.string, start)
        case ir.Artifact(name) if producers := outline.producers(use):
            if (start := find(name, r"artifacts\.")) is not None:
                yield from _prefixed(recipe, producers[0], "artifact", name, use.source, use.string, start)


def _in_id(recipe: Path, outline: Outline, id: str, source: Source, string: Value, start: int) -> Iterator[Site]:
    if places := outline.named.get(id):
        yield from _prefixed(recipe, places[0], "node", id, source, string, start)


def _prefixed(
    recipe: Path, owner: Place, kind: Literal["node", "artifact"], name: str, source: Source, string: Value, start: int
) -> Iterator[Site]:
    """An included name such as `checks/tests` names the include in this recipe, and then a node in that one."""
    done = 0
    for include in (place.node for place in owner.lineage[:-1] if isinstance(place.node, ir.Include)):
        yield _site(Symbol(recipe, "node", include.id[done:]), source, string, start + done)
        recipe, done = _included(recipe, include), len(include.id) + 1
    yield _site(Symbol(recipe, kind, name[done:]), source, string, start + done)


def _included(recipe: Path, include: ir.Include) -> Path:
    return Path(os.path.normpath(recipe.parent / include.path))


def _keys(place: Place, field: str) -> tuple[Value, ...]:
    return place.fields[field].keys if field in place.fields else ()


def _whole(symbol: Symbol, source: Source, string: Value, declares: bool = False) -> Site:
    return _site(symbol, source, string, 0)._replace(declares=declares)


def _site(symbol: Symbol, source: Source, string: Value, start: int) -> Site:
    return Site(symbol, Path(source.name), source.inside(string, start, start + len(symbol.name)))
