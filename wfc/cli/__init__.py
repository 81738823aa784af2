"""The `wfc` command."""

from wfc.cli.app import main

__all__ = ["main"]
