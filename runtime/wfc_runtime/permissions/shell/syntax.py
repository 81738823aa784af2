"""The syntax tree of a line, and the places where tree-sitter's grammar would read it otherwise than bash does."""

import re
from collections.abc import Iterator

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_BASH = Language(tree_sitter_bash.language())
# To bash the masked bytes are just part of a word. The grammar takes them for blanks or operators, so it gets `_`.
_MISREAD = re.compile(
    rb"""<<-?[ \t]*\\ | \\' | (?<![^ \t\n;&|()<>])(?:\\\n)+     # These it reads well.
    | (?P<masked> (?:\\\n)+ | \\.? | [\r\v\f\x80-\xff]
      | (?<=[^ \t\n;&|()<>])\#                                 # No comment starts inside a word.
      | !(?![ \t=]) | (?<!\$)\$(?=[ \t\n]|\Z)
      | (?<![<&])-(?=[\w-]{0,64}[ \t]{0,8}[<>])                # As in `python - <<END`.
      | (?<![^ \t\n;&|(])\[(?=[ \t]) | (?<=[ \t])\](?!\])      # `[` is a command like any other.
    )""",
    re.DOTALL | re.VERBOSE,
)
_BLANKS = re.compile(r"(?:[ \t]|\\\n)*")


class Syntax:
    def __init__(self, line: str) -> None:
        self._source = line.encode(errors="replace")
        masked = _MISREAD.sub(lambda found: b"_" * len(found[0]) if found["masked"] else found[0], self._source)
        self.root = Parser(_BASH).parse(masked).root_node

    def text(self, node: Node) -> str:
        return self.between(node.start_byte, node.end_byte)

    def between(self, start: int, end: int) -> str:
        return self._source[start:end].decode(errors="replace")

    def gap(self, before: Node, after: Node) -> str | None:
        """The blanks between two parts of one command. None if bash would see more there."""
        gap = self.between(before.end_byte, after.start_byte)
        return gap.replace("\\\n", "") if _BLANKS.fullmatch(gap) else None

    def here_document(self, redirect: Node) -> tuple[str, bool] | None:
        """Its text, and whether the shell expands it. None if bash would end it on another line."""
        parts = {child.type: child for child in redirect.children}
        if not {"heredoc_start", "heredoc_end"} <= parts.keys():
            return None
        start, end = parts["heredoc_start"], parts["heredoc_end"]
        if not (opening := re.fullmatch(r"""(['"]?)\\?([\w.-]+)\1""", self.text(start))):
            return None
        delimiter, expands = opening[2], opening[0] == opening[2]
        heading = [child for child in redirect.children if child.type not in ("heredoc_body", "heredoc_end")]
        lines = self.between(heading[-1].end_byte, end.end_byte).split("\n")[1:]
        if "<<-" in parts:
            lines = [line.lstrip("\t") for line in lines]
        ends_here = delimiter in lines and lines.index(delimiter) == len(lines) - 1
        if not ends_here or self.between(end.end_byte, end.end_byte + 1) not in ("", "\n"):
            return None
        text = "\n".join(lines[:-1])
        if expands and (text.endswith("\\") or delimiter in text.replace("\\\n", "").split("\n")):
            return None
        return text, expands


def fields(node: Node) -> Iterator[tuple[str | None, Node]]:
    """Each child, with the name of the field that it fills."""
    cursor = node.walk()
    more = cursor.goto_first_child()
    while more:
        assert cursor.node
        yield cursor.field_name, cursor.node
        more = cursor.goto_next_sibling()
