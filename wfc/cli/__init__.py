"""The `wfc` command."""

import gc

gc.set_threshold(250_000)  # Most of a command's time is imports, which make many objects and no garbage.

from wfc.cli.app import main  # noqa: E402

__all__ = ["main"]
