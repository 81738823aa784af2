"""Reads a scenario file, and checks it against its recipe."""

import os
from pathlib import Path
from typing import Any, Self

import msgspec

from wfc_compiler import ir
from wfc_compiler.diagnostics.report import Diagnostic, diagnose, render_text
from wfc_compiler.diagnostics.rule import quote
from wfc_compiler.errors import Refusal
from wfc_compiler.schema.shape_rules import INVALID_VALUE, MISSING_FIELD
from wfc_compiler.schema.shapes import Reading
from wfc_compiler.syntax.documents import read_document
from wfc_compiler.syntax.source import Source, Value, read_source
from wfc_runtime.testing.scenarios.fit import Fit, get
from wfc_runtime.testing.scenarios.fit import Mention as Mention
from wfc_runtime.testing.scenarios.scenario import Expect, Scenario
from wfc_runtime.testing.scenarios.scenario_format import SCENARIO
from wfc_runtime.workspace.discovery import shown


class Invalid(Refusal):
    def __init__(self, diagnostics: tuple[Diagnostic, ...]) -> None:
        super().__init__(f"{diagnostics[0].file} is not valid\n\n{render_text(diagnostics)}", code="invalid_scenario")
        self.diagnostics = diagnostics


class ScenarioFile:
    """Raises `Invalid` for what is wrong in the file itself, and later for what does not fit the recipe."""

    def __init__(self, source: Source) -> None:
        self.mentions: list[Mention] = []
        self._source = source
        self._reading = reading = Reading([])
        document = read_document(self._source, reading.findings)
        read = document and SCENARIO.read(document, "a scenario", reading)
        self._raise_errors()
        assert read is not None
        self._document = read

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(read_source(path, shown(path.absolute())))

    def recipe(self) -> str:
        """A path, if there is such a file beside this one, or else a name."""
        if "recipe" not in self._document.data:
            self._missing(self._document, "a scenario needs `recipe`", "add a path from this file's folder, or a name")
            self._raise_errors()
        name: str = self._document.data["recipe"].data
        beside = os.path.normpath((self._source.path or Path()).resolve().parent / name)
        return beside if os.path.isfile(beside) else name

    def blame_recipe(self, problem: str) -> Invalid:
        message, _, help = problem.partition("; ")
        self._reading.report(INVALID_VALUE, self._document.data["recipe"].span, message, help or "name another")
        return Invalid(diagnose(self._source, self._reading.findings))

    def scenarios(self, recipe: ir.Recipe, *, dry_run: bool = False) -> dict[str, Scenario]:
        """By case; a file without cases has one scenario, with no name. A dry run needs no inputs or expectations."""
        shared = self._document
        cases = get(shared, "cases").data or {"": shared}
        self.mentions = Fit(recipe, [shared, *get(shared, "cases").data.values()], self._reading).mentions
        self._raise_errors()
        required = [name for name, wanted in recipe.input_types.items() if wanted.default is None]
        scenarios = {}
        for name, case in cases.items():
            scenario = scenarios[name] = msgspec.convert(_overlay(shared, case), Scenario, strict=False)
            what = f"the case {quote(name)}" if name else "this scenario"
            if not dry_run and scenario.expect == Expect():
                self._missing(case, f"{what} expects nothing", "add at least `expect: {status: completed}`")
            for missing in () if dry_run else (key for key in required if key not in scenario.inputs):
                self._missing(shared, f"the input {quote(missing)} has no value", "add it under `inputs`")
        self._raise_errors()
        return scenarios

    def _missing(self, record: Value, message: str, help: str) -> None:
        self._reading.report(MISSING_FIELD, record.keys[0].span if record.keys else record.span, message, help)

    def _raise_errors(self) -> None:
        diagnostics = diagnose(self._source, self._reading.findings)
        if any(diagnostic.severity == "error" for diagnostic in diagnostics):
            raise Invalid(diagnostics)


def _overlay(shared: Value, case: Value) -> dict[str, Any]:
    """A case adds to each of the file's mappings, and replaces its other values."""
    merged = {key: value.plain() for key, value in shared.data.items() if key != "cases"}
    for key, value in case.plain().items():
        merged[key] = merged.get(key, {}) | value if isinstance(value, dict) else value
    return merged
