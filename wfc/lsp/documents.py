"""The editor's files, as they are typed, and what the compiler makes of each."""

import contextlib
import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from wfc.lsp.repair import repaired
from wfc_compiler.analysis.context import Context
from wfc_compiler.analysis.outline import Outline
from wfc_compiler.analysis.pipeline import Analysis, analyse
from wfc_compiler.diagnostics.report import Diagnostic
from wfc_compiler.errors import Refusal
from wfc_compiler.syntax.source import Source, read_source
from wfc_runtime.config import FILE_NAME
from wfc_runtime.service.settings_check import check_file, is_settings_file
from wfc_runtime.testing.scenarios.scenario_file import Invalid, Mention, ScenarioFile
from wfc_runtime.testing.scenarios.suite import is_scenario
from wfc_runtime.workspace.discovery import find_recipe
from wfc_runtime.workspace.project import Project
from wfc_runtime.workspace.recipe_files import is_recipe, own_files


class CheckedScenario(NamedTuple):
    diagnostics: tuple[Diagnostic, ...]
    recipe: Path | None = None
    mentions: tuple[Mention, ...] = ()


class Documents:
    """Each source is named by its absolute path, so that a diagnostic says which document it is for."""

    def __init__(self) -> None:
        self.folders: list[Path] = []
        self.open: dict[Path, str] = {}
        self._projects: dict[Path, Project] = {}
        self._analyses: dict[Path, Analysis] = {}

    def change(self, path: Path, text: str | None) -> None:
        """None closes the document."""
        if text is None:
            self.open.pop(path, None)
        else:
            self.open[path] = text
        self._analyses.clear()

    def reload(self) -> None:
        """Something on disk has changed."""
        self._projects.clear()
        self._analyses.clear()
        self.__dict__.pop("_saved", None)

    def source(self, path: Path) -> Source:
        if path not in self.open:
            return read_source(path)
        source = Source.of(str(path), self.open[path])
        source.path = path
        return source

    def project(self, path: Path) -> Project:
        """The nearest project around the file, without leaving the editor's folder that holds it."""
        outer = max((folder for folder in self.folders if path.is_relative_to(folder)), default=None)
        around = [folder for folder in path.parents if outer is None or folder.is_relative_to(outer)]
        marked = (folder for folder in around if (folder / ".kiro").is_dir() or (folder / FILE_NAME).is_file())
        folder = next(marked, outer or path.parent)
        if folder not in self._projects:
            self._projects[folder] = Project(folder)
            self._projects[folder].tolerate_broken_config()
        return self._projects[folder]

    def context(self, path: Path) -> Context:
        return structs.replace(self.project(path).context, unsaved=self.open)

    def analysis(self, recipe: Path) -> Analysis:
        if recipe not in self._analyses:
            self._analyses[recipe] = analyse(self.source(recipe), self.context(recipe))
        return self._analyses[recipe]

    def outline(self, recipe: Path) -> Outline | None:
        """As much of it as can be made out, even if a line is half typed."""
        if outline := self.analysis(recipe).outline:
            return outline
        source = repaired(self.source(recipe))
        return analyse(source, self.context(recipe)).outline if source else None

    def recipes(self) -> list[Path]:
        return sorted(path for path in {*self._saved, *self.open} if is_recipe(path.name))

    def scenarios(self) -> list[Path]:
        return sorted(path for path in {*self._saved, *self.open} if is_scenario(path.name))

    def recipes_naming(self, path: Path) -> Iterator[Path]:
        """The recipes that have the file as a prompt file or an include."""
        for recipe in self.recipes():
            with contextlib.suppress(Refusal):
                if path.name in self.source(recipe).text and path in self.analysis(recipe).files:
                    yield recipe

    def scenario(self, path: Path) -> CheckedScenario:
        try:
            file = ScenarioFile(self.source(path))
            recipe = self.find_recipe(path, file)
        except Invalid as invalid:
            return CheckedScenario(invalid.diagnostics)
        diagnostics: tuple[Diagnostic, ...] = ()
        try:
            # A recipe with errors has them shown in its own file, and may have lost nodes that this one names.
            if recipe and (outline := self.analysis(recipe).outline):
                file.scenarios(outline.recipe)
        except Invalid as invalid:
            diagnostics = invalid.diagnostics if recipe and self.analysis(recipe).recipe else ()
        return CheckedScenario(diagnostics, recipe, tuple(file.mentions))

    def find_recipe(self, scenario: Path, file: ScenarioFile) -> Path | None:
        """None if the scenario is of a compiled plan."""
        name = file.recipe()
        if os.path.isfile(name):
            return Path(name) if is_recipe(name) else None
        try:
            return find_recipe(self.project(scenario), name, fall_back=False).path
        except Refusal as refusal:
            raise file.blame_recipe(str(refusal)) from None

    def diagnostics(self, path: Path) -> list[Diagnostic]:
        if is_scenario(path.name):
            return list(self.scenario(path).diagnostics)
        if is_settings_file(path) and not is_recipe(path.name):
            return check_file(path, self.project(path), self.source(path))
        recipes = [path] if is_recipe(path.name) else self.recipes_naming(path)
        found = (each for recipe in recipes for each in self.analysis(recipe).diagnostics if each.file == str(path))
        return list(dict.fromkeys(found))

    @cached_property
    def _saved(self) -> list[Path]:
        return [path for folder in self.folders for path in own_files(folder, _is_recipe_or_scenario)]


def _is_recipe_or_scenario(name: str) -> bool:
    return is_recipe(name) or is_scenario(name)
