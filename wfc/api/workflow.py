"""Checks and compiles recipes."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from wfc_compiler import ir
from wfc_compiler.analysis.pipeline import Analysis, analyse_data
from wfc_compiler.diagnostics.report import Diagnostic
from wfc_compiler.emit.diagrams import draw_recipe
from wfc_compiler.emit.module import render_module
from wfc_compiler.errors import Refusal
from wfc_compiler.machine.plan import Plan, make_plan
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.service.launch import Target, find_target
from wfc_runtime.workspace.discovery import find_recipe
from wfc_runtime.workspace.project import Project

StrPath = str | os.PathLike[str]
Recipe = StrPath | Mapping[str, Any]


class Workflow:
    """A compiled recipe in its workspace. Any number of runs can share one."""

    def __init__(self, target: Target, project: Project) -> None:
        self._target, self._project = target, project
        target.plan.prepare()
        self.plan: Plan = target.plan.compiled
        self.name: str = self.plan.recipe.name
        self.inputs: Mapping[str, str] = self.plan.recipe.input_hints  # Each with its hint, or its type's name.
        self.input_schema: Mapping[str, Any] = self.plan.recipe.input_schema
        self.nodes: Mapping[str, ir.Node] = target.plan.nodes  # By id, in declaration order.

    def __repr__(self) -> str:
        return f"<Workflow {self.name!r} in {self._project.workspace}>"

    def module(self) -> str:
        """The machines as `transitions` code, as `wfc compile` writes them."""
        return render_module(self.plan)

    def diagram(self, language: Literal["mermaid", "dot"] = "mermaid") -> str:
        """The picture that `wfc graph` prints."""
        return draw_recipe(self.plan.recipe).render(language)


def validate(recipe: Recipe, *, workspace: StrPath = ".", add_dirs: Iterable[StrPath] = ()) -> Sequence[Diagnostic]:
    """Every error and warning in a recipe: a file, a discovered name, or plain data."""
    project = _project(workspace, add_dirs)
    if isinstance(recipe, Mapping):
        return _analyse(recipe, project).diagnostics
    return find_recipe(project, os.fspath(recipe), fall_back=False).analysis.diagnostics


def compile(recipe: Recipe, *, workspace: StrPath = ".", add_dirs: Iterable[StrPath] = ()) -> Workflow:
    """Compile a recipe, or load a plan's file. If it is not valid, `Refusal` is raised with its errors."""
    project = _project(workspace, add_dirs)
    if isinstance(recipe, Mapping):
        return Workflow(Target(LoadedPlan(make_plan(_analyse(recipe, project).require()))), project)
    return Workflow(find_target(project, os.fspath(recipe)), project)


def _project(workspace: StrPath, add_dirs: Iterable[StrPath]) -> Project:
    folders = [Path(workspace), *map(Path, add_dirs)]
    for folder in folders:
        if not folder.is_dir():
            raise Refusal(f"there is no folder {folder}", code="missing_workspace")
    return Project(folders[0], folders[1:])


def _analyse(recipe: Mapping[str, Any], project: Project) -> Analysis:
    return analyse_data(dict(recipe), project.context, dialect="wfc")
