"""`wfc trust`."""

from pathlib import Path
from typing import Annotated

import typer

from wfc.cli.options import Workspace
from wfc.cli.output import print_note
from wfc_runtime.workspace.trust import set_trusted


def trust(
    workspace: Workspace = Path(),
    revoke: Annotated[bool, typer.Option("--revoke", help="Stop trusting it.")] = False,
) -> None:
    """Let runs use this workspace's recipes, plans, agent files and wfc.toml, all of which can start programs.

    \b
    Example:
      wfc trust --workspace ~/src/shop
    """
    set_trusted(workspace, not revoke)
    print_note(f"{workspace} is {'no longer' if revoke else 'now'} trusted.")
