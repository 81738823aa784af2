"""Flags that several commands share, so that each is spelled and explained once."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from wfc.cli.output import print_note

MAX_LIMIT = 1_000_000


def _resolve_workspace(ctx: typer.Context, workspace: Path) -> Path:
    """In a project's subfolder, its recipes, agents and rules would otherwise be missed without a word."""
    workspace, source = workspace.resolve(), ctx.get_parameter_source("workspace")
    if source and source.name == "DEFAULT" and not ctx.resilient_parsing:
        project = _enclosing_project(workspace)
        if project and project != workspace:
            flag = f"--workspace {shlex.quote(os.path.relpath(project))}"
            print_note(f"note: the workspace is the current folder; to use the project in {project}, add {flag}")
    return workspace


def _enclosing_project(start: Path) -> Path | None:
    home = Path(os.path.realpath(os.path.expanduser("~")))
    for folder in (start, *start.parents):
        if folder == home:  # Its .kiro is the user's, and is read from anywhere.
            break
        if os.path.exists(folder / ".kiro") or os.path.exists(folder / "wfc.toml"):
            return folder
        if os.path.exists(folder / ".git"):
            break
    return None


Workspace = Annotated[
    Path,
    typer.Option(
        "--workspace",
        metavar="DIR",
        exists=True,
        file_okay=False,
        callback=_resolve_workspace,
        help="The project's folder.",
    ),
]
AddDirs = Annotated[
    list[Path] | None,
    typer.Option(
        "--add-dir",
        metavar="DIR",
        exists=True,
        file_okay=False,
        resolve_path=True,
        help="Another workspace root; repeatable.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Database = Annotated[
    str | None,
    typer.Option("--db", envvar="WFC_DB", metavar="PATH|URL", help="Where runs are stored.", show_default=False),
]
Trust = Annotated[bool, typer.Option("--trust", envvar="WFC_TRUST", help="Trust this workspace for this call.")]
RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or the start of it.")]
Part = Annotated[
    str | None,
    typer.Argument(
        metavar="NODE", help="Only this node and what is in it. ID#2.1 is one iteration; ID#2.1@3, one attempt."
    ),
]
