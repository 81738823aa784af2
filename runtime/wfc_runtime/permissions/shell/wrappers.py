"""Programs that run another command, and options that stand between a program and what it is told to do."""

import os
import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

SHELLS = frozenset({"sh", "bash", "dash", "zsh", "ksh", "fish"})
_MAX_LEADING_OPTIONS = 32


class _Wrapper(Struct, frozen=True):
    valued: str = ""  # Its options that take the next word as their value.
    operands: int = 0  # How many words of its own come before the command.
    chdir: str = ""  # Its options whose value is the folder to run in.


_WRAPPERS = {
    **dict.fromkeys(("builtin", "busybox", "command", "coproc", "noglob", "nohup", "setsid", "unbuffer"), _Wrapper()),
    **dict.fromkeys(("bundle exec", "pipenv run", "pnpm exec", "poetry run", "yarn exec"), _Wrapper()),
    **dict.fromkeys(("npx", "npm exec", "bunx"), _Wrapper("-p --package -w --workspace")),
    **dict.fromkeys(("sudo", "doas"), _Wrapper("-u -g -h -p -C -R -T -U --user --group", chdir="-D --chdir")),
    "caffeinate": _Wrapper("-t -w"),
    "env": _Wrapper("-u --unset -P", chdir="-C --chdir"),
    "exec": _Wrapper("-a"),
    "flock": _Wrapper("-w -E --timeout", operands=1),
    "ionice": _Wrapper("-c -n"),
    "nice": _Wrapper("-n --adjustment"),
    "stdbuf": _Wrapper("-i -o -e"),
    "strace": _Wrapper("-e -o -s"),
    "time": _Wrapper("-f -o"),
    "timeout": _Wrapper("-s -k --signal --kill-after", operands=1),
    "uv run": _Wrapper("-p --python --with --project --group --extra --package --env-file", chdir="--directory"),
    "watch": _Wrapper("-n --interval"),
    "xargs": _Wrapper("-a -d -E -I -L -n -P -s --max-args --max-procs --delimiter --arg-file"),
}
_GIT_VALUED = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source")
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")


class Wrapped(Struct, frozen=True):
    """A command among the arguments of another."""

    start: int
    end: int
    folder: str = "."


def program_of(words: Sequence[str]) -> str:
    return os.path.basename(words[0])


def wrapped_commands(words: Sequence[str]) -> Iterator[Wrapped]:
    program = program_of(words)
    if program == "find":
        start = None
        for index, word in enumerate((*words, ";")):
            if start is None and word in _FIND_ACTIONS:
                start = index + 1
            elif start is not None and word in (";", "+"):
                yield Wrapped(start, index)
                start = None
    elif program == "command" and {"-v", "-V"}.intersection(words[1:2]):
        return  # It only says where a program is.
    elif program in _WRAPPERS:
        yield _unwrap(words, 1, _WRAPPERS[program])
    elif wrapper := _WRAPPERS.get(" ".join((program, *words[1:2]))):
        yield _unwrap(words, 2, wrapper)


def _unwrap(words: Sequence[str], position: int, wrapper: _Wrapper) -> Wrapped:
    folder, operands = ".", wrapper.operands
    while position < len(words):
        word = words[position]
        option, equals, value = word.partition("=")
        if option in wrapper.chdir.split():
            folder = value if equals else "".join(words[position + 1 : position + 2])
            position += 1 if equals else 2
        elif word in wrapper.valued.split():
            position += 2
        elif word.startswith("-") or (equals and option.isidentifier()):
            position += 1
        elif operands:
            operands, position = operands - 1, position + 1
        else:
            break
    return Wrapped(position, len(words), folder)


def script_of(words: Sequence[str], given_input: str | None) -> str | None:
    """The line that this command hands to a shell, if it does."""
    program = program_of(words)
    if program == "eval":
        return " ".join(words[1:])
    if program in ("trap", "watch"):
        return next((word for word in words[1:] if " " in word), None)
    takes_script = r"-\w*c\w*|--command" if program != "env" else "-S|--split-string"
    if program in (*SHELLS, "su", "flock", "script", "env"):
        for index, word in enumerate(words):
            if re.fullmatch(takes_script, word):
                return next((each for each in words[index + 1 :] if not each.startswith("-")), None)
    return given_input if program in SHELLS else None


def plainer_spellings(words: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """The command without its program's folder, and without the options before its subcommand."""
    program = program_of(words)
    if program and program != words[0]:
        yield (program, *words[1:])
    may_be_value = False
    for position, word in enumerate(words[1:_MAX_LEADING_OPTIONS], 1):
        if program == "git" and may_be_value:
            may_be_value = False
        elif word.startswith(("-", "+")):
            # Only for git do we know which options take a value. For the rest, both readings count.
            may_be_value = word in _GIT_VALUED if program == "git" else "=" not in word
        else:
            if position > 1:
                yield (program, *words[position:])
            if not may_be_value:
                return
            may_be_value = False
