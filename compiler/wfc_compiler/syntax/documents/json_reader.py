"""JSON text to positioned values."""

import json
import re
from typing import Any

from lark import Token, Transformer, UnexpectedInput, UnexpectedToken

from wfc_compiler.diagnostics.rule import MAX_PER_RULE, Finding, Help, Suggestion, Unreadable, quote
from wfc_compiler.syntax import limits
from wfc_compiler.syntax.document_rules import JSON_SYNTAX
from wfc_compiler.syntax.source import Value
from wfc_grammars import parser

_WORDS = {"true": True, "false": False, "null": None}
_NODE_TYPES = {f'"{name}"' for name in limits.NODE_TYPES}
_COMMENT = r"//.*+|/\*(?s:.*?)(?:\*/|\Z)"
_PIECE = re.compile(
    rf'"(?>(?:[^"\\\n]++|\\.)*)"?|([\[{{])|([\]}}])|({_COMMENT})'
    rf'|(,(?=(?>(?:\s++|{_COMMENT})*)[\]}}]))|[^\s"\[\]{{}},:/]++'
)
_OPENING, _CLOSING, _A_COMMENT, _TRAILING_COMMA = range(1, 5)
_REMOVABLE: dict[int, tuple[str, Help]] = {
    _A_COMMENT: ("JSON does not allow comments", 'remove it, or keep the text under a key such as "_comment"'),
    _TRAILING_COMMA: ("JSON does not allow a trailing comma", Suggestion("remove the comma", None, "", True)),
}
# What the text starts with where the parser stopped: pattern, cause, fix.
_CAUSES: tuple[tuple[str, str, Help], ...] = (
    ("[“”„\u2018\u2019]", "this is a curly (smart) quote", 'use straight double quotes: "'),
    ("'", "JSON does not allow single quotes", 'use double quotes: "'),
    ("#", *_REMOVABLE[_A_COMMENT]),
    ("```", "this is a Markdown code fence", "remove the fence lines round the JSON"),
    (
        "[\u00a0\u2000-\u200b\u202f\u3000\ufeff]",
        "this is a non-breaking or invisible space",
        Suggestion("use a plain space", None, " ", True),
    ),
    (r"(?:True|False|None)\b", "JSON spells this another way", "write true, false or null"),
    (r"(?:NaN|-?Infinity)\b", "JSON has no such number", "use a finite number"),
    (r"[^\W\d][\w-]*", "this text has no quotes", 'put it in double quotes; inside a string, write a quote as \\"'),
)


class _Builder(Transformer[Token, Value]):
    def STRING(self, token: Token) -> Value:
        text = json.loads(token) if "\\" in token else token[1:-1]
        return Value(text, token.start_pos, token.end_pos, (), '"')  # type: ignore[arg-type]

    def LITERAL(self, token: Token) -> Value:
        data = _WORDS[token] if token in _WORDS else limits.number(token)
        return Value(data, token.start_pos, token.end_pos)  # type: ignore[arg-type]

    def array(self, parts: list[Any]) -> Value:
        return Value(parts[1:-1], parts[0].start_pos, parts[-1].end_pos)

    def object(self, parts: list[Any]) -> Value:
        keys = tuple(parts[1:-1:2])
        entries = {key.data: item for key, item in zip(keys, parts[2:-1:2], strict=True)}
        return Value(entries, parts[0].start_pos, parts[-1].end_pos, keys)


def read_json(text: str, findings: list[Finding], lenient: bool) -> Value:
    text = _measure_and_tidy(text, findings, lenient)
    try:
        value: Any = parser("json", _Builder).parse(text)
    except UnexpectedInput as error:
        raise Unreadable(_explain(error, text)) from None
    return value  # type: ignore[no-any-return]


def _measure_and_tidy(text: str, findings: list[Finding], lenient: bool) -> str:
    """Comments and trailing commas are reported and blanked out, so that they hide no other mistake."""
    level = values = nodes = tidied = 0
    kept, previous = [], ""
    for match in _PIECE.finditer(text):
        kind = match.lastindex
        if kind == _CLOSING:
            level -= 1
            continue
        values += 1
        if values > limits.MAX_VALUES:
            raise limits.past(limits.VALUES, match.start())
        if kind is None:
            nodes += previous == '"type"' and match[0] in _NODE_TYPES
            previous = match[0]
            if nodes > limits.MAX_NODES:
                raise limits.past(limits.NODES, match.start())
        elif kind == _OPENING:
            level += 1
            if level > limits.MAX_LEVELS:
                raise limits.past(limits.LEVELS, match.start())
        elif len(findings) < MAX_PER_RULE:  # After that many, the parser stops at the next one.
            if not lenient:
                findings.append(Finding(JSON_SYNTAX, match.span(), *_REMOVABLE[kind]))
            kept += [text[tidied : match.start()], " " * len(match[0])]
            tidied = match.end()
    return "".join([*kept, text[tidied:]])


def _explain(error: UnexpectedInput, text: str) -> Finding:
    def at(start: int, length: int, message: str, help: Help) -> Finding:
        return Finding(JSON_SYNTAX, (start, start + length), message, help)

    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        end = max(len(text.rstrip()) - 1, 0)
        return at(end, 1, "the file ends before its JSON does", "close every `[` and `{`; was the file cut short?")
    start = error.pos_in_stream or 0
    if isinstance(error, UnexpectedToken):
        before = text[:start].rstrip()
        if error.token.type in ("STRING", "LITERAL", "OPEN_ARRAY", "OPEN_OBJECT") and "COMMA" in error.expected:
            comma = Suggestion("separate entries with `,`", None, f"{before[-1]},")
            return at(len(before) - 1, 1, "a comma is missing after this", comma)
        if error.expected == {"COLON"}:
            return at(len(before) - 1, 1, "a colon is missing after this key", 'write "key": value')
    elif string := re.compile(r'"(?>(?:[^"\\\x00-\x1f]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*)').match(text, start):
        if text.startswith("\\", string.end()):
            return at(string.end(), 2, "JSON has no such escape", "write a backslash as \\\\, or use / in paths")
        if curly := re.search("[“”]", string[0]):
            return at(start + curly.start(), 1, *_CAUSES[0][1:])
        message = "this string is not closed before a line break, tab or other control character"
        return at(start, len(string[0]), message, 'close it with ", or write a line break as \\n and a tab as \\t')
    for pattern, message, help in _CAUSES:
        if match := re.compile(pattern).match(text, start):
            return at(start, len(match[0]), message, help)
    return at(start, 1, f"{quote(text[start])} does not belong here", "check the brackets, commas and quotes before it")
