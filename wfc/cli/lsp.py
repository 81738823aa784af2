"""`wfc lsp`."""

from importlib.metadata import version
from typing import Annotated

import typer


def lsp(stdio: Annotated[bool, typer.Option("--stdio", hidden=True)] = True) -> None:
    """Serve an editor over the Language Server Protocol, on standard input and output. It runs nothing.

    \b
    Example:
      wfc lsp
    """
    from wfc.lsp.server import Server

    Server(version("wfc-recipes")).start_io()
