"""`wfc validate`."""

import os
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, TextIO

import typer
from msgspec.structs import replace

from wfc.cli.fix import fix_recipe
from wfc.cli.options import AddDirs, Json, Workspace
from wfc.cli.output import print_json, print_note, print_result, write
from wfc.presentation.wording import counted
from wfc_compiler import ir
from wfc_compiler.diagnostics.report import Diagnostic, json_document, render_github, render_text, sarif_document
from wfc_compiler.diagnostics.rule import why_not_ignorable
from wfc_compiler.errors import Refusal
from wfc_runtime.service.settings_check import ALL_RULES, ENFORCING_BACKENDS, check_settings
from wfc_runtime.workspace.discovery import Found, read_recipe, select_recipes, shown
from wfc_runtime.workspace.project import Project

Recipes = Annotated[
    list[str] | None,
    typer.Argument(metavar="RECIPE", help="Files, folders or names. Default: all in .kiro/workflows/."),
]
Strict = Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")]
Format = Annotated[
    Literal["text", "json", "github", "sarif"], typer.Option("--format", help="How to write the diagnostics.")
]


def validate(
    recipes: Recipes = None,
    strict: Strict = False,
    format: Format = "text",
    fix: Annotated[bool, typer.Option("--fix", help="First make the changes that are certain.")] = False,
    stdin_name: Annotated[
        Path, typer.Option(metavar="PATH", help="The file that `-` stands for, which sets its dialect and folder.")
    ] = Path("<stdin>"),
    as_json: Json = False,
    workspace: Workspace = Path(),
    add_dirs: AddDirs = None,
) -> None:
    """Report every error and warning in recipes, and in the settings that they would run with. Nothing is run.

    \b
    Example:
      wfc validate --strict .kiro/workflows/release.workflow.yaml
      wfc validate - < release.workflow.yaml
    """
    project = Project(workspace, add_dirs)
    project.tolerate_broken_config()
    if "-" in (recipes or ()):
        if fix or recipes != ["-"]:
            raise Refusal("`-` reads one recipe from standard input; give it alone, and without --fix", code="usage")
        found = [read_recipe(project, sys.stdin.buffer, stdin_name)]
    else:
        found, _ = select_recipes(project, recipes or [])
    if fix:
        found = [fix_recipe(project, recipe) for recipe in found]
    diagnostics, notes = gather(project, found)
    diagnostics += _check_settings(project, found, every_agent=not recipes)
    if as_json or format == "json":
        print_json(json_document(diagnostics) | {"notes": notes})
    elif format == "sarif":
        print_json(sarif_document(diagnostics, ALL_RULES.values()))
    else:
        if format == "text":
            show(diagnostics, sys.stdout)
        elif diagnostics:
            print_result(render_github(diagnostics))
        print_note(f"Checked {counted(len(found), 'recipe')}: {tally(diagnostics)}.")
    raise typer.Exit(int(fails(diagnostics, strict)))


def _check_settings(project: Project, found: Sequence[Found], *, every_agent: bool) -> list[Diagnostic]:
    outlines = (recipe.analysis.outline for recipe in found)
    nodes = (node for outline in outlines if outline for node in ir.descendants(outline.recipe))
    agents = dict.fromkeys(node.agent for node in nodes if isinstance(node, ir.Step))
    diagnostics, config = check_settings(project, agents, every_agent=every_agent), project.config
    named = {config.backend, *config.backends, *(table.backend for table in config.agents.values())}
    if named - {None, *ENFORCING_BACKENDS}:
        from wfc_runtime.service.backend_check import check_backends  # It imports all that a launch does.

        diagnostics += check_backends(project, agents)
    return [replace(each, file=shown(Path(each.file))) for each in diagnostics]


def gather(project: Project, found: Sequence[Found]) -> tuple[list[Diagnostic], list[str]]:
    """The recipes' diagnostics, and notes on how they were found and checked. The notes are printed too."""
    notes = [note for recipe in found for note in recipe.notes]
    problems = filter(None, (why_not_ignorable(code, ALL_RULES) for code in project.context.ignored))
    notes += [f"in [checks] of wfc.toml, {message}; {help}" for message, help in problems]
    for note in notes:
        print_note(f"note: {note}")
    # A file that several recipes include is reported once.
    return list(dict.fromkeys(diagnostic for recipe in found for diagnostic in recipe.analysis.diagnostics)), notes


def show(diagnostics: Sequence[Diagnostic], stream: TextIO) -> None:
    if diagnostics:
        colour = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        write(stream, f"{render_text(diagnostics, colour)}\n\n")


def fails(diagnostics: Sequence[Diagnostic], strict: bool) -> bool:
    return any(d.severity == "error" or (strict and d.severity == "warning") for d in diagnostics)


def tally(diagnostics: Sequence[Diagnostic]) -> str:
    counts = Counter(diagnostic.severity for diagnostic in diagnostics)
    return ", ".join(counted(count, severity) for severity, count in counts.items()) or "no problems"
