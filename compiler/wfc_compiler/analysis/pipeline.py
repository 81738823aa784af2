"""The front end from end to end: source, positioned values, IR, checks."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from wfc_compiler import ir
from wfc_compiler.analysis.builder import build_outline
from wfc_compiler.analysis.checks import CHECKS
from wfc_compiler.analysis.context import Context
from wfc_compiler.analysis.files import Files, dialect_of
from wfc_compiler.analysis.outline import Outline
from wfc_compiler.analysis.rules import RULES
from wfc_compiler.diagnostics.report import Diagnostic, diagnose, render_text
from wfc_compiler.diagnostics.rule import MAX_PER_RULE, Finding, Unreadable
from wfc_compiler.errors import Refusal
from wfc_compiler.recipe_format import recipe_format
from wfc_compiler.schema.records import IGNORE_KEY
from wfc_compiler.schema.shape_rules import FORBIDDEN_KEY
from wfc_compiler.schema.shapes import Dialect, Reading
from wfc_compiler.syntax.documents import read_document
from wfc_compiler.syntax.source import Source, Value

__all__ = ["Analysis", "Context", "analyse", "analyse_data", "analyse_revision", "check_recipe"]

_NO_CONTEXT = Context()


class Analysis(Struct, frozen=True):
    recipe: ir.Recipe | None  # None if there is any error.
    diagnostics: tuple[Diagnostic, ...]  # The recipe's own, and then those of the files that it names.
    outline: Outline | None = None  # There even with errors, unless the file could not be parsed.
    files: tuple[Path, ...] = ()  # The prompt files and included recipes that were read.

    @property
    def errors(self) -> tuple[Diagnostic, ...]:
        return tuple(diagnostic for diagnostic in self.diagnostics if diagnostic.severity == "error")

    def require(self) -> ir.Recipe:
        if self.recipe is None:
            raise Refusal(f"{self.errors[0].file} is not valid\n\n{render_text(self.errors)}", code="invalid_recipe")
        return self.recipe


def analyse(source: Source, context: Context = _NO_CONTEXT, dialect: Dialect | None = None) -> Analysis:
    """By default the source's name says which dialect it is in."""
    files = Files(context, _analyse_included, {})
    return _with_files(_analyse(source, dialect or dialect_of(source.name), files), files)


def analyse_data(
    data: Any, context: Context = _NO_CONTEXT, name: str = "<recipe>", dialect: Dialect | None = None
) -> Analysis:
    """A recipe given as plain data. Its diagnostics point into that data written out as JSON."""
    return analyse(_as_source(data, name), context, dialect)


def analyse_revision(recipe: ir.Recipe, keep: int, source: Source, context: Context = _NO_CONTEXT) -> Analysis:
    """`recipe`'s first `keep` top-level nodes, followed by the `steps` of `source`."""
    format = recipe_format(recipe.dialect)
    reading = Reading([], format.definitions)
    document = read_document(source, reading.findings)
    revision = reading.read(format.revision, document, "a revision")
    kept = structs.replace(recipe, children=recipe.children[:keep])
    whole = revision and reading.read(format.recipe, Value.unplaced(kept.write()), "a recipe")
    if document and revision:
        reading.findings += _changed_settings(recipe, document)
    if revision and whole and "steps" in revision.data:
        whole.data["steps"].data += revision.data["steps"].data
    files = Files(context, _analyse_included, _embedded(kept))
    return _with_files(_finish(source, recipe.dialect, whole, reading, files), files)


def check_recipe(recipe: ir.Recipe) -> None:
    """Refuses IR that no valid recipe compiles to, as a damaged plan may hold."""
    for included in _embedded(recipe).values():
        check_recipe(included)
    files = Files(_NO_CONTEXT, _analyse_included, _embedded(recipe))
    if _analyse(_as_source(recipe.write(), "the plan's recipe"), recipe.dialect, files).require() != recipe:
        message = "the plan's recipe holds a template or condition that no recipe compiles to; compile it again"
        raise Refusal(message, code="invalid_plan")


def _as_source(data: Any, name: str) -> Source:
    try:
        return Source.of(name, json.dumps(data, indent=2, ensure_ascii=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise Refusal(f"a recipe must be plain JSON data: {error}", code="invalid_recipe") from None


def _embedded(parent: ir.Recipe | ir.Node) -> dict[str, ir.Recipe]:
    """What the recipe's own includes hold, by their ids."""
    found: dict[str, ir.Recipe] = {}
    for node in ir.children_of(parent):
        found |= {node.id: node.recipe} if isinstance(node, ir.Include) else _embedded(node)
    return found


def _analyse(source: Source, dialect: Dialect, files: Files) -> Analysis:
    format = recipe_format(dialect)
    reading = Reading([], format.definitions)
    document = read_document(source, reading.findings)
    return _finish(source, dialect, reading.read(format.recipe, document, "a recipe"), reading, files)


def _analyse_included(source: Source, files: Files) -> tuple[ir.Recipe | None, tuple[Diagnostic, ...]]:
    analysis = _analyse(source, dialect_of(source.name), files)
    return analysis.recipe, analysis.diagnostics


def _with_files(analysis: Analysis, files: Files) -> Analysis:
    return structs.replace(analysis, diagnostics=(*analysis.diagnostics, *files.diagnostics), files=tuple(files.paths))


def _changed_settings(recipe: ir.Recipe, revision: Value) -> Iterator[Finding]:
    """A revision may be an edited copy of the whole recipe, of which only `steps` can take effect."""
    current = {"modelId": recipe.model or "auto", "effortLevel": recipe.effort}
    changed = [
        key
        for key, value in current.items()
        if key in revision.data and revision.data[key].plain() not in (value, "", None)
    ]
    if "inputs" in revision.data and (inputs := revision.data["inputs"].plain()):
        alone = analyse_data({"name": "inputs", "inputs": inputs, "steps": []}, dialect=recipe.dialect).recipe
        if alone is None or alone.inputs != recipe.inputs:
            changed.append("inputs")
    for key in changed:
        help = "remove it, and put the new value in the steps that need it"
        yield Finding(FORBIDDEN_KEY, revision.key_span(key), f"a revision cannot change `{key}`", help)


def _finish(source: Source, dialect: Dialect, document: Value | None, reading: Reading, files: Files) -> Analysis:
    findings, outline = reading.findings, None
    if document:
        try:
            outline = build_outline(source, dialect, document, reading, files, RULES)
        except Unreadable as error:
            findings = [error.finding]
        else:
            findings = [*_unsilenced(findings, outline), *_check(outline)]
    analysis = Analysis(None, diagnose(source, findings, files.context.ignored), outline)
    return structs.replace(analysis, recipe=outline.recipe) if outline and not analysis.errors else analysis


def _unsilenced(findings: list[Finding], outline: Outline) -> Iterator[Finding]:
    """The file was parsed before its nodes were known, so the parser's warnings go by where they stand."""
    quiet = [place for place in (outline.root, *outline.places) if IGNORE_KEY in place.fields]
    for finding in findings:
        around = (place for place in quiet if place.value.start <= finding.span[0] <= place.value.end)
        if finding.rule.severity == "error" or not any(finding.rule.code in place.ignored for place in around):
            yield finding


def _check(outline: Outline) -> Iterator[Finding]:
    for check in CHECKS:
        audible = (found for found in check.check(outline) if check.RULE.severity == "error" or not found.silenced)
        yield from islice(audible, MAX_PER_RULE)
