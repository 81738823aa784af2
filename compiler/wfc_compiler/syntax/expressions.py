"""Parses an expression. What its names stand for is the caller's to say."""

import itertools
import json
import re
from collections.abc import Callable
from typing import Any

from lark import Token, Transformer, UnexpectedInput, UnexpectedToken, v_args
from msgspec import Struct

from wfc_compiler.diagnostics.rule import Span
from wfc_compiler.syntax import limits
from wfc_compiler.values import expressions as e
from wfc_grammars import parser

_ESCAPED = {"n": "\n", "t": "\t", "\\": "\\", '"': '"', "'": "'"}  # Any other backslash stays, as in a Windows path.


class Malformed(Exception):
    """`offset` is where the text stops making sense."""

    def __init__(self, offset: int) -> None:
        self.offset = offset


class TooComplex(Exception):
    """The text is the limit that the expression is past."""


class _Term(Struct):
    """A piece of an expression. It is a name, or else `make` builds it from its operands."""

    span: Span
    make: Callable[..., e.Expression] | None = None
    operands: "tuple[_Term, ...]" = ()
    name: str = ""


def parse_expression(
    text: str, resolve: Callable[[str], e.Expression], spans: dict[int, Span], offset: int = 0
) -> e.Expression:
    """Adds to `spans`, by `id()`, where each part stands. `offset` is where `text` starts in its string."""
    if len(text) > limits.MAX_EXPRESSION_LENGTH:
        raise TooComplex(f"{limits.MAX_EXPRESSION_LENGTH:,} characters")
    try:
        root: Any = parser("expression", _TermBuilder).parse(text)
    except UnexpectedInput as error:
        at_end = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        raise Malformed(offset + (len(text) if at_end else error.pos_in_stream or 0)) from None

    names = itertools.count(1)

    def build(term: _Term, depth: int) -> e.Expression:
        if depth > limits.MAX_EXPRESSION_DEPTH:
            raise TooComplex(f"{limits.MAX_EXPRESSION_DEPTH} levels of operators")
        if term.make:
            expression = term.make(*(build(operand, depth + 1) for operand in term.operands))
        elif next(names) > limits.MAX_EXPRESSION_NAMES:
            raise TooComplex(f"{limits.MAX_EXPRESSION_NAMES} references")
        else:
            expression = resolve(term.name)
        place_expression(expression, (offset + term.span[0], offset + term.span[1]), spans)
        return expression

    return build(root, 1)


def place_expression(expression: e.Expression, span: Span, spans: dict[int, Span]) -> None:
    """Parts with no place of their own, such as the `a.result` in `a.result.verdict`, share that of the whole."""
    spans[id(expression)] = span
    for operand in e.operands_of(expression):
        if id(operand) not in spans:
            place_expression(operand, span, spans)


def _span(first: Token | _Term, last: Token | _Term) -> Span:
    start = first.span[0] if isinstance(first, _Term) else first.start_pos
    end = last.span[1] if isinstance(last, _Term) else last.end_pos
    return start or 0, end or 0


@v_args(inline=True)
class _TermBuilder(Transformer[Token, _Term]):
    def name(self, token: Token) -> _Term:
        return _Term(_span(token, token), name=str(token))

    def text(self, token: Token) -> _Term:
        text = re.sub(r"\\(.)", lambda match: _ESCAPED.get(match[1], match[0]), token[1:-1])
        return _Term(_span(token, token), lambda: e.Constant(text))

    def literal(self, token: Token) -> _Term:
        return _Term(_span(token, token), lambda: e.Constant(json.loads(token)))

    def group(self, opening: Token, inner: _Term, closing: Token) -> _Term:
        return _Term(_span(opening, closing), inner.make, inner.operands, inner.name)

    def length(self, word: Token, _: Token, inner: _Term, closing: Token) -> _Term:
        return _Term(_span(word, closing), e.Length, (inner,))

    def items(self, *parts: Any) -> _Term:
        return _Term(_span(parts[0], parts[-1]), lambda *items: e.ListValue(items), parts[1:-1])

    def fallback(self, value: _Term, default: _Term) -> _Term:
        return _Term(_span(value, default), e.Fallback, (value, default))

    def comparison(self, left: _Term, operator: Any, right: _Term) -> _Term:
        return _Term(_span(left, right), lambda *sides: e.Comparison(operator.value, *sides), (left, right))

    def exclusion(self, left: _Term, word: Token, operator: Token, right: _Term) -> _Term:
        return _Term(_span(left, right), e.Negation, (self.comparison(left, operator, right),))

    def negation(self, word: Token, inner: _Term) -> _Term:
        return _Term(_span(word, inner), e.Negation, (inner,))

    def both(self, *parts: Any) -> _Term:
        """Operands, with their operator between each two."""
        return _Term(_span(parts[0], parts[-1]), lambda *operands: e.Junction(parts[1].value, operands), parts[::2])

    def either(self, *parts: Any) -> _Term:
        return self.both(*parts)
