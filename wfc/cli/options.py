"""Flags that several commands share, so that each is spelled and explained once."""

from pathlib import Path
from typing import Annotated

import typer

Workspace = Annotated[
    Path,
    typer.Option(
        "--workspace", metavar="DIR", exists=True, file_okay=False, resolve_path=True, help="The project's folder."
    ),
]
AddDirs = Annotated[
    list[Path] | None,
    typer.Option(
        "--add-dir", metavar="DIR", exists=True, file_okay=False, resolve_path=True, help="Another workspace root."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Database = Annotated[
    str | None,
    typer.Option("--db", envvar="WFC_DB", metavar="PATH|URL", help="Where runs are stored.", show_default=False),
]
Trust = Annotated[bool, typer.Option("--trust", envvar="WFC_TRUST", help="Trust this workspace for this call.")]
RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or the start of it.")]
