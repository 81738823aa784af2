"""`wfc monitor`."""

import sys
from typing import Annotated

import typer

from wfc.cli.options import Database
from wfc_compiler.errors import Refusal


def monitor(
    run: Annotated[str | None, typer.Argument(metavar="RUN", help="Start on this run.")] = None,
    db: Database = None,
) -> None:
    """Follow and steer runs in the terminal. Runs go on when you quit.

    \b
    Example:
      wfc monitor 3f2a
    """
    from wfc.monitor.app import Monitor
    from wfc_runtime.service.runs import Runs

    with Runs(db) as runs:
        run_id = runs.headline(run).id if run else None
        if not (sys.stdin.isatty() and sys.stdout.isatty()):
            raise Refusal(
                "the monitor needs a terminal; without one, use `wfc status RUN` or `wfc logs RUN -f`",
                code="unsupported",
            )
        Monitor(runs, run_id).run()
