"""Parses the templates and expressions in a recipe's strings, and notes where each reference stands."""

import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct, structs

from wfc_compiler.analysis.names import NODE_VALUES, Names
from wfc_compiler.analysis.outline import Occurrence, Place, Use
from wfc_compiler.diagnostics.rule import Finding, Span
from wfc_compiler.nodes.reader import Role
from wfc_compiler.schema.shapes import Dialect, Reading
from wfc_compiler.syntax.expression_rules import BAD_EXPRESSION, bad_expression
from wfc_compiler.syntax.expressions import Malformed, TooComplex, parse_expression, place_expression
from wfc_compiler.syntax.source import Source, Value
from wfc_compiler.syntax.templates import Placeholder, classify, find_placeholders
from wfc_compiler.values import expressions as e

_UNCLOSED_DEFAULT = re.compile(r"\{\{([^{}?]*+)\?\?(?![^{}]*+\}\})")


class Written(Struct, frozen=True):
    """A string of a recipe, and where it stands."""

    place: Place
    role: Role
    keys: tuple[str, ...]
    source: Source
    string: Value


class StringParser:
    def __init__(self, dialect: Dialect, names: Names, reading: Reading, main: Source) -> None:
        self.dialect, self.names, self.reading, self.main = dialect, names, reading, main
        self.uses: list[Use] = []
        self.occurrences: list[Occurrence] = []

    def template(self, written: Written) -> e.Template:
        text = written.string.data
        parts: list[str | e.Expression] = []
        done = 0
        for placeholder in find_placeholders(text):
            if expression := self.placeholder(written, placeholder):
                parts += [text[done : placeholder.start], expression]
                done = placeholder.end
        if self.dialect == "wfc" and "??" in text:
            self._refuse_broken_defaults(written)
        return tuple(part for part in (*parts, text[done:]) if part != "")

    def placeholder(self, written: Written, placeholder: Placeholder) -> e.Expression | None:
        """What one `{{…}}` stands for. None if it stays as text."""
        reference = placeholder.reference
        is_declared = self.names.declares(reference)
        if self.dialect == "wfc" and not is_declared and (expression := self._wfc_placeholder(written, placeholder)):
            return expression
        in_kiro = written.role != "value" or written.place.written("type") == "include"
        form: Literal["kiro", "template"] = "kiro" if in_kiro else "template"
        self.uses.append(Use(written.place, written.role, written.source, written.string, placeholder, form))
        return reference if is_declared or not isinstance(reference, e.Input) else None

    def expression(self, written: Written) -> e.Expression | None:
        spans: dict[int, Span] = {}
        text = written.string.data
        expression = e.Constant(text) if isinstance(text, bool) else self._parse(written, 0, len(text), spans)
        if expression:
            self._note(written, expression, spans, in_template=False)
        return expression

    def _wfc_placeholder(self, written: Written, placeholder: Placeholder) -> e.Expression | None:
        text, end = written.string.data, placeholder.end - 2
        name, marker, _ = text[placeholder.start + 2 : end].partition("??")
        value = self.names.resolve(name.strip(), written.place, written.role)
        if value is None and marker and not isinstance(kiro := classify(name.strip()), e.Input):
            value = kiro
        if value is None or (text[placeholder.start - 1 : placeholder.start] == "$" and _is_foreign(value)):
            return None
        spans: dict[int, Span] = {}
        whole = value
        if marker:
            start = placeholder.start + 2 + len(name)
            place_expression(value, (start - len(name.lstrip()), start - len(name) + len(name.rstrip())), spans)
            whole = e.Fallback(value, self._parse(written, start + 2, end, spans) or e.Constant(""))
        place_expression(whole, (placeholder.start, placeholder.end), spans)
        self._note(written, whole, spans, in_template=True)
        return whole

    def _parse(self, written: Written, start: int, end: int, spans: dict[int, Span]) -> e.Expression | None:
        def resolve(name: str) -> e.Expression:
            return self.names.resolve(name, written.place, written.role) or classify(name)

        source, string = written.source, written.string
        own_spans: dict[int, Span] = {}  # Kept apart until it parses, since the ids of dropped parts get reused.
        try:
            expression = parse_expression(string.data[start:end], resolve, own_spans, start)
        except Malformed as error:
            finding = bad_expression(source, string, error.offset, end)
        except TooComplex as limit:
            message, help = f"the expression has more than {limit}", "have a `run` node work it out, as its `result`"
            finding = Finding(BAD_EXPRESSION, source.inside(string, start, end), message, help)
        else:
            spans |= own_spans
            return expression
        self._report(written, finding)
        self.reading.rejected.append(Value(string.data[start:end], *string.span))
        return None

    def _refuse_broken_defaults(self, written: Written) -> None:
        """`{{x ?? '{}'}}` is no placeholder at all, and would reach the agent as it is."""
        for match in _UNCLOSED_DEFAULT.finditer(written.string.data):
            if self.names.resolve(match[1].strip(), written.place, written.role):
                span = written.source.inside(written.string, *match.span())
                help = "end it with `}}`, and keep braces out of the default"
                self._report(written, Finding(BAD_EXPRESSION, span, "this template is not closed", help))
                self.reading.rejected.append(Value(match[1], *span))

    def _report(self, written: Written, finding: Finding) -> None:
        source = None if written.source is self.main else written.source
        self.reading.findings.append(structs.replace(finding, source=source))

    def _note(self, written: Written, expression: e.Expression, spans: dict[int, Span], in_template: bool) -> None:
        place, source, string = written.place, written.source, written.string
        self.occurrences.append(Occurrence(place, written.keys, source, string, expression, spans, in_template))
        for reference, has_default, assumed in _reads(expression, False, ()):
            at = Placeholder(reference, *spans[id(reference)])
            self.uses.append(Use(place, written.role, source, string, at, "expression", has_default, assumed))


def _is_foreign(value: e.Expression) -> bool:
    """Whether `${{ … }}` is likelier to be another tool's, whose name happens to be declared here too."""
    reference = next(e.references_in(value))
    return isinstance(reference, e.NodeValue) and reference.name not in NODE_VALUES


def _reads(
    expression: e.Expression, has_default: bool, assumed: tuple[e.Expression, ...]
) -> Iterator[tuple[e.Reference, bool, tuple[e.Expression, ...]]]:
    """Each reference, whether a `??` makes up for it, and what is known to be true when it is read."""
    if isinstance(expression, e.Reference):
        yield expression, has_default, assumed
    elif isinstance(expression, e.Fallback):
        yield from _reads(expression.value, True, assumed)
        yield from _reads(expression.default, has_default, assumed)
    elif isinstance(expression, e.Junction):
        for operand in expression.operands:
            yield from _reads(operand, has_default, assumed)
            assumed += (operand if expression.operator == "and" else e.Negation(operand),)
    else:
        for operand in e.operands_of(expression):
            yield from _reads(operand, has_default, assumed)
