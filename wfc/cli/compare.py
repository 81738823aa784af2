"""`wfc compare`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import msgspec
import typer

from wfc.cli.options import AddDirs, Json, Workspace
from wfc.cli.output import print_json, print_note, print_result
from wfc.presentation.comparison import Compared, as_markdown, as_text
from wfc_compiler import ir
from wfc_compiler.errors import Refusal
from wfc_runtime.service.launch import find_target
from wfc_runtime.testing.compare.commit import Commit
from wfc_runtime.testing.compare.comparison import compare_recipes
from wfc_runtime.testing.scenarios.writing import dump_scenario, path_from, reference_to
from wfc_runtime.workspace.discovery import Found, find_recipe, select_recipes, shown
from wfc_runtime.workspace.project import Project
from wfc_runtime.workspace.recipe_files import PLAN_SUFFIX, RECIPES_FOLDER, recipes_in, stem_of


class _Side(NamedTuple):
    recipe: ir.Recipe | None = None
    reference: str | None = None  # How a scenario names it.
    note: str | None = None


def compare(
    recipes: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="OLD NEW",
            help="Two recipes or plans. With --base, any recipes or folders; by default all of the project's.",
        ),
    ] = None,
    base: Annotated[
        str | None, typer.Option(metavar="GIT-REF", help="Compare recipes with how they were in this commit.")
    ] = None,
    witness: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Print a scenario for the difference with this number.")
    ] = None,
    format: Annotated[
        Literal["text", "markdown", "json"], typer.Option(help="Markdown suits a pull request.")
    ] = "text",
    as_json: Json = False,
    workspace: Workspace = Path(),
    add_dirs: AddDirs = None,
) -> None:
    """Say what a change to a recipe does: what was edited, and what became possible or impossible. Nothing is run.

    \b
    Example:
      wfc compare --base origin/main --format markdown
    """
    project, names, format = Project(workspace, add_dirs), recipes or [], "json" if as_json else format
    if base is not None:
        pairs = list(_since(project, Commit(project, base), names))
    elif len(names) == 2:
        pairs = [(_side(project, names[0]), _side(project, names[1]))]
    else:
        raise Refusal("name two recipes or plans, OLD and NEW, or a commit with --base", code="usage")
    changed: list[Compared] = []
    for old, new in pairs:
        if old.recipe != new.recipe:
            first = 1 + sum(len(each.comparison.differences) for each in changed)
            comparison = compare_recipes(old.recipe, new.recipe)
            changed.append(Compared(comparison, old.reference, new.reference, first, old.note))
    if witness:
        _print_witness(changed, witness, format == "json")
    elif format == "json":
        print_json({"recipes": [_document(each) for each in changed]})
    else:
        print_result("\n\n".join(map(as_text if format == "text" else as_markdown, changed)) or "No recipe differs.")
        if format == "text" and any(each.comparison.differences for each in changed):
            print_note("\nAdd --witness N to see a difference as a scenario.")


def _side(project: Project, name: str) -> _Side:
    if name.endswith(PLAN_SUFFIX):
        return _Side(find_target(project, name).plan.recipe, name)
    return _found_side(find_recipe(project, name, fall_back=False))


def _found_side(found: Found) -> _Side:
    return _Side(found.analysis.require(), reference_to(found, Path()))


def _since(project: Project, commit: Commit, names: Sequence[str]) -> Iterator[tuple[_Side, _Side]]:
    """Recipes are matched by folder and stem, so one that became a `.wfc` recipe is still the same one."""
    own = project.workspace / RECIPES_FOLDER
    are_all_gone = not (names or recipes_in(own)) and commit.recipes_in(own)
    found, folders = ([], [own]) if are_all_gone else select_recipes(project, names)
    for each in found:
        if not commit.holds(each.path):
            raise Refusal(f"{shown(each.path)} is not in the repository; compare it as OLD NEW", code="usage")
        same_stem = commit.recipes_in(each.path.parent).get(stem_of(each.path))
        old = each.path if each.origin == "file" and not folders and each.path in commit else same_stem
        yield _committed_side(commit, old) if old else _Side(), _found_side(each)
    for folder in folders:
        gone = (path for stem, path in commit.recipes_in(folder).items() if stem not in recipes_in(folder))
        yield from ((_committed_side(commit, path), _Side()) for path in gone)


def _committed_side(commit: Commit, path: Path) -> _Side:
    """The change under review may be the one that mends it."""
    analysis, note = commit.analyse(path), None
    if analysis.recipe is None:
        error = analysis.errors[0]
        note = f"it is compared with nothing, since {error.file} is not valid: {error.message}"
    return _Side(analysis.recipe, path_from(Path(), path), note)


def _print_witness(changed: Sequence[Compared], wanted: int, as_json: bool) -> None:
    witnesses = {number: each.witness(difference) for each in changed for number, difference in each.numbered()}
    if wanted not in witnesses:
        raise Refusal(f"there is no difference {wanted}; there are {len(witnesses)}", code="not_found")
    return print_json(witnesses[wanted]) if as_json else print_result(dump_scenario(witnesses[wanted]).rstrip("\n"))


def _document(compared: Compared) -> dict[str, object]:
    comparison = compared.comparison
    differences = [
        {
            "number": number,
            "change": "possible" if each.is_new else "impossible",
            "topic": each.topic,
            "message": each.message,
            "witness": compared.witness(each),
        }
        for number, each in compared.numbered()
    ]
    old, new = (each._asdict() for each in comparison.sessions)
    return {
        "name": comparison.name,
        "old": compared.old,
        "new": compared.new,
        "differences": differences,
        "unexplored": comparison.unexplored,
        "note": compared.note,
        "sessions": {"old": old, "new": new},
        **msgspec.structs.asdict(comparison.edits),
    }
