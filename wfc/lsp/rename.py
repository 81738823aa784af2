"""Renames an id, an input, an item or an artifact everywhere, or refuses."""

import re
from collections import defaultdict
from pathlib import Path

from wfc.lsp.documents import Documents
from wfc.lsp.symbols import Site, Symbol, sites_of
from wfc_compiler.diagnostics.rule import quote
from wfc_compiler.errors import Refusal
from wfc_compiler.syntax.source import Source

_NAME = re.compile(r"[^\W\d][\w-]*")


def rename(documents: Documents, symbol: Symbol, name: str) -> list[Site]:
    """The places to write the new name in. The change is tried first, and must leave each reference as it was."""
    if not _NAME.fullmatch(name):
        raise Refusal("a new name starts with a letter, and has only letters, digits, `_` and `-`", code="usage")
    sites = sites_of(documents, symbol)
    if not any(site.declares for site in sites):
        raise Refusal(f"{quote(symbol.name)} is not declared in a file of yours", code="usage")
    if documents.analysis(symbol.recipe).outline is None:
        raise Refusal(f"{symbol.recipe.name} cannot be parsed, so some uses might be missed", code="invalid_recipe")
    by_file: dict[Path, list[Site]] = defaultdict(list)
    for site in sites:
        by_file[site.path].append(site)
    trial = Documents()
    trial.folders = documents.folders
    trial.open = documents.open | {path: _renamed(documents.source(path), each, name) for path, each in by_file.items()}
    for path in by_file:
        if len(errors := _errors(trial, path)) > len(_errors(documents, path)):
            raise Refusal(f"that name would break {path.name}: {errors[-1]}", code="usage")
    if len(sites_of(trial, symbol._replace(name=name))) != len(sites):
        raise Refusal(f"{quote(name)} already stands for something else", code="usage")
    return sites


def _renamed(source: Source, sites: list[Site], name: str) -> str:
    text = source.text
    for start, end in sorted((site.span for site in sites), reverse=True):
        text = text[:start] + name + text[end:]
    return text


def _errors(documents: Documents, path: Path) -> list[str]:
    return [diagnostic.message for diagnostic in documents.diagnostics(path) if diagnostic.severity == "error"]
