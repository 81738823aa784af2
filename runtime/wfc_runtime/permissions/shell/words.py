"""What a word stands for once the shell has taken its quotes away and filled in its variables."""

import codecs
import itertools
import math
import os
import re
import tempfile
from collections.abc import Sequence

from msgspec import Struct
from tree_sitter import Node

from wfc_runtime.permissions.shell.syntax import Syntax

MAX_VALUES = 64
_BARE = re.compile(r"""(?:[^ \t\n'"\\$`;&|<>()]|\\.|\$\Z)*""", re.DOTALL)
_QUOTED = re.compile(r"""(?:[^"\\$`]|\\.|\$(?![\w{(\[@*#!$\\-]))*""", re.DOTALL)
# Braces expand only around a comma or two dots, so `HEAD@{1}` and `{}` are plain.
_BRACES = re.compile(r"\{[^{]*(?:,|\.\.)")
_TOKENS = ("word", "number", "variable_name", "test_operator", "==", "=~", "=", "regex", "extglob_pattern")

Values = Sequence[str] | None  # All that something may be. None if only the running shell can know.


class Word(Struct, frozen=True):
    written: str
    values: Values
    literal: bool  # It has no variable, substitution or braces.
    expands: bool  # It has a wildcard or braces.
    misread: bool

    @property
    def text(self) -> str:
        return self.values[0] if self.values and len(self.values) == 1 else self.written


class Words:
    """Reads the words of one line, and remembers what the line has set its variables to."""

    def __init__(self) -> None:
        self._variables: dict[str, Values] = {"HOME": [os.path.expanduser("~")], "TMPDIR": [tempfile.gettempdir()]}

    def assign(self, name: str, values: Values) -> None:
        """An assignment may be skipped, so the variable may also keep what it had."""
        before = self._variables.get(name, [])
        self._variables[name] = None if before is None or values is None else list(dict.fromkeys((*before, *values)))

    def read(self, syntax: Syntax, nodes: Sequence[Node]) -> Word:
        """`nodes` touch each other, and so make one word."""
        parts = [part for node in nodes for part in _parts(node)]
        written = syntax.between(nodes[0].start_byte, nodes[-1].end_byte)
        bare = [syntax.text(part) for part in parts if part.type in _TOKENS]
        unescaped = re.sub(r"\\.", "", "".join(bare), flags=re.DOTALL)
        braces = bool(_BRACES.search(unescaped)) or any(part.type == "brace_expression" for part in parts)
        pieces = [piece for part in parts for piece in self._pieces(syntax, part)]
        return Word(
            written,
            _joined(pieces),
            # To zsh, `=name` is the path of a program.
            literal=not braces and not re.match(r"=+[^=]", written) and _is_literal(syntax, parts),
            expands=braces or any(wildcard in unescaped for wildcard in "*?["),
            misread=not all(map(_BARE.fullmatch, bare))
            or any(syntax.gap(*pair) != "" for pair in itertools.pairwise(parts)),
        )

    def _pieces(self, syntax: Syntax, part: Node) -> list[Values]:
        text = syntax.text(part)
        if part.type in _TOKENS:
            return [[_unescape(text, ".")]]
        match part.type:
            case "raw_string":
                return [[text[1:-1]]]
            case "ansi_c_string":
                return [[codecs.decode(text[2:-1].encode(), "unicode_escape", "replace")]]
            case "$" | "brace_expression":
                return [[text]]
            case "simple_expansion" | "expansion":
                return [self._variables.get(text[1:].removeprefix("{").removesuffix("}"))]
            case "string":
                return self._quoted_pieces(syntax, part)
        return [None]

    def _quoted_pieces(self, syntax: Syntax, string: Node) -> list[Values]:
        pieces: list[Values] = []
        position = string.start_byte + 1
        for child in string.named_children:
            if child.type != "string_content":
                # The grammar counts the blanks before a `$` as part of what follows.
                start = child.end_byte - len(syntax.text(child).lstrip().encode())
                pieces.append([_unescape(syntax.between(position, start), r'[$`"\\]')])
                pieces += self._pieces(syntax, child)
                position = child.end_byte
        return [*pieces, [_unescape(syntax.between(position, string.end_byte - 1), r'[$`"\\]')]]


def _parts(node: Node) -> list[Node]:
    if node.type in ("concatenation", "command_name", "variable_assignment"):
        return [part for child in node.children for part in _parts(child)]
    return [node]


def _is_literal(syntax: Syntax, parts: list[Node]) -> bool:
    for part in parts:
        text = syntax.text(part)
        if part.type == "string":
            literal = bool(_QUOTED.fullmatch(text[1:-1]))
        elif part.type == "$":
            literal = text == "$" and syntax.between(part.end_byte, part.end_byte + 1) in ("", " ", "\n", "/")
        else:
            literal = part.type in (*_TOKENS, "raw_string") or text == "$?"
        if not literal:
            return False
    return True


def _unescape(text: str, escapable: str) -> str:
    return re.sub(rf"\\(?:\n|({escapable}))", lambda found: found[1] or "", text)


def _joined(pieces: list[Values]) -> Values:
    known = [piece for piece in pieces if piece is not None]
    if len(known) < len(pieces) or math.prod(map(len, known)) > MAX_VALUES:
        return None
    return ["".join(choice) for choice in itertools.product(*known)]
