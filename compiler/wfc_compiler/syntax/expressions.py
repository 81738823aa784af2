"""The small languages inside a recipe's strings: templates, `stopWhen` and `jsonPath`."""

from typing import Any

from lark import Token, Transformer, UnexpectedInput
from msgspec import Struct

from wfc_compiler import ir
from wfc_grammars import parser


class Placeholder(Struct, frozen=True):
    """A `{{…}}`, and where it stands in its string. Any bare name is an `Input` here, declared or not."""

    reference: ir.Reference
    start: int
    end: int


class Malformed(Exception):
    def __init__(self, offset: int) -> None:
        self.offset = offset


def _classify(token: Token) -> Placeholder:
    name = token[2:-2].strip()
    node = name.removesuffix(".output") if name.endswith(".output") else ""
    reference: ir.Reference
    if node == "previous":
        reference = ir.Previous()
    elif node.startswith("steps.") and node != "steps.":
        reference = ir.Output(node.removeprefix("steps."))
    elif name.startswith("artifacts.") and name != "artifacts.":
        reference = ir.Artifact(name.removeprefix("artifacts."))
    else:
        reference = ir.Output(node) if node else ir.Input(name)
    return Placeholder(reference, token.start_pos or 0, token.end_pos or 0)


class _Builder(Transformer[Token, Any]):
    def start(self, parts: list[Any]) -> list[Any]:
        return parts

    contains = terminal = start
    PLACEHOLDER = staticmethod(_classify)
    key = staticmethod("".join)


def find_placeholders(text: str) -> list[Placeholder]:
    if "{{" not in text:
        return []
    parts: Any = parser("template", _Builder).parse(text)
    return [part for part in parts if isinstance(part, Placeholder)]


def parse_stop_when(text: str) -> tuple[Placeholder | None, str]:
    """The reference and the text that it must contain, or None and a watch's id."""
    try:
        parts: Any = parser("stop_when", _Builder).parse(text.strip())
    except UnexpectedInput:
        raise Malformed(0) from None
    if len(parts) == 1:
        return None, str(parts[0])
    indent = len(text) - len(text.lstrip())
    return Placeholder(parts[0].reference, indent + parts[0].start, indent + parts[0].end), str(parts[1])


def parse_json_path(text: str) -> tuple[str, ...]:
    try:
        keys: Any = parser("json_path", _Builder).parse(text)
    except UnexpectedInput as error:
        raise Malformed(error.pos_in_stream or 0) from None
    return tuple(keys)


def spell(template: ir.Template) -> str:
    """Text that parses to `template`."""
    return "".join(part if isinstance(part, str) else "{{" + _name(part) + "}}" for part in template)


def _name(reference: ir.Reference) -> str:
    match reference:
        case ir.Input(name):
            return name
        case ir.Artifact(name):
            return f"artifacts.{name}"
        case ir.Output(node):
            ambiguous = (
                node in ("previous", "artifacts") or node.startswith(("steps.", "artifacts.")) or node[:1].isspace()
            )
            return f"steps.{node}.output" if ambiguous else f"{node}.output"
    return "previous.output"
