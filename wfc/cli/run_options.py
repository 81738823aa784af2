"""Flags of the commands that drive a run."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal

import typer

from wfc.cli.inputs import read_inputs
from wfc_compiler.errors import Refusal
from wfc_runtime.config import Limits

UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


def seconds(text: str) -> float:
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd]?)", str(text).strip())):
        raise typer.BadParameter(f"{text!r} is not a length of time, such as 90s, 15m, 2h or 30d")
    return float(match[1]) * UNITS[match[2]]


def timeout(text: str) -> float:
    if not (length := seconds(text)):
        raise typer.BadParameter("a turn always has a timeout; give a long one, such as 7d")
    return length


def limit_changes(ctx: typer.Context) -> dict[str, float | None]:
    """The limits that were given as flags, which are named as in `wfc.toml`. 0 lifts a budget."""
    given = {name: ctx.params.get(name) for name in Limits.__struct_fields__}
    return {name: value or None for name, value in given.items() if value is not None}


def split_words(words: list[str], pairs: list[str], files: Sequence[str] = ()) -> tuple[list[str], dict[str, str]]:
    """The plain arguments, and the inputs given as `--input NAME=VALUE`, `--NAME VALUE` or `--NAME=VALUE`."""
    names, pairs, remaining = [], list(pairs), iter(words)
    for word in remaining:
        if not word.startswith("--"):
            names.append(word)
        elif "=" in word:
            pairs.append(word[2:])
        elif (value := next(remaining, None)) is not None:
            pairs.append(f"{word[2:]}={value}")
        else:
            raise Refusal(f"{word} is not a flag of this command; as an input it needs a value", code="usage")
    return names, read_inputs(pairs, files)


Inputs = Annotated[
    list[str] | None,
    typer.Option("--input", metavar="NAME=VALUE", help="A recipe's input; --NAME VALUE is short for it."),
]
Backend = Annotated[str | None, typer.Option(metavar="NAME", help="The coding agent to use.")]
Model = Annotated[str | None, typer.Option(metavar="ID", help="For steps whose recipe names no model.")]
Effort = Annotated[str | None, typer.Option(metavar="LEVEL", help="For steps whose recipe names none.")]
Label = Annotated[str | None, typer.Option(metavar="TEXT", help="What to call the run in lists.")]
Worktree = Annotated[bool, typer.Option("--worktree", help="Work in a new git worktree and branch.")]
AcceptStaleFiles = Annotated[
    bool, typer.Option("--accept-stale-files", help="Let a stop file from before the run end a loop.")
]
Detach = Annotated[bool, typer.Option("--detach", help="Return at once, and let the run go on in the background.")]
NewEnv = Annotated[
    bool, typer.Option("--new-env", help="Go on with this shell's variables, in place of those of the launch.")
]
Node = Annotated[str | None, typer.Option("--node", metavar="ID", help="Which node, if several could be meant.")]
Allow = Annotated[
    list[str] | None,
    typer.Option("--allow", metavar="RULE", help="Allow without asking, as in 'shell:npm test*'; repeatable."),
]
AllowAll = Annotated[bool, typer.Option("--allow-all", help="Allow whatever no rule denies.")]
ON_ASK = typer.Option("--on-ask", help="When a step needs permission: pause it, or refuse and let it go on.")
OnAsk = Annotated[Literal["pause", "deny"], ON_ASK]
TurnTimeout = Annotated[
    float | None,
    typer.Option(parser=timeout, metavar="TIME", help="Pause a step whose turn takes longer (default 2h)."),
]
MaxParallel = Annotated[int | None, typer.Option(min=1, metavar="N", help="Steps that may run at once (default 8).")]
MaxTurns = Annotated[int | None, typer.Option(min=0, metavar="N", help="Pause after so many turns; 0 for no limit.")]
MaxTime = Annotated[
    float | None, typer.Option(parser=seconds, metavar="TIME", help="Pause after running so long, as in 90m or 8h.")
]
MaxTokens = Annotated[int | None, typer.Option(min=0, metavar="N", help="Pause after so many tokens.")]
MaxCost = Annotated[float | None, typer.Option(min=0, metavar="USD", help="Pause after spending so much.")]
