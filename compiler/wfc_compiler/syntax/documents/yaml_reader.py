"""YAML text to positioned values: libyaml's events, read with the 1.2 core schema."""

import json
import re
from collections.abc import Callable
from typing import Any

import yaml
from yaml import AliasEvent, CBaseLoader, ScalarEvent, SequenceStartEvent

from wfc_compiler.diagnostics.rule import Finding, Help, Span, Suggestion, Unreadable, did_you_mean, quote
from wfc_compiler.syntax import limits
from wfc_compiler.syntax.document_rules import CUT_BY_COMMENT, SMART_QUOTES, UNQUOTED_TEMPLATE, YAML_SYNTAX
from wfc_compiler.syntax.source import MAX_BYTES, Value

_CORE_SCHEMA: tuple[tuple[str, Callable[[str], Any]], ...] = (
    ("null|Null|NULL|~|", lambda _: None),
    ("true|True|TRUE|false|False|FALSE", lambda text: text[0] in "tT"),
    ("0o[0-7]{1,64}|0x[0-9a-fA-F]{1,64}", lambda text: int(text, 0)),
    (r"[-+]?(?:\.[0-9]++|[0-9]++(?:\.[0-9]*+)?)(?:[eE][-+]?[0-9]++)?", limits.number),
    (r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)", lambda text: float(text.replace(".", ""))),
)
_NOT_TEXT = re.compile("|".join(f"({pattern})" for pattern, _ in _CORE_SCHEMA))
_TEXT_TAGS = ("!", "tag:yaml.org,2002:str")
_CORE_TAGS = {
    None,
    *_TEXT_TAGS,
    *(f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float", "seq", "map")),
}
_CUT = re.compile(r" #(?:\d|\{\{).*")
_FALSE_SPACE = re.compile(r"^[ -]*+(?:\w++:)?([\u00a0\u202f\u3000])", re.MULTILINE)
_QUOTE_IT = "put the whole value in double quotes, or in a `|` block"


def read_yaml(text: str, findings: list[Finding]) -> Value:
    try:
        _measure(text)
        return _Composer(text, findings).document()
    except yaml.MarkedYAMLError as error:
        raise Unreadable(_explain(error, text)) from None
    except yaml.reader.ReaderError as error:
        start = len(text.encode()[: error.position].decode(errors="ignore"))
        raise _malformed((start, start + 1), "YAML does not allow this control character", "remove it") from None


def _malformed(span: Span, message: str, help: Help) -> Unreadable:
    return Unreadable(Finding(YAML_SYNTAX, span, message, help))


def _measure(text: str) -> None:
    """Sizes are those after expanding aliases, worked out from each anchor's own."""
    values = characters = nodes = deepest = 0
    previous = ""
    enclosing: list[tuple[str | None, int, int, int]] = []
    anchors: dict[str | None, tuple[int, int, int]] = {}
    event: Any
    for event in iter(CBaseLoader(text).get_event, None):
        kind = type(event)
        if kind is ScalarEvent:
            values += 1
            characters += len(event.value)
            nodes += previous == "type" and event.value in limits.NODE_TYPES
            previous = event.value
            if event.anchor:
                anchors[event.anchor] = (1, len(previous), 0)
        elif kind is AliasEvent:
            if any(anchor == event.anchor for anchor, *_ in enclosing):
                raise limits.past(f"{limits.LEVELS}: this alias is inside its own anchor", event.start_mark.index)
            size, length, height = anchors.get(event.anchor, (1, 0, 0))
            values, characters, deepest = values + size, characters + length, max(deepest, len(enclosing) + height)
        elif isinstance(event, yaml.CollectionStartEvent):
            enclosing.append((event.anchor, values, characters, deepest))
            values, deepest = values + 1, len(enclosing)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before, characters_before, deepest_before = enclosing.pop()
            anchors[anchor] = (values - values_before, characters - characters_before, deepest - len(enclosing))
            deepest = max(deepest, deepest_before)
        if values > limits.MAX_VALUES:
            raise limits.past(limits.VALUES, event.start_mark.index)
        if characters > MAX_BYTES:
            raise limits.past(f"{limits.BYTES} once its aliases are expanded", event.start_mark.index)
        if deepest > limits.MAX_LEVELS:
            raise limits.past(limits.LEVELS, event.start_mark.index)
        if nodes > limits.MAX_NODES:
            raise limits.past(limits.NODES, event.start_mark.index)


class _Composer:
    def __init__(self, text: str, findings: list[Finding]) -> None:
        self.text, self.findings = text, findings
        self.next_event: Callable[[], Any] = CBaseLoader(text).get_event
        self.anchors: dict[str, Value] = {}

    def document(self) -> Value:
        starts = (event for event in iter(self.next_event, None) if isinstance(event, yaml.DocumentStartEvent))
        documents = (self.value(self.next_event()) for _ in starts)
        filled = (document for document in documents if document.data is not None)
        first, second = next(filled, Value(None, 0, 1)), next(filled, None)
        if second:
            raise _malformed(second.span, "a second YAML document starts here", "keep one document in a file")
        return first

    def value(self, event: Any, is_key: bool = False) -> Value:
        span = event.start_mark.index, event.end_mark.index
        if isinstance(event, AliasEvent):
            if event.anchor not in self.anchors:
                help = did_you_mean(event.anchor or "", self.anchors, f"if this is text, {_QUOTE_IT}")
                raise _malformed(span, f"no anchor {quote(f'&{event.anchor}')} comes before this alias", help)
            return self.anchors[event.anchor]
        if event.tag not in _CORE_TAGS:
            raise _malformed(span, f"the tag {quote(event.tag)} is not in YAML's core schema", "remove the tag")
        if isinstance(event, ScalarEvent):
            value = self.scalar(event, span, is_key)
        elif isinstance(event, SequenceStartEvent):
            items = []
            while not _closes(item := self.next_event()):
                items.append(self.value(item))
            value = Value(items, span[0], item.end_mark.index)
        else:
            value = self.mapping(span[0])
        if event.anchor:
            self.anchors[event.anchor] = value
        return value

    def scalar(self, event: Any, span: Span, is_key: bool) -> Value:
        text: str = event.value
        if event.tag in _TEXT_TAGS or (event.style and event.tag is None):
            return Value(text, *span, style=event.style or "")
        if not is_key and (match := _NOT_TEXT.fullmatch(text)):
            # An empty value has no width, so it is shown at the colon or dash before it.
            return Value(
                _CORE_SCHEMA[(match.lastindex or 1) - 1][1](text), span[0] - (not text and span[0] > 0), span[1]
            )
        if text[:1] in "“„\u2018" and text[-1:] in "”“\u2019" and len(text) > 1:
            message = "these curly (smart) quotes are part of the text"
            self.findings.append(Finding(SMART_QUOTES, span, message, 'use straight quotes, ", in place of curly ones'))
        elif cut := _CUT.match(self.text, span[1]):
            message = "YAML takes this for a comment, and drops it"
            self.findings.append(Finding(CUT_BY_COMMENT, (cut.start() + 1, cut.end()), message, _QUOTE_IT))
        return Value(text, *span, style=event.style or "")

    def mapping(self, start: int) -> Value:
        pairs = []
        while not _closes(event := self.next_event()):
            pairs.append((self.value(event, is_key=True), self.value(self.next_event())))
        end = event.end_mark.index
        entries: dict[str, Value] = {}
        keys: list[Value] = []
        merged: list[Value] = []
        for key, item in pairs:
            if not isinstance(key.data, str):
                if not self.text.startswith("{{", start):
                    raise _malformed(key.span, "a key must be text", "put it in quotes")
                self.findings.append(_unquoted_template(self.text, (start, end)))
                return Value(self.text[start:end], start, end)
            if key.data == "<<" and not key.style:
                merged += item.data if isinstance(item.data, list) else [item]
            else:
                keys.append(key)
                entries[key.data] = item
        for other in merged:
            if not isinstance(other.data, dict):
                raise _malformed(other.span, "only mappings can be merged with `<<`", "name a mapping's anchor")
            keys += [key for key in other.keys if key.data not in entries]
            entries |= {name: item for name, item in other.data.items() if name not in entries}
        return Value(entries, start, end, tuple(keys))


def _closes(event: Any) -> bool:
    return isinstance(event, yaml.CollectionEndEvent)


def _unquoted_template(text: str, span: Span) -> Finding:
    written = text[slice(*span)].rstrip()
    # After the braces may come a comment, the rest of a `{…}` mapping, or further lines of the same value.
    certain = bool(re.fullmatch(r"\{\{[^{}\n]+\}\}", written))
    help = Suggestion(_QUOTE_IT, None, json.dumps(written, ensure_ascii=False), certain)
    span = span[0], span[0] + len(written)
    return Finding(UNQUOTED_TEMPLATE, span, "YAML reads an unquoted `{{` as the start of a mapping", help)


def _explain(error: yaml.MarkedYAMLError, text: str) -> Finding:
    start = min(error.problem_mark.index if error.problem_mark else 0, len(text))
    line_start = text.rfind("\n", 0, start) + 1
    line = text[line_start:].partition("\n")[0]
    problem, span = error.problem or "", (start, start + 1)
    if template := re.search(r"[:-] +(\{\{.*)", line[: start - line_start + 2]):
        return _unquoted_template(text, (line_start + template.start(1), line_start + len(line)))
    if "tab" in problem or text.startswith("\t", start):
        return Finding(YAML_SYNTAX, span, "YAML does not allow tabs for indentation", "indent with spaces")
    if line.startswith("```"):
        return Finding(YAML_SYNTAX, span, "this is a Markdown code fence", "remove the fence lines round the YAML")
    # Such a space joins two lines into one value, so the parser may stop only on the line after it.
    nearby = text.rfind("\n", 0, max(line_start - 1, 0)) + 1, line_start + len(line)
    if space := _FALSE_SPACE.search(text, *nearby):
        plain = Suggestion("use a plain space", None, " ", certain=True)
        return Finding(YAML_SYNTAX, space.span(1), "this is a non-breaking space", plain)
    if re.search(r"[:,\[{-] *[“\u2018]", line):
        return Finding(YAML_SYNTAX, span, "curly (smart) quotes do not quote text in YAML", 'use straight quotes: "')
    if "mapping values are not allowed" in problem:
        help = f"if the colon is part of the text, {_QUOTE_IT}; otherwise check the indentation"
        return Finding(YAML_SYNTAX, span, "YAML takes this colon for the end of a key", help)
    help = "check the indentation, and put double quotes round text that starts with punctuation"
    if "escape" in problem or "hexdecimal" in problem:
        help = "inside double quotes, write a backslash as \\\\; or use single quotes"
    related: tuple[tuple[Span, str], ...] = ()
    if error.context and (mark := error.context_mark) and mark.index != start:
        related = (((mark.index, mark.index + 1), f"{error.context} that starts here"),)
    return Finding(YAML_SYNTAX, span, f"this is not valid YAML: {problem}", help, related)
