"""`wfc diff`, `wfc undo` and `wfc apply`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from wfc.cli.options import Database, Json, RunId, Workspace
from wfc.cli.output import print_json, print_note, print_result, write
from wfc_runtime.core.state import Side
from wfc_runtime.workspace.checkpoints.patches import Detail

From = Annotated[str | None, typer.Option("--from", metavar="NODE", help="From this node on: ID, or ID#2.1.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would happen, and change nothing.")]


def diff(
    run: RunId,
    node: Annotated[str | None, typer.Argument(metavar="NODE", help="An id, or ID#2.1 for one iteration.")] = None,
    stat: Annotated[bool, typer.Option("--stat", help="List the files, without their patches.")] = False,
    db: Database = None,
    as_json: Json = False,
) -> None:
    """Show what a run changed in its files, or what one of its nodes did.

    Edits made while no node ran are left out. In a pipe the patch is exact, for `git apply`.

    \b
    Example:
      wfc diff 3f2a code#2
    """
    import asyncio

    from rich.console import Console

    from wfc.presentation.changes import stat_lines
    from wfc.presentation.patches import coloured
    from wfc_runtime.service import diff as diffs
    from wfc_runtime.service.runs import Runs

    exact = not (as_json or sys.stdout.isatty())
    detail: Detail = "lines" if stat else "binary patch" if exact else "patch"
    with Runs(db) as runs:
        found = asyncio.run(diffs.diff(runs, run, node, detail=detail))
    if as_json:
        return print_json(found)
    for note in found.notes:
        print_note(note)
    patch = "".join(file.patch for file in found.files)
    if not found.files:
        print_note("No file changed.")
    elif stat:
        print_result("\n".join(stat_lines(found)))
    elif exact:
        write(sys.stdout.buffer, os.fsencode(patch))
    else:
        Console().print(coloured(patch), soft_wrap=True)
    return None


def undo(
    run: RunId,
    start: From = None,
    redo: Annotated[bool, typer.Option("--redo", help="Put the changes back again.")] = False,
    dry_run: DryRun = False,
    db: Database = None,
    as_json: Json = False,
) -> None:
    """Take a run's changes back. Only the paths that its steps changed are touched.

    If someone else has changed one of those too, it refuses and changes nothing. Commits stay on their branch.

    \b
    Example:
      wfc undo 3f2a --from tidy
    """
    import asyncio

    from wfc.presentation.changes import files_lines
    from wfc_runtime.service import undo as undoing
    from wfc_runtime.service.runs import Runs

    with Runs(db) as runs:
        preview = asyncio.run(undoing.undo(runs, run, start=start, redo=redo, dry_run=dry_run))
        flags = runs.flags
    if as_json:
        return print_json(preview)
    print_result("\n".join(files_lines(preview, done=not dry_run)))
    if not (dry_run or redo) and (preview.files or preview.commit):
        print_note(f"To put them back: wfc undo {run} --redo{flags}")
    return None


def apply(
    run: RunId,
    keep: Annotated[Side | None, typer.Option(help="Whose version to keep of each file that conflicts.")] = None,
    dry_run: DryRun = False,
    workspace: Workspace = Path(),
    db: Database = None,
    as_json: Json = False,
) -> None:
    """Bring the changes of a run that worked elsewhere, as with --worktree, into this folder.

    They are merged with what has changed here. If any file conflicts, it refuses and changes nothing.

    \b
    Example:
      wfc apply 3f2a
    """
    import asyncio

    from wfc.presentation.changes import files_lines
    from wfc_runtime.service.apply import apply_changes
    from wfc_runtime.service.runs import Runs

    with Runs(db) as runs:
        preview = asyncio.run(apply_changes(runs, run, workspace, keep=keep, dry_run=dry_run))
    if as_json:
        print_json(preview)
    else:
        print_result("\n".join(files_lines(preview, done=not dry_run)))
