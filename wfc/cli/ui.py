"""`wfc ui`."""

import os
import secrets
import socket
import sys
import threading
import webbrowser
from pathlib import Path
from typing import Annotated

import typer

from wfc.cli.options import AddDirs, Database, Trust, Workspace
from wfc.cli.output import at_terminal, print_note, print_result
from wfc_compiler.errors import Refusal
from wfc_runtime.workspace.project import Project


def ui(
    run: Annotated[str | None, typer.Argument(metavar="RUN", help="Start on this run.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="By default, any that is free.")] = 0,
    no_open: Annotated[bool, typer.Option("--no-open", help="Only print the address.")] = False,
    workspace: Workspace = Path(),
    add_dirs: AddDirs = None,
    trust: Trust = False,
    db: Database = None,
) -> None:
    """Serve a page on which to start, follow and steer runs, to this machine only.

    It shows every run in the database, and starts new ones in the workspace. The address holds a secret that is new
    each time. Runs go on when the server stops.

    \b
    Example:
      wfc ui --port 8400
    """
    import asyncio

    import uvicorn

    from wfc.web.app import make_app
    from wfc.web.guard import LOOPBACK
    from wfc.web.pages.launch import Launcher
    from wfc_runtime.service.launch import Options
    from wfc_runtime.service.runs import Runs

    with Runs(db) as runs:
        page = f"runs/{runs.headline(run).id}" if run else ""
        try:
            listener = socket.create_server((LOOPBACK, port))
        except OSError as error:
            raise Refusal(
                f"cannot listen on port {port}: {os.strerror(error.errno or 0)}; try another", code="port_unavailable"
            ) from None
        origin, token = f"http://{LOOPBACK}:{listener.getsockname()[1]}", secrets.token_urlsafe(24)
        app = make_app(runs, token, Launcher(Project(workspace, add_dirs).roots, Options(trust=trust)))
        print_result(f"{origin}/{token}/{page}")
        print_note("Whoever has this address can steer your runs. Ctrl+C stops the server; runs go on.")
        if at_terminal() and _has_desktop() and not no_open:
            threading.Thread(target=webbrowser.open, args=[f"{origin}/{app.ticket}/{page}"], daemon=True).start()
        config = uvicorn.Config(app, log_level="error", lifespan="off", ws="none", proxy_headers=False)
        try:
            asyncio.run(uvicorn.Server(config).serve([listener]))
        except KeyboardInterrupt:
            raise typer.Exit from None


def _has_desktop() -> bool:
    """Without one, `webbrowser` would start a text browser over this terminal."""
    return sys.platform in ("darwin", "win32") or not {"DISPLAY", "WAYLAND_DISPLAY"}.isdisjoint(os.environ)
