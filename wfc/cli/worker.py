"""`wfc worker`."""

import asyncio
import time
from pathlib import Path
from typing import Annotated

import typer

from wfc.cli import options as common
from wfc.cli import run_options as flags
from wfc.cli.output import print_note
from wfc_compiler.errors import Refusal
from wfc_runtime.system.signals import stop_requested

SHORTEST_HEARTBEAT_TIMEOUT = 3


def worker(
    workspace: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", exists=True, file_okay=False, help="A workspace to serve (the current folder)."),
    ] = None,
    repo: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="A repository whose --remote runs to serve, from a clone.")
    ] = None,
    add_dirs: common.AddDirs = None,
    concurrency: Annotated[int, typer.Option(min=1, metavar="N", help="Runs to drive at once.")] = 8,
    heartbeat_timeout: Annotated[
        float, typer.Option(parser=flags.seconds, metavar="TIME", help="Take over from a worker silent this long.")
    ] = 30,
    drain_timeout: Annotated[
        float, typer.Option(parser=flags.seconds, metavar="TIME", help="How long turns may go on after SIGTERM.")
    ] = 600,
    allow: flags.Allow = None,
    allow_all: flags.AllowAll = False,
    trust: common.Trust = False,
    db: common.Database = None,
) -> None:
    """Drive the runs that were detached into a Postgres database, until Ctrl-C or SIGTERM.

    With --repo it takes the --remote runs launched in any clone of that repository. With --workspace it takes those
    launched in a folder that it has at the same path, as on a shared volume. Both can be given several times. A run
    may do unasked only what both its own rules and this worker's allow.

    \b
    Example:
      WFC_DB=postgresql://wfc@db.example.com/wfc wfc worker --repo git@example.com:acme/shop.git
    """
    from wfc_runtime.agents.agent_set import Choices
    from wfc_runtime.store.locations import default_location, open_database

    location = db or default_location()
    if not open_database(location, "wfc").shared:
        raise Refusal(
            "a worker needs Postgres: set WFC_DB=postgresql://… On SQLite, `--detach` works without one", code="usage"
        )
    if heartbeat_timeout < SHORTEST_HEARTBEAT_TIMEOUT:
        raise Refusal(f"--heartbeat-timeout must be at least {SHORTEST_HEARTBEAT_TIMEOUT}s", code="usage")
    # Only now is the `postgres` extra known to be there.
    from wfc_runtime.worker.clones import Clone
    from wfc_runtime.worker.scope import WorkerScope
    from wfc_runtime.worker.worker import Worker

    async def serve() -> None:
        clones = [await Clone.open(url) for url in repo or ()]
        for clone in clones:
            _report(f"the clone of {clone.name} is in {clone.folder}")
        workspaces = workspace or ([] if clones else [Path()])
        choices = Choices(allow=tuple(allow or ()), allow_all=allow_all)
        serving = Worker(
            db=location,
            scope=WorkerScope(workspaces, add_dirs or (), choices, clones=clones, trust=trust),
            concurrency=concurrency,
            heartbeat_timeout=heartbeat_timeout,
            drain_timeout=drain_timeout,
            report=_report,
        )
        await serving.serve(stop_requested())

    asyncio.run(serve())
    _report("stopped")


def _report(news: str) -> None:
    print_note(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {news}")
