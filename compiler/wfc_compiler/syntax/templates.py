"""Kiro's small languages inside a recipe's strings: templates, `stopWhen` and `jsonPath`."""

from typing import Any

from lark import Token, Transformer, UnexpectedInput
from msgspec import Struct

from wfc_compiler.syntax.expressions import Malformed
from wfc_compiler.values import expressions as e
from wfc_grammars import parser


class Placeholder(Struct, frozen=True):
    """A `{{…}}`, and where it stands in its string. Any bare name is an `Input` here, declared or not."""

    reference: e.Reference
    start: int
    end: int


def classify(name: str) -> e.Reference:
    """What Kiro takes the text between braces for."""
    node = name.removesuffix(".output") if name.endswith(".output") else ""
    if node == "previous":
        return e.Previous()
    if node.startswith("steps.") and node != "steps.":
        return e.Output(node.removeprefix("steps."))
    if name.startswith("artifacts.") and name != "artifacts.":
        return e.Artifact(name.removeprefix("artifacts."))
    return e.Output(node) if node else e.Input(name)


def _placeholder(token: Token) -> Placeholder:
    return Placeholder(classify(token[2:-2].strip()), token.start_pos or 0, token.end_pos or 0)


class _PartsBuilder(Transformer[Token, Any]):
    def start(self, parts: list[Any]) -> list[Any]:
        return parts

    contains = terminal = start
    PLACEHOLDER = staticmethod(_placeholder)
    key = staticmethod("".join)


def find_placeholders(text: str) -> list[Placeholder]:
    if "{{" not in text:
        return []
    parts: Any = parser("template", _PartsBuilder).parse(text)
    return [part for part in parts if isinstance(part, Placeholder)]


def parse_stop_when(text: str) -> tuple[Placeholder | None, str]:
    """The reference and the text that it must contain, or None and a watch's id."""
    try:
        parts: Any = parser("stop_when", _PartsBuilder).parse(text.strip())
    except UnexpectedInput:
        raise Malformed(0) from None
    if len(parts) == 1:
        return None, str(parts[0])
    indent = len(text) - len(text.lstrip())
    return Placeholder(parts[0].reference, indent + parts[0].start, indent + parts[0].end), str(parts[1])


def parse_json_path(text: str) -> tuple[str, ...]:
    try:
        keys: Any = parser("json_path", _PartsBuilder).parse(text)
    except UnexpectedInput as error:
        raise Malformed(error.pos_in_stream or 0) from None
    return tuple(keys)
