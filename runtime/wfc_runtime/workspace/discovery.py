"""Finds recipes by name or path: the project's, then the user's, then shared folders', then the bundled ones."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, Literal

from msgspec import Struct

from wfc_compiler.analysis.files import dialect_of
from wfc_compiler.analysis.pipeline import Analysis, analyse
from wfc_compiler.diagnostics.rule import did_you_mean, either, quote
from wfc_compiler.errors import Refusal
from wfc_compiler.machine.plan import Plan
from wfc_compiler.syntax.source import read_source, source_from
from wfc_runtime.config import user_config_path
from wfc_runtime.workspace.project import Project
from wfc_runtime.workspace.recipe_files import (
    BUNDLED_RECIPES,
    PLAN_SUFFIX,
    RECIPES_FOLDER,
    SUFFIXES,
    recipes_in,
    stem_of,
)

Origin = Literal["project", "user", "shared", "bundled", "file"]


class Found(Struct, frozen=True):
    path: Path
    origin: Origin
    analysis: Analysis
    notes: list[str] = []  # What the user should hear of other files with the same name.

    @property
    def name(self) -> str:
        return stem_of(Path(shown(self.path)))


def shown(path: Path) -> str:
    """A path as the user would type it here."""
    here = Path.cwd()
    short = path.relative_to(here) if path.is_relative_to(here) else path
    return os.fsencode(short).decode(errors="replace")


def find_recipe(project: Project, name_or_path: str, fall_back: bool = True) -> Found:
    """The recipe in a file, or the first valid one with a name. If none with that name is valid, the first.

    A name is a file's stem or, failing that, the `name` inside it, which is what a run is shown under.
    """
    if path := _existing(project, name_or_path, os.path.isfile):
        if path.name.endswith(PLAN_SUFFIX):
            raise Refusal(f"{shown(path)} is a compiled plan; name its recipe instead", code="usage")
        return _load(project, [path], "file")
    candidates = _candidates(project)
    if named := candidates.get(name_or_path):
        return _choose(project, named if fall_back else named[:1])
    if folder := _existing(project, name_or_path, os.path.isdir):
        raise Refusal(f"{shown(folder)} is a folder; name one recipe", code="usage")
    if titled := [f for f in list_recipes(project) if f.analysis.recipe and f.analysis.recipe.name == name_or_path]:
        if len(titled) == 1:
            return titled[0]
        raise Refusal(
            f"several recipes have the name {quote(name_or_path)}; use {either(f.name for f in titled)}",
            code="ambiguous",
        )
    help = did_you_mean(stem_of(Path(name_or_path)), candidates, "`wfc recipes` lists the names")
    raise Refusal(f"there is no file or recipe called {quote(name_or_path)}; {help}", code="not_found")


def read_recipe(project: Project, stream: BinaryIO, path: Path) -> Found:
    """The recipe in a stream, as if it were saved at `path`."""
    return Found(path, "file", analyse(source_from(stream, path), project.context))


def list_recipes(project: Project) -> list[Found]:
    """What `find_recipe` gives for each name."""
    return [_choose(project, candidates) for _, candidates in sorted(_candidates(project).items())]


def select_recipes(project: Project, targets: Sequence[str]) -> tuple[list[Found], list[Path]]:
    """The recipes that files, folders and names stand for, and which were folders. By default, the project's."""
    found: list[Found] = []
    folders = []
    for target in targets or [""]:
        folder = _as_folder(project, target) if targets else project.workspace / RECIPES_FOLDER
        if folder is None:
            # Whoever checks a recipe by name wants its errors, and not a namesake's clean report.
            found.append(find_recipe(project, target, fall_back=False))
            continue
        if not (stems := recipes_in(folder)):
            raise Refusal(
                f"there is no recipe in {shown(folder)}; their names end in {', '.join(SUFFIXES)}", code="not_found"
            )
        folders.append(folder)
        found += [_load(project, paths, "file" if targets else "project") for paths in stems.values()]
    return list({recipe.path.resolve(): recipe for recipe in found}.values()), folders


def stale_plan_note(project: Project, plan_path: Path, plan: Plan) -> str | None:
    """A warning, if the recipe beside the plan, or else the project's of that name, no longer compiles to it."""
    stem = plan_path.name.removesuffix(PLAN_SUFFIX)
    for folder in (plan_path.parent, project.workspace / RECIPES_FOLDER):
        if paths := recipes_in(folder).get(stem):
            if analyse(read_source(paths[0]), project.context).recipe == plan.recipe:
                return None
            return (
                f"{shown(paths[0])} has changed since {shown(plan_path)} was compiled; `wfc compile` updates the plan"
            )
    return None


def _existing(project: Project, text: str, exists: Callable[[Path], bool]) -> Path | None:
    return next((path for path in (Path(text).absolute(), project.workspace / text) if text and exists(path)), None)


def _as_folder(project: Project, target: str) -> Path | None:
    """A folder stands for its recipes, or a workspace for those under .kiro. One with neither may be a namesake."""
    if not (folder := _existing(project, target, os.path.isdir)):
        return None
    filled = next((path for path in (folder, folder / RECIPES_FOLDER) if recipes_in(path)), None)
    return filled or (None if target in _candidates(project) else folder)


def recipe_folders(project: Project) -> Iterator[tuple[Path, Origin]]:
    yield project.workspace / RECIPES_FOLDER, "project"
    yield Path.home() / RECIPES_FOLDER, "user"
    for folder in project.config.recipe_dirs:
        yield user_config_path().parent / os.path.expanduser(folder), "shared"
    yield BUNDLED_RECIPES, "bundled"


def _candidates(project: Project) -> dict[str, list[tuple[list[Path], Origin]]]:
    candidates: dict[str, list[tuple[list[Path], Origin]]] = {}
    seen = set()  # The workspace may be the home folder.
    for folder, origin in recipe_folders(project):
        if (real := os.path.realpath(folder)) not in seen:
            seen.add(real)
            for stem, paths in recipes_in(folder).items():
                candidates.setdefault(stem, []).append((paths, origin))
    return candidates


def _choose(project: Project, candidates: list[tuple[list[Path], Origin]]) -> Found:
    invalid: list[Found] = []
    for paths, origin in candidates:
        found = _load(project, paths, origin)
        if found.analysis.recipe:
            for higher in invalid:
                error = higher.analysis.errors[0]
                reason = f"{error.file} is not valid (line {error.line}: {error.message})"
                found.notes.extend([*higher.notes, f"{reason}, so the {origin} recipe {shown(found.path)} is used"])
            return found
        invalid.append(found)
    return invalid[0]


def _load(project: Project, paths: list[Path], origin: Origin) -> Found:
    winner, *losers = paths
    # A Kiro recipe beside a `.wfc` one is no conflict: it is what Kiro runs.
    rivals = [loser for loser in losers if dialect_of(loser.name) == dialect_of(winner.name)]
    notes = [f"{shown(rival)} conflicts with {winner.name}, which is used instead" for rival in rivals]
    return Found(winner, origin, analyse(read_source(winner, shown(winner)), project.context), notes)
