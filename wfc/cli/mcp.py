"""`wfc mcp`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from wfc.cli import options as common
from wfc.cli import run_options as flags
from wfc_runtime.workspace.project import Project


def mcp(
    backend: Annotated[str | None, typer.Option(metavar="NAME", help="The coding agent for its runs.")] = None,
    model: Annotated[str | None, typer.Option(metavar="ID", help="For steps whose recipe names no model.")] = None,
    effort: Annotated[str | None, typer.Option(metavar="LEVEL", help="For steps whose recipe names none.")] = None,
    allow: flags.Allow = None,
    allow_all: flags.AllowAll = False,
    on_ask: flags.OnAsk = "pause",
    workspace: common.Workspace = Path(),
    add_dirs: common.AddDirs = None,
    trust: common.Trust = False,
    db: common.Database = None,
) -> None:
    """Let a chat client start, follow and steer this workspace's runs, as an MCP server on standard input and output.

    These flags hold for every run that the chat starts. Its model cannot add to them.

    \b
    Example:
      claude mcp add wfc -- wfc mcp
    """
    from wfc.mcp.scope import Scope
    from wfc.mcp.server import make_server
    from wfc_runtime.agents.agent_set import AgentSet, Choices
    from wfc_runtime.service.launch import Options
    from wfc_runtime.service.runs import Runs

    AgentSet().allowing(allow or ())  # A bad rule is the person's to fix, so it is refused now and not in the chat.
    options = Options(choices=Choices(backend, model, effort, tuple(allow or ()), allow_all, on_ask), trust=trust)
    with Runs(db) as runs:
        project = Project(workspace, add_dirs)
        os.chdir(project.workspace)  # A client starts its servers anywhere, and a model's paths are the workspace's.
        make_server(Scope(runs, project, options)).run()
