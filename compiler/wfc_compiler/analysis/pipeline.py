"""The front end from end to end: source, positioned values, IR, checks."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

from msgspec import Struct, structs

from wfc_compiler import ir
from wfc_compiler.analysis.builder import build_outline
from wfc_compiler.analysis.checks import CHECKS
from wfc_compiler.analysis.outline import Context, Outline
from wfc_compiler.analysis.unparse import recipe_data
from wfc_compiler.diagnostics.report import Diagnostic, diagnose, render_text
from wfc_compiler.diagnostics.rule import MAX_PER_RULE, Finding, Unreadable
from wfc_compiler.errors import Refusal
from wfc_compiler.schema.recipe_format import RECIPE, REVISION
from wfc_compiler.schema.records import IGNORE_KEY
from wfc_compiler.schema.shape_rules import FORBIDDEN_KEY
from wfc_compiler.schema.shapes import Reading
from wfc_compiler.syntax.documents import read_document
from wfc_compiler.syntax.source import Source, Value

__all__ = ["Analysis", "Context", "analyse", "analyse_data", "analyse_revision", "check_recipe"]

_NO_CONTEXT = Context()


class Analysis(Struct, frozen=True):
    recipe: ir.Recipe | None  # None if there is any error.
    diagnostics: tuple[Diagnostic, ...]

    @property
    def errors(self) -> tuple[Diagnostic, ...]:
        return tuple(diagnostic for diagnostic in self.diagnostics if diagnostic.severity == "error")

    def require(self) -> ir.Recipe:
        if self.recipe is None:
            raise Refusal(f"{self.errors[0].file} is not valid\n\n{render_text(self.errors)}", code="invalid_recipe")
        return self.recipe


def analyse(source: Source, context: Context = _NO_CONTEXT) -> Analysis:
    reading = Reading([])
    document = read_document(source, reading.findings)
    return _finish(source, context, reading.read(RECIPE, document, "a recipe"), reading)


def analyse_data(data: Any, context: Context = _NO_CONTEXT, name: str = "<recipe>") -> Analysis:
    """A recipe given as plain data. Its diagnostics point into that data written out as JSON."""
    try:
        text = json.dumps(data, indent=2, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise Refusal(f"a recipe must be plain JSON data: {error}", code="invalid_recipe") from None
    return analyse(Source.of(name, text), context)


def analyse_revision(recipe: ir.Recipe, keep: int, source: Source, context: Context = _NO_CONTEXT) -> Analysis:
    """`recipe`'s first `keep` top-level nodes, followed by the `steps` of `source`."""
    reading = Reading([])
    document = read_document(source, reading.findings)
    revision = reading.read(REVISION, document, "a revision")
    if document and revision:
        reading.findings += _changed_settings(recipe, document)
    kept = Value.unplaced(recipe_data(structs.replace(recipe, children=recipe.children[:keep])))
    whole = revision and reading.read(RECIPE, kept, "a recipe")
    if revision and whole and "steps" in revision.data:
        whole.data["steps"].data += revision.data["steps"].data
    return _finish(source, context, whole, reading)


def check_recipe(recipe: ir.Recipe) -> None:
    """Refuses IR that no valid recipe compiles to, as a plan edited by hand may hold."""
    if analyse_data(recipe_data(recipe), name="the plan's recipe").require() != recipe:
        raise Refusal(
            "the plan's recipe holds a template or condition that no recipe compiles to; compile it again",
            code="invalid_plan",
        )


def _changed_settings(recipe: ir.Recipe, revision: Value) -> Iterator[Finding]:
    """A revision may be an edited copy of the whole recipe, of which only `steps` can take effect."""
    current = {"inputs": recipe.inputs, "modelId": recipe.model or "auto", "effortLevel": recipe.effort}
    for key, value in current.items():
        if key in revision.data and (revision.data[key].plain() or value) != value:
            help = "remove it, and put the new value in the steps that need it"
            yield Finding(FORBIDDEN_KEY, revision.key_span(key), f"a revision cannot change `{key}`", help)


def _finish(source: Source, context: Context, document: Value | None, reading: Reading) -> Analysis:
    findings, recipe = reading.findings, None
    if document:
        try:
            outline = build_outline(source, context, document, reading)
        except Unreadable as error:
            findings = [error.finding]
        else:
            recipe, findings = outline.recipe, [*_unsilenced(findings, outline), *_check(outline)]
    analysis = Analysis(recipe, diagnose(source, findings, context.ignored))
    return Analysis(None, analysis.diagnostics) if analysis.errors else analysis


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
