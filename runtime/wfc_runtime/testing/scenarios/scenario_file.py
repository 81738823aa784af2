"""Reads a scenario file, and checks it against its recipe."""

import os
import posixpath
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, get_args

import msgspec

from wfc_compiler import ir
from wfc_compiler.diagnostics.report import Diagnostic, diagnose, render_text
from wfc_compiler.diagnostics.rule import did_you_mean, either, quote
from wfc_compiler.errors import Refusal
from wfc_compiler.schema.shape_rules import INVALID_VALUE, MISSING_FIELD
from wfc_compiler.schema.shapes import Reading
from wfc_compiler.syntax.documents import read_document
from wfc_compiler.syntax.source import Source, Value, read_source
from wfc_runtime.messages import Capability
from wfc_runtime.testing.scenarios.scenario import Expect, Scenario
from wfc_runtime.testing.scenarios.scenario_format import SCENARIO
from wfc_runtime.workspace.discovery import shown

_NOTHING = Value({}, 0, 0)
_LOOP = ("failed", "unresolved", "again", "met", "cap", "stale", "waived", "won")
_LEAF = ("started", "failed", "unresolved", "won")
# Any other outcome would pass a `never` for nothing.
_OUTCOMES = {
    "step": (*_LEAF, "completed", "waiting"),
    "watch": (*_LEAF, "idle", "activity", "terminal", "timeout"),
    "repeat": _LOOP,
    "parallel": ("completed", "failed", "won"),
    "sequence": ("won",),
}


class Invalid(Refusal):
    def __init__(self, diagnostics: tuple[Diagnostic, ...]) -> None:
        super().__init__(f"{diagnostics[0].file} is not valid\n\n{render_text(diagnostics)}", code="invalid_scenario")
        self.diagnostics = diagnostics


class Mention(NamedTuple):
    """Where a scenario names a part of its recipe."""

    kind: Literal["input", "node"]
    name: Value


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
        self._kinds: dict[str, str] = {}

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
        cases = _get(shared, "cases").data or {"": shared}
        self._kinds = {node.id: ir.kind_of(node) for node in ir.descendants(recipe)}
        parts = [shared, *cases.values()]
        for part in parts:
            for control in _get(part, "controls").data:
                self._kinds |= _declared(_get(control, "steps").plain())
        for part in parts:
            self._check(part, recipe)
        self._raise_errors()
        scenarios = {}
        for name, case in cases.items():
            scenario = scenarios[name] = msgspec.convert(_overlay(shared, case), Scenario, strict=False)
            what = f"the case {quote(name)}" if name else "this scenario"
            if not dry_run and scenario.expect == Expect():
                self._missing(case, f"{what} expects nothing", "add at least `expect: {status: completed}`")
            for missing in () if dry_run else (key for key in recipe.inputs if key not in scenario.inputs):
                self._missing(shared, f"the input {quote(missing)} has no value", "add it under `inputs`")
        self._raise_errors()
        return scenarios

    def _check(self, part: Value, recipe: ir.Recipe) -> None:
        for name in _get(part, "inputs").keys:
            self.mentions.append(Mention("input", name))
            self._require(name, recipe.inputs, "input")
        expect = _get(part, "expect")
        for name in (*_get(part, "steps").keys, *_get(part, "replies").keys, *_get(expect, "prompts").keys):
            self._require_node(name, "step")
        for name in _get(part, "watches").keys:
            self._require_node(name, "watch")
        for name in _get(expect, "order").data:
            self._require_node(name, "step", "watch")
        for key in ("count", "nodes", "errors", "outcomes", "never"):
            for name in _get(expect, key).keys:
                self._require_node(name)
        for node, kinds in (*_get(expect, "outcomes").data.items(), *_get(expect, "never").data.items()):
            possible = _OUTCOMES.get(self._kinds.get(node, ""))
            for kind in kinds.data:
                if possible and kind.data not in possible:
                    message = f"{quote(kind.data)} is no outcome of a {self._kinds[node]}"
                    self._reading.report(INVALID_VALUE, kind.span, message, f"use {either(possible)}")
        for control in _get(part, "controls").data:
            if "node" in control.data:
                self._require_node(control.data["node"])
            if "during" in control.data:
                self._require_node(control.data["during"], "step", "watch")
        self._check_paths(_get(part, "files"))
        for work in _scripted_work(part):
            self._check_paths(_get(work, "writes"))
            if (asks := work.data.get("asks")) and asks.data.partition(":")[0] not in get_args(Capability):
                help = f"write CAPABILITY:SUBJECT, with {either(get_args(Capability))}"
                self._reading.report(INVALID_VALUE, asks.span, f"{quote(asks.data)} names no capability", help)

    def _require_node(self, name: Value, *kinds: str) -> None:
        self.mentions.append(Mention("node", name))
        kind = self._kinds.get(name.data)
        if kind and kinds and kind not in kinds:
            message = f"{quote(name.data)} is a {kind}, not a {' or '.join(kinds)}"
            help = "steps go under `steps`, and watches under `watches`; containers are not scripted"
            self._reading.report(INVALID_VALUE, name.span, message, help)
        else:
            known = [node for node, kind in self._kinds.items() if not kinds or kind in kinds]
            self._require(name, known, " or ".join(kinds) or "node")

    def _require(self, name: Value, known: Collection[str], what: str) -> None:
        if name.data not in known:
            help = did_you_mean(name.data, known, f"use {either([*known][:20])}" if known else "remove it")
            self._reading.report(INVALID_VALUE, name.span, f"the recipe has no {what} {quote(name.data)}", help)

    def _check_paths(self, files: Value) -> None:
        for path in files.keys:
            if posixpath.normpath(path.data).split("/")[0] in ("", ".", ".."):
                message = f"{quote(path.data)} is not a file inside the scratch workspace"
                self._reading.report(INVALID_VALUE, path.span, message, "give a relative path that stays inside it")

    def _missing(self, record: Value, message: str, help: str) -> None:
        self._reading.report(MISSING_FIELD, record.keys[0].span if record.keys else record.span, message, help)

    def _raise_errors(self) -> None:
        diagnostics = diagnose(self._source, self._reading.findings)
        if any(diagnostic.severity == "error" for diagnostic in diagnostics):
            raise Invalid(diagnostics)


def _get(record: Value, key: str) -> Value:
    value: Value = record.data.get(key, _NOTHING)
    return value


def _scripted_work(part: Value) -> Iterator[Value]:
    for script in (*_get(part, "steps").data.values(), *_get(part, "watches").data.values()):
        yield from script.data


def _declared(nodes: Any) -> dict[str, str]:
    """The ids and types in a revision, which is checked only once it is sent."""
    found: dict[str, str] = {}
    for node in nodes if isinstance(nodes, list) else ():
        if isinstance(node, dict):
            found |= {str(node.get("id")): str(node.get("type"))} | _declared(node.get("steps", node.get("branches")))
    return found


def _overlay(shared: Value, case: Value) -> dict[str, Any]:
    """A case adds to each of the file's mappings, and replaces its other values."""
    merged = {key: value.plain() for key, value in shared.data.items() if key != "cases"}
    for key, value in case.plain().items():
        merged[key] = merged.get(key, {}) | value if isinstance(value, dict) else value
    return merged
