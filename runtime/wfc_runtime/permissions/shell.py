"""Takes a command line apart, so that a rule for one command never admits another.

An allow rule needs certainty, so `parse` knows a small, plain part of the shell's language and gives up on the rest.
A deny rule needs the opposite, so `suspects` offers everything that might be a command.
"""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from msgspec import Struct

_INERT_DOLLAR = r"""\$(?=[?\s/|)]|\Z)"""
_SINGLE, _ESCAPED = r"'[^']*+'", r"\\[^\n]"
_DOUBLE = rf""" "(?:[^"\\$`]|\\[^\n]|{_INERT_DOLLAR}|\$(?="))*+" """.strip()
# Braces expand only around a comma or two dots, so `HEAD@{1}` and `{}` are plain.
_PLAIN = r"""[^\s'"\\$`;&|<>(){}]++|\{[\w-]*+\}"""
_WORD = rf"(?![#=])(?:{_SINGLE}|{_DOUBLE}|{_ESCAPED}|{_INERT_DOLLAR}|{_PLAIN})++|=++(?=\s|\Z)"
_TOKEN = re.compile(
    rf"""(?P<space>[ \t]++|(?<=[ \t])\\\n)
       | (?P<duplicate>\d?[<>]&[\d-](?![^\s;&|]))
       | (?P<redirect>\d?>>?|\d?<)[ \t]*+(?P<target>{_WORD})
       | (?P<separator>&&|\|\||[;|\n]|&(?!>))
       | (?P<word>{_WORD})""".replace("#", r"\#"),
    re.VERBOSE,
)
_QUOTING = re.compile(r"""'([^']*+)'|"((?:[^"\\]|\\.)*+)"|\\(.)""", re.DOTALL)
_HARMLESS_FILES = frozenset({"/dev/null", "/dev/stdout", "/dev/stderr"})
# Words after which another command follows.
_WRAPPERS = frozenset(
    """! builtin command do doas elif else env eval exec find if nice nohup setsid stdbuf sudo then time timeout until
    watch while xargs bash dash sh zsh""".split()  # noqa: SIM905
)
_WRAPPER_REACH = 16  # How many words into a line a wrapped command is looked for.


class Line(Struct, frozen=True):
    commands: tuple[tuple[str, ...], ...]  # The words of each, without their quotes.
    reads: tuple[str, ...]  # Targets of redirections.
    writes: tuple[str, ...]


def parse(line: str) -> Line | None:
    """None for substitutions, variables, subshells, here-documents and all else that could hide a command or a path."""
    commands: list[list[str]] = [[]]
    reads: list[str] = []
    writes: list[str] = []
    position = 0
    while position < len(line):
        if not (token := _TOKEN.match(line, position)):
            return None
        position = token.end()
        if token["word"]:
            commands[-1].append(_unquote(token["word"]))
        elif token["separator"]:
            commands.append([])
        elif token["redirect"] and (target := _unquote(token["target"])) not in _HARMLESS_FILES:
            if not is_literal_path(target):
                return None
            (reads if token["redirect"].endswith("<") else writes).append(target)
    return Line(tuple(tuple(words) for words in commands if words), tuple(reads), tuple(writes))


def is_literal_path(word: str) -> bool:
    return not re.search(r"[*?\[$]|^[~!-]|^$", word)


def suspects(line: str) -> Iterator[str]:
    """The line, and each command that it might run: also behind `sudo`, `sh -c`, a variable's setting or a folder."""
    yield line.strip()
    parsed = parse(line)
    for words in parsed.commands if parsed else _fragments(line):
        yield from _spellings(words)
        if _name(words[0]) in _WRAPPERS or "=" in words[0]:
            for inner in _fragments(" ".join(words)):
                for start in range(min(len(inner), _WRAPPER_REACH)):
                    yield from _spellings(inner[start:])


def _fragments(line: str) -> list[tuple[str, ...]]:
    pieces = re.split(r"\$\(|[;&|\n`(){}]", re.sub(r"""\\\n|['"\\]""", "", line))
    return [words for piece in pieces if (words := tuple(piece.split()))]


def _spellings(words: tuple[str, ...]) -> set[str]:
    return {" ".join(words), " ".join((_name(words[0]), *words[1:]))}


def _name(program: str) -> str:
    return PurePosixPath(program).name


def _unquote(word: str) -> str:
    def plain(quoted: re.Match[str]) -> str:
        return re.sub(r"""\\([$`"\\])""", r"\1", quoted[2]) if quoted[2] else quoted[1] or quoted[3] or ""

    return _QUOTING.sub(plain, word)
