"""`wfc delete`."""

from typing import Annotated

import typer

from wfc.cli.options import Database, Json
from wfc.cli.output import print_json, print_result
from wfc.cli.run_options import seconds
from wfc.presentation import wording
from wfc_compiler.errors import Refusal


def delete(
    run: Annotated[list[str] | None, typer.Argument(metavar="RUN", help="Runs' ids, or the start of each.")] = None,
    older_than: Annotated[
        float | None, typer.Option(parser=seconds, metavar="TIME", help="Every run that ended this long ago or more.")
    ] = None,
    db: Database = None,
    as_json: Json = False,
) -> None:
    """Delete finished runs, with their prompts, outputs and logs, and stop any server that they left running.

    Workspaces and worktrees are left alone.

    \b
    Example:
      wfc delete --older-than 30d
    """
    import asyncio

    from wfc_runtime.service.runs import Runs

    if bool(run) == (older_than is not None):
        raise Refusal("name the runs to delete, or give --older-than, but not both", code="usage")
    with Runs(db) as runs:
        deleted = asyncio.run(runs.delete(*run or ()) if older_than is None else runs.delete_older(older_than))
    if as_json:
        print_json({"deleted": deleted})
    else:
        print_result(f"Deleted {wording.counted(len(deleted), 'run')}.")
