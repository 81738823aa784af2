"""The table of commands. Only the one that is called gets imported, which keeps `--help` and `validate` quick."""

import gc
import importlib
import sys
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from wfc_compiler.errors import Refusal
from wfc_compiler.text import inert

# name: ("module.function" in this package, summary)
COMMANDS = {
    "validate": ("validate.validate", "Report every error and warning in recipes."),
    "compile": ("compile.compile_recipes", "Write each recipe's plan and machine module."),
    "run": ("run.run", "Run a plan or a recipe."),
    "list": ("look.list_runs", "List runs, newest first."),
    "status": ("look.status", "Show where a run stands."),
    "logs": ("look.logs", "Print a run's transcript."),
    "wait": ("look.wait", "Block until a run pauses or ends."),
    "pause": ("steer.pause", "Let running turns finish, and start nothing more."),
    "resume": ("steer.resume", "Go on with a paused run."),
    "reply": ("steer.reply", "Answer a waiting step, or steer a running one."),
    "allow": ("steer.allow", "Grant a step's request for access."),
    "deny": ("steer.deny", "Turn down a step's request for access."),
    "retry": ("steer.retry", "Try a failed or aborted run's work again."),
    "revise": ("steer.revise", "Replace the top-level nodes that have not started."),
    "cancel": ("steer.cancel", "Stop a run and all its processes now."),
    "delete": ("delete.delete", "Delete finished runs."),
    "test": ("test.test", "Run scenarios against recipes, with no agent."),
    "explore": ("explore.explore", "List every way a recipe can end or wait."),
    "graph": ("graph.graph", "Draw a recipe or its machines."),
    "explain": ("explain.explain", "Describe a diagnostic."),
    "schema": ("schema.schema", "Print the JSON Schema of recipes."),
    "recipes": ("recipes.recipes", "List the recipes that can be run by name."),
    "new": ("new.new", "Draft a recipe, or copy a bundled one."),
    "agents": ("agents.agents", "List the agents that steps can name."),
    "doctor": ("doctor.doctor", "Check which coding agents are installed and working."),
    "trust": ("trust.trust", "Let this workspace's recipes and settings run."),
    "monitor": ("monitor.monitor", "Follow and steer runs in the terminal."),
    "ui": ("ui.ui", "Follow and steer runs in a browser."),
    "mcp": ("mcp.mcp", "Serve runs to a chat client over MCP."),
    "worker": ("worker.worker", "Take runs from a shared Postgres database."),
}
# `wfc run` takes a recipe's inputs as flags of their own.
CONTEXT_SETTINGS = {"run": {"ignore_unknown_options": True, "help_option_names": ["--help"]}}


class LazyGroup(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = {name: TyperCommand(name, short_help=summary) for name, (_, summary) in COMMANDS.items()}

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] in COMMANDS:
            module, function = COMMANDS[args[0]][0].split(".")
            single = typer.Typer(add_completion=False, rich_markup_mode=None)
            register = single.command(args[0], context_settings=CONTEXT_SETTINGS.get(args[0]))
            register(getattr(importlib.import_module(f"wfc.cli.{module}"), function))
            self.add_command(typer.main.get_command(single))
        return super().resolve_command(ctx, args)


app = typer.Typer(
    cls=LazyGroup,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"wfc {version('wfc-recipes')}")
        raise typer.Exit


@app.callback()
def wfc(
    version: bool = typer.Option(False, "--version", callback=show_version, is_eager=True, help="Print the version."),
) -> None:
    """Compile Kiro workflow recipes to state machines, and run them durably with any coding agent.

    \b
    Example:
      wfc run investigate --question "Why is the build slow?"
    """


def main() -> None:
    gc.set_threshold(50_000)  # Most of a command's time is imports, which make many objects and no garbage.
    try:
        app(prog_name="wfc")
    except Refusal as refusal:
        print(f"error: {inert(str(refusal))}", file=sys.stderr)
        sys.exit(2)
