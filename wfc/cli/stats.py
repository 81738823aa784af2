"""`wfc stats`."""

from pathlib import Path
from typing import Annotated

import typer

from wfc.cli.options import Database, Json, Workspace
from wfc.cli.output import print_json, print_note, print_result, print_table
from wfc.presentation import statistics, wording
from wfc_compiler.errors import Refusal
from wfc_compiler.text import one_line
from wfc_runtime.service.statistics import RecipeStats
from wfc_runtime.workspace.discovery import find_recipe
from wfc_runtime.workspace.project import Project


def stats(
    recipe: Annotated[
        str | None, typer.Argument(metavar="RECIPE", help="A recipe's name or file. By default, all that have run.")
    ] = None,
    workspace: Workspace = Path(),
    db: Database = None,
    as_json: Json = False,
) -> None:
    """Show how past runs ended, and each step's failures, rounds, time and cost.

    \b
    Example:
      wfc stats feature-pipeline
    """
    from wfc_runtime.service.reader import RunReader

    with RunReader(db) as runs:
        found = runs.statistics(recipe)
        if recipe is not None and not found:
            found = runs.statistics(_name_of(recipe, workspace, [each.recipe for each in runs.statistics()]))
    if as_json:
        print_json({"recipes": found})
    elif not found:
        print_note("No run has ended yet." if recipe is None else f"No run of {recipe} has ended yet.")
    else:
        for each in found:
            _print_recipe(each)
        print_note(statistics.MEANS)


def _name_of(recipe: str, workspace: Path, known: list[str]) -> str:
    """Runs are kept under the name inside a recipe, which need not be its file's."""
    try:
        return find_recipe(Project(workspace), recipe).analysis.require().name
    except Refusal as refusal:
        listed = f"\nThese have runs that ended: {', '.join(known)}" if known else ""
        raise Refusal(f"{refusal}{listed}", code=refusal.code) from None


def _print_recipe(stats: RecipeStats) -> None:
    print_result(f"{one_line(stats.recipe)}, {wording.counted(stats.runs, 'run')}: {statistics.outcomes(stats)}")
    print_result(f"{statistics.typical(stats)}\n")
    if stats.steps:
        print_table([[heading.upper() for heading in statistics.STEP_HEADINGS], *map(statistics.step_row, stats.steps)])
        print_result("")
