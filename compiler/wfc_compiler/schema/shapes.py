"""The shapes of single values, lists and mappings.

`shape.read(value, name, reading)` reports what is wrong with a value and returns what can still be used of it, or None.
"""

import re
from collections.abc import Mapping
from typing import Any, Literal, Protocol

from wfc_compiler.diagnostics.rule import Finding, Help, Rule, Span, Suggestion, Unreadable, either, quote, respell
from wfc_compiler.schema.shape_rules import INVALID_VALUE, WRONG_TYPE
from wfc_compiler.syntax import limits
from wfc_compiler.syntax.source import Value

Schema = dict[str, Any]
Dialect = Literal["kiro", "wfc"]  # Of `.workflow` files, and of `.wfc` files.


class Reading:
    """One pass over a document. `definitions` has the shape that each `Named` stands for."""

    def __init__(self, findings: list[Finding], definitions: "Mapping[str, Shape] | None" = None) -> None:
        self.findings = findings
        self.definitions = definitions or {}
        self.ignored: frozenset[str] = frozenset()
        self.rejected: list[Value] = []  # So that later checks need not complain of what these would have supplied.

    def read(self, shape: "Shape", document: Value | None, name: str) -> Value | None:
        """A whole document, or None if it is past helping."""
        try:
            return document and shape.read(document, name, self)
        except Unreadable as error:
            self.findings.append(error.finding)
            return None

    def report(self, rule: Rule, span: Span, message: str, help: Help) -> None:
        if len(self.findings) >= limits.MAX_MISTAKES:
            raise limits.past(limits.MISTAKES, span[0])
        self.findings.append(Finding(rule, span, message, help, silenced=rule.code in self.ignored))

    def reject(self, rule: Rule, value: Value, message: str, help: Help) -> None:
        self.rejected.append(value)
        self.report(rule, value.span, message, help)

    def mistyped(self, value: Value, name: str, wanted: str, help: Help | None = None) -> None:
        kinds = {dict: "a mapping", list: "a list", str: "text", bool: "true or false", type(None): "empty"}
        message = f"{name} must be {wanted}, but is {kinds.get(type(value.data), 'a number')}"
        self.reject(WRONG_TYPE, value, message, help or f"write {wanted} here")


class Shape(Protocol):
    @property
    def label(self) -> str: ...

    def read(self, value: Value, name: str, reading: Reading) -> Value | None: ...

    def schema(self) -> Schema: ...


class Text:
    label = "text"

    def __init__(self, may_be_empty: bool = True) -> None:
        self.may_be_empty = may_be_empty

    def read(self, value: Value, name: str, reading: Reading) -> Value | None:
        if not isinstance(value.data, str):
            reading.mistyped(
                value, name, self.label, "put it in quotes" if isinstance(value.data, int | float) else None
            )
        elif value.data or self.may_be_empty:
            return value
        else:
            reading.reject(INVALID_VALUE, value, f"{name} must not be empty", "fill it in")
        return None

    def schema(self) -> Schema:
        return {"type": "string"} | ({} if self.may_be_empty else {"minLength": 1})


class Flag:
    label = "true or false"

    def read(self, value: Value, name: str, reading: Reading) -> Value | None:
        if isinstance(value.data, bool):
            return value
        reading.mistyped(
            value, name, self.label, _unquoted(value, "true|false", "write `true` or `false`, without quotes")
        )
        return None

    def schema(self) -> Schema:
        return {"type": "boolean"}


class Number:
    """At least `least`; without one, anything above zero."""

    def __init__(self, least: int | None = None, most: int | None = None, whole: bool = False) -> None:
        self.least, self.most, self.whole = least, most, whole
        bounds = "above 0" if least is None else f"from {least}"
        self.label = f"a {'whole ' if whole else ''}number {bounds}" + ("" if most is None else f" to {most}")

    def read(self, value: Value, name: str, reading: Reading) -> Value | None:
        number = value.data
        if type(number) not in (int, float):
            advice = "write the number itself, with no quotes, unit or template"
            help = _unquoted(value, r"(0|[1-9][0-9]*)(\.[0-9]+)?", advice) if isinstance(number, str) else None
            reading.mistyped(value, name, self.label, help)
            return None
        too_small = number <= 0 if self.least is None else number < self.least
        if too_small or (self.most is not None and number > self.most) or (self.whole and number % 1):
            reading.reject(INVALID_VALUE, value, f"{name} cannot be {number}", f"use {self.label}")
            return None
        return value

    def schema(self) -> Schema:
        least = {"exclusiveMinimum": 0} if self.least is None else {"minimum": self.least}
        most = {} if self.most is None else {"maximum": self.most}
        return {"type": "integer" if self.whole else "number", **least, **most}


