"""Shell completion. It reads each command's flags from a table, since importing a command takes too long for a Tab.

`make generated` writes the table, by running this module.
"""

import json
from pathlib import Path
from typing import Any

import typer
from typer._click.shell_completion import CompletionItem
from typer._completion_classes import completion_init
from typer.core import TyperCommand, TyperGroup

from wfc.cli.app import COMMANDS, app

TABLE = Path(__file__).with_name("flags.json")


def complete() -> None:
    completion_init()
    lenient = {"allow_extra_args": True, "ignore_unknown_options": True}
    commands: dict[str, Any] = {
        name: _Command(name, context_settings=lenient, short_help=summary, add_help_option=False)
        for name, (_, summary) in COMMANDS.items()
    }
    _Group(name="wfc", commands=commands, add_help_option=False).main(prog_name="wfc")


def render_table() -> str:
    group: Any = typer.main.get_command(app)
    context = group.make_context("wfc", [], resilient_parsing=True)
    commands = {"wfc": group} | {name: group.resolve_command(context, [name])[1] for name in COMMANDS}
    flags = {
        name: [flag for each in command.get_params(context) for flag in each.opts if flag.startswith("--")]
        for name, command in commands.items()
    }
    return "{\n" + ",\n".join(f' "{name}": {json.dumps(each)}' for name, each in flags.items()) + "\n}\n"


def _flags(command: str | None, typed: str) -> list[CompletionItem]:
    known = json.loads(TABLE.read_bytes())[command] if typed.startswith("-") else ()
    return [CompletionItem(flag) for flag in known if flag.startswith(typed)]


class _Command(TyperCommand):
    def shell_complete(self, ctx: Any, incomplete: str) -> list[CompletionItem]:
        return _flags(self.name, incomplete)


class _Group(TyperGroup):
    def shell_complete(self, ctx: Any, incomplete: str) -> list[CompletionItem]:
        return _flags(self.name, incomplete) or super().shell_complete(ctx, incomplete)


if __name__ == "__main__":
    TABLE.write_text(render_table())
