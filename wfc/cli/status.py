"""`wfc status` and `wfc wait`."""

import typer

from wfc.cli.options import Database, Json, Part, RunId


def status(run: RunId, node: Part = None, db: Database = None, as_json: Json = False) -> None:
    """Show a run's tree and summary, and what it waits for. --json has every iteration, attempt and output.

    \b
    Examples:
      wfc status 3f2a
      wfc status 3f2a review#2.1
    """
    from wfc.cli import report
    from wfc_runtime.service.reader import RunReader

    with RunReader(db) as runs:
        if node is None:
            report.print_run(runs, run, as_json)
        else:
            report.print_node(runs, run, node, as_json)


def wait(run: RunId, db: Database = None, as_json: Json = False) -> None:
    """Block until a run pauses or ends, then report and exit as `wfc run` would.

    \b
    Example:
      wfc wait "$(wfc run ralph --checklist TODO.md --detach)"
    """
    import asyncio

    from wfc.cli import report
    from wfc_runtime.service.reader import RunReader

    with RunReader(db) as runs:
        listing = asyncio.run(runs.wait(run))
        report.print_run(runs, run, as_json)
    raise typer.Exit(report.EXIT_CODES[listing.status])