class Choice:
    """`hints` has the advice for wrong answers that are no misspelling."""

    def __init__(self, *options: str, hints: Mapping[str, str] | None = None) -> None:
        self.options, self.hints = options, hints or {}

    @property
    def label(self) -> str:
        return either(self.options)

    def read(self, value: Value, name: str, reading: Reading) -> Value | None:
        if value.data in self.options:
            return value
        if isinstance(word := value.data, str):
            help = self.hints.get(word) or respell(word, self.options, fixed=True) or f"use {self.label}"
            reading.reject(INVALID_VALUE, value, f"{name} cannot be {quote(word)}", help)
        else:
            reading.mistyped(value, name, self.label)
        return None

    def schema(self) -> Schema:
        return {"enum": [*self.options]}


class Anything:
    """With `if_empty_list`, that one value is refused with this advice."""

    label = "any value"

    def __init__(self, if_empty_list: str | None = None) -> None:
        self.if_empty_list = if_empty_list

    def read(self, value: Value, name: str, reading: Reading) -> Value | None:
        if self.if_empty_list and value.data == []:
            reading.reject(INVALID_VALUE, value, f"{name} cannot be an empty list", self.if_empty_list)
            return None
        return value

    def schema(self) -> Schema:
        return {"not": {"const": []}} if self.if_empty_list else {}


class ListOf:
    """An item that cannot be read keeps its place, as None."""

    def __init__(self, item: Shape, label: str = "a list of text") -> None:
        self.item, self.label = item, label

    def read(self, value: Value, name: str, reading: Reading) -> Value | None:
        if not isinstance(value.data, list):
            reading.mistyped(value, name, self.label, "start each item with `- `, or put `[` and `]` round them")
            return None
        items = (
            self.item.read(item, f"each item of {name}", reading) or Value(None, *item.span) for item in value.data
        )
        return Value([*items], *value.span)

    def schema(self) -> Schema:
        return {"type": "array", "items": self.item.schema()}


class MapOf:
    """An entry that cannot be read keeps its name, with None for a value."""

    def __init__(self, item: Shape, label: str) -> None:
        self.item, self.label = item, label

    def read(self, value: Value, name: str, reading: Reading) -> Value | None:
        if not isinstance(value.data, dict):
            reading.mistyped(value, name, self.label)
            return None
        entries = {
            key: self.item.read(item, f"{quote(key)} in {name}", reading) or Value(None, *item.span)
            for key, item in value.data.items()
        }
        return Value(entries, *value.span, value.keys)

    def schema(self) -> Schema:
        return {"type": "object", "additionalProperties": self.item.schema()}


class OneOf:
    """Shapes told apart by the JSON type of the value. `hints` has the advice for types that are not among them."""

    def __init__(self, label: str, shapes: Mapping[type, Shape], hints: Mapping[type, str] | None = None) -> None:
        self.label, self.shapes, self.hints = label, shapes, hints or {}

    def read(self, value: Value, name: str, reading: Reading) -> Value | None:
        if shape := self.shapes.get(type(value.data)):
            return shape.read(value, name, reading)
        reading.mistyped(value, name, self.label, self.hints.get(type(value.data)))
        return None

    def schema(self) -> Schema:
        schemas = [shape.schema() for shape in self.shapes.values()]
        return schemas[0] if len(schemas) == 1 else {"anyOf": schemas}


class Named:
    """A shape that may contain itself. The reading, and the JSON Schema, must have `name` in their `definitions`."""

    def __init__(self, name: str) -> None:
        self.label = name

    def read(self, value: Value, name: str, reading: Reading) -> Value | None:
        return reading.definitions[self.label].read(value, name, reading)

    def schema(self) -> Schema:
        return {"$ref": f"#/definitions/{self.label}"}


TEXT, WORD, SECONDS = Text(), Text(may_be_empty=False), Number()


def _unquoted(value: Value, pattern: str, advice: str) -> Help:
    """The advice, as a fix if the value would be right but for its quotes."""
    only_quoted = value.style in ("'", '"') and value.end - value.start == len(value.data) + 2
    return Suggestion(advice, None, value.data, True) if only_quoted and re.fullmatch(pattern, value.data) else advice
