"""The `wfc` command.

Only the subcommand that is called gets imported, and that imports the database's libraries only once it runs. So help
and completion, which need no more than its flags, stay quick.
"""

import atexit
import gc
import importlib
import os
import sys
from typing import Any, NoReturn

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup

from wfc.cli.commands import COMMANDS, GROUPS, PORTABLE
from wfc.cli.conversion import sparing_conversion
from wfc.cli.output import prepare_streams, print_note
from wfc_compiler.errors import Refusal

# `wfc run` takes a recipe's inputs as flags of their own, and a value such as "-h is broken" is not a call for help.
_TAKES_INPUTS = {"ignore_unknown_options": True, "help_option_names": ["--help"]}
CONTEXT_SETTINGS = {"run": _TAKES_INPUTS, "rerun": _TAKES_INPUTS}


def require_posix(what: str) -> None:
    if sys.platform == "win32":
        raise Refusal(
            f"{what} needs Linux or macOS; on Windows, use WSL. These work here: {', '.join(PORTABLE)}",
            code="unsupported",
        )


class Command(TyperCommand):
    """Shows arguments as a manual page does, without Typer's braces and Python types."""

    def get_params(self, ctx: Any) -> list[Any]:
        return sparing_conversion(super().get_params(ctx))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if self.name == "run" and "--help" in args:
            self._help_with_recipe(ctx, [word for word in args if word != "--help"])
        return super().parse_args(ctx, args)

    def _help_with_recipe(self, ctx: Any, args: list[str]) -> None:
        """`wfc run NAME --help` is about that recipe."""
        from wfc.cli.recipe_help import print_recipe_help

        given = self.make_context(self.name, args, ctx.parent, resilient_parsing=True).params
        if (words := given["words"]) and not words[0].startswith("-"):
            own_flags = {flag for parameter in self.get_params(ctx) for flag in parameter.opts}
            print_recipe_help(words[0], given["workspace"], given["add_dirs"], own_flags, ctx.make_formatter())
            raise typer.Exit

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        if self.name == "run":
            return ["[OPTIONS]", "PLAN|RECIPE", "[--NAME VALUE]..."]
        if self.name == "rerun":
            return ["[OPTIONS]", "RUN", "[RECIPE]", "[--NAME VALUE]..."]
        return [piece.replace("{", "").replace("}", "") for piece in super().collect_usage_pieces(ctx)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        params = self.get_params(ctx)
        arguments = [(each.metavar, each.help) for each in params if isinstance(each, TyperArgument)]
        records = (each.get_help_record(ctx) for each in params if not isinstance(each, TyperArgument))
        options = [record for record in records if record]  # A hidden option has none.
        for title, rows in (("Arguments", arguments), ("Options", options)):
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)


class LazyGroup(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = {name: TyperCommand(name, short_help=summary) for name, (_, summary) in COMMANDS.items()}

    def get_params(self, ctx: Any) -> list[Any]:
        return sparing_conversion(super().get_params(ctx))

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for title, commands in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), summary) for name, (_, summary) in commands.items()])

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] in COMMANDS:
            if args[0] not in PORTABLE:
                require_posix(f"`wfc {args[0]}`")
                from wfc.cli.troubles import report_troubles

                report_troubles()
            module, function = COMMANDS[args[0]][0].split(".")
            single = typer.Typer(add_completion=False, rich_markup_mode=None)
            register = single.command(args[0], cls=Command, context_settings=CONTEXT_SETTINGS.get(args[0]))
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
    atexit.register(gc.freeze)  # A last search for garbage would take a tenth of a short command's time.
    prepare_streams()
    try:
        _require_folders()
        app(prog_name="wfc")
    except Refusal as refusal:
        _fail(str(refusal), 2)
    except OSError as error:  # Such as a full disk under standard output.
        _fail(str(error), 1)


def _require_folders() -> None:
    if os.path.expanduser("~") == "~":  # As in a container whose user has no account.
        raise Refusal("there is no home folder in which to look for settings; set HOME", code="usage")
    try:
        os.getcwd()
    except FileNotFoundError:
        raise Refusal("the current folder has been deleted; change to another", code="missing_workspace") from None


def _fail(message: str, code: int) -> NoReturn:
    print_note(f"error: {message}")
    sys.exit(code)
