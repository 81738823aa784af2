"""Finds scenario files, runs their scenarios and keeps count of what they reach."""

import os
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from wfc_compiler.diagnostics.report import Diagnostic
from wfc_compiler.diagnostics.rule import did_you_mean, either, quote
from wfc_compiler.errors import Refusal
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.service.launch import find_target
from wfc_runtime.testing.scenarios.expectations import Mismatch, mismatches, trace
from wfc_runtime.testing.scenarios.outcomes import Outcome
from wfc_runtime.testing.scenarios.play import play
from wfc_runtime.testing.scenarios.scenario import Scenario
from wfc_runtime.testing.scenarios.scenario_file import Invalid, ScenarioFile
from wfc_runtime.workspace.discovery import shown
from wfc_runtime.workspace.project import Project
from wfc_runtime.workspace.recipe_files import own_files

SUFFIXES = (".scenario.yaml", ".scenario.yml", ".scenario.json")


class Case(Struct, frozen=True):
    file: str
    name: str  # Empty in a file that has no `cases`.
    plan: LoadedPlan
    scenario: Scenario


class Result(Struct):
    file: str
    case: str
    status: Literal["passed", "failed", "invalid"]
    seconds: float = 0
    mismatches: list[Mismatch] = []
    trace: list[str] = []
    error: str | None = None  # Why it is invalid.
    diagnostics: tuple[Diagnostic, ...] = ()

    @property
    def title(self) -> str:
        return f"{self.file}::{self.case}" if self.case else self.file

    def explanation(self) -> str:
        lines = []
        for mismatch in self.mismatches:
            actual = mismatch.actual.strip("\n").replace("\n", "\n          │ ")
            lines += [mismatch.what, f"  expected: {mismatch.expected}", f"  actual:   {actual}"]
        return self.error or "\n".join([*lines, "trace", *(f"  {line}" for line in self.trace)])


class Suite:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._named: dict[str, LoadedPlan] = {}
        self._by_digest: dict[str, LoadedPlan] = {}  # So that two names for one recipe share its coverage.
        self.reached: defaultdict[LoadedPlan, set[Outcome]] = defaultdict(set)  # By the scenarios that pass.

    def load(self, path: Path) -> list[Case]:
        """Raises `Refusal` if the file or its recipe is not valid."""
        file = ScenarioFile.read(path)
        name = file.recipe()
        if name not in self._named:
            try:
                plan = find_target(self._project, name).plan
            except Refusal as refusal:
                # The recipe's own errors take several lines, and point into its own file.
                raise refusal if "\n" in str(refusal) else file.blame_recipe(str(refusal)) from None
            self._named[name] = self._by_digest.setdefault(plan.digest, plan)
        plan = self._named[name]
        return [Case(shown(path.absolute()), case, plan, s) for case, s in file.scenarios(plan.recipe).items()]

    def run(self, case: Case) -> Result:
        began = time.perf_counter()
        try:
            played = play(case.plan, case.scenario)
        except Refusal as refusal:
            return Result(case.file, case.name, "invalid", error=str(refusal))
        wrong = list(mismatches(case.scenario.expect, played))
        self.reached[case.plan] |= set() if wrong else played.outcomes
        seconds = time.perf_counter() - began
        return Result(
            case.file, case.name, "failed" if wrong else "passed", seconds, wrong, trace(played) if wrong else []
        )

    def run_all(self, targets: Sequence[str]) -> Iterator[Result]:
        """Each target is a folder, a file or `FILE::CASE`. With none, the workspace."""
        for path, wanted in _select(self._project, targets):
            try:
                cases = self.load(path)
            except Refusal as refusal:
                diagnostics = refusal.diagnostics if isinstance(refusal, Invalid) else ()
                yield Result(shown(path), "", "invalid", error=str(refusal), diagnostics=diagnostics)
                continue
            require_case(path, wanted, [case.name for case in cases])
            yield from (self.run(case) for case in cases if wanted in ("", case.name))


def is_scenario(name: str) -> bool:
    return name.endswith(SUFFIXES) and not name.startswith(".")


def locate(project: Project, target: str) -> tuple[Path, str]:
    """The path and the case that `PATH` or `PATH::CASE` names."""
    name, _, case = target.partition("::")
    for path in (Path(name).absolute(), project.workspace / name):
        if os.path.exists(path):
            return path, case
    raise Refusal(f"there is no file or folder {quote(name)}", code="not_found")


def require_case(path: Path, wanted: str, names: Sequence[str]) -> None:
    if wanted and wanted not in names:
        help = did_you_mean(wanted, names, f"use {either(names)}") if any(names) else "it has no `cases`"
        raise Refusal(f"{shown(path)} has no case {quote(wanted)}; {help}", code="not_found")


def _select(project: Project, targets: Sequence[str]) -> list[tuple[Path, str]]:
    selected = []
    for path, case in [locate(project, target) for target in targets] or [(project.workspace, "")]:
        files = sorted(own_files(path, is_scenario)) if path.is_dir() else [path]
        if not files:
            raise Refusal(
                f"there is no *{SUFFIXES[0]} file in {shown(path)}; "
                "`wfc explore RECIPE --write-scenarios DIR` writes some to start from",
                code="not_found",
            )
        selected += [(file, case) for file in files]
    return list(dict.fromkeys(selected))
