"""`wfc recipes`."""

from pathlib import Path
from typing import Any

from wfc.cli.options import AddDirs, Json, Workspace
from wfc.cli.output import print_json, print_note, print_table
from wfc_compiler.text import one_line
from wfc_runtime.workspace.discovery import Found, list_recipes, shown
from wfc_runtime.workspace.project import Project


def recipes(as_json: Json = False, workspace: Workspace = Path(), add_dirs: AddDirs = None) -> None:
    """List the recipes that can be run by name, with where each comes from and its inputs.

    \b
    Example:
      wfc recipes --json
    """
    found = list_recipes(Project(workspace, add_dirs))
    if as_json:
        print_json({"recipes": [*map(_describe, found)]})
        return
    print_table([("NAME", "ORIGIN", "INPUTS", "DESCRIPTION"), *map(_row, found)])
    for note in (note for recipe in found for note in recipe.notes):
        print_note(f"note: {note}")


def _describe(found: Found) -> dict[str, Any]:
    recipe = found.analysis.recipe
    return {
        "name": found.name,
        "origin": found.origin,
        "path": shown(found.path),
        "valid": recipe is not None,
        "description": recipe.description if recipe else "",
        "inputs": recipe.input_hints if recipe else {},
        "input_schema": recipe.input_schema if recipe else None,
        "notes": found.notes,
    }


def _row(found: Found) -> tuple[str, str, str, str]:
    recipe = found.analysis.recipe
    if recipe is None:
        error = found.analysis.errors[0]
        return one_line(found.name), found.origin, "-", f"not valid (line {error.line}): {error.message}"
    return (
        one_line(found.name),
        found.origin,
        one_line(", ".join(recipe.inputs)) or "-",
        one_line(recipe.description, 72),
    )
