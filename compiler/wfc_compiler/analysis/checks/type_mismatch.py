from collections.abc import Iterator

from wfc_compiler.analysis.outline import Occurrence, Outline
from wfc_compiler.diagnostics.rule import Finding, Rule, quote
from wfc_compiler.values import expressions as e
from wfc_compiler.values.spelling import spell_expression
from wfc_compiler.values.types import ValueType

RULE = Rule(
    "type-mismatch",
    "error",
    "wfc",
    "A value in an expression is of the wrong type for its place.",
    "Nothing is converted. `when` and `until` need true or false, `items` a list, and `on` text, a number or a "
    "boolean. The two sides of a comparison, or of a `??` outside a template, must be of one type.",
    example="""\
name: demo
steps:
  - {type: run, id: tests, command: npm test, onFailure: continue}
  - {type: step, id: fix, agent: wf-coder, prompt: Fix the tests., when: tests.exitCode != "0"}
""",
    fix=('"0"', "0"),
    suffix="wfc",
)

_Misfit = tuple[e.Expression, str, str]  # The part at fault, what is wrong, and what to do.

# What each field takes, and how to put it right.
_BOOLEAN = ("boolean",), "true or false", 'compare it with something, as in `== 0` or `!= ""`'
_FIELDS: dict[str, tuple[tuple[str, ...], str, str]] = {
    "when": _BOOLEAN,
    "until": _BOOLEAN,
    "items": (("array",), "a list", "declare it with `type: array`, or write the list out"),
    "on": (("string", "integer", "number", "boolean"), "text, a number or a boolean", "name one of its fields"),
}


def check(outline: Outline) -> Iterator[Finding]:
    for found in outline.occurrences:
        # The innermost comes first, and is the cause of any others.
        if mismatch := next(_TypeWalk(outline, found).mismatches(), None):
            yield outline.finding_at(RULE, found, *mismatch)


class _TypeWalk:
    def __init__(self, outline: Outline, found: Occurrence) -> None:
        self.type_of, self.found = outline.types.type_of, found

    def mismatches(self) -> Iterator[_Misfit]:
        whole = self.found.expression
        yield from self._within(whole, as_text=self.found.in_template)
        if not self.found.in_template:
            key = self.found.keys[0]
            yield from self._need(whole, f"`{key}`", *_FIELDS[key])

    def _within(self, part: e.Expression, as_text: bool) -> Iterator[_Misfit]:
        """`as_text` is for a value that is only written out, and so may have a default of any type."""
        for operand in e.operands_of(part):
            yield from self._within(operand, as_text and isinstance(part, e.Fallback))
        match part:
            case e.Negation(operand):
                yield from self._need(operand, "`not`", *_BOOLEAN)
            case e.Junction(operator, operands):
                for operand in operands:
                    yield from self._need(operand, f"`{operator}`", *_BOOLEAN)
            case e.Length(operand):
                yield from self._need(operand, "`len`", ("string", "array", "object"), "text or a list", "drop `len`")
            case e.Fallback(value, default) if not as_text:
                yield from self._alike(part, value, self.type_of(value), default, "give a default of the same type")
            case e.Comparison():
                yield from self._comparison(part)

    def _comparison(self, part: e.Comparison) -> Iterator[_Misfit]:
        operator, left, right = part.operator, part.left, part.right
        if operator == "in":
            left, right = right, left
        wanted, help = self.type_of(left), "nothing is converted; text takes quotes, and numbers and booleans none"
        if operator in ("contains", "in"):
            yield from self._need(left, f"`{operator}`", ("string", "array"), "text or a list to look in", "use `==`")
            if wanted and wanted.kind == "array":
                yield from self._alike(part, left, wanted.item_type, right, help, "each item of ")
            else:
                yield from self._need(right, f"`{operator}`", ("string",), "text to look for in text", help)
        elif operator in ("==", "!="):
            yield from self._alike(part, left, wanted, right, help)
        else:
            for side in (left, right):
                kinds = ("integer", "number", "string")
                yield from self._need(
                    side, f"`{operator}`", kinds, "numbers or text", "use `==`, or `len(…)` of a list"
                )
            yield from self._alike(part, left, wanted, right, "compare two numbers; `len(…)` gives the length of text")

    def _need(self, part: e.Expression, user: str, kinds: tuple[str, ...], wanted: str, help: str) -> Iterator[_Misfit]:
        if (actual := self.type_of(part)) and actual.kind not in kinds:
            yield part, f"{user} needs {wanted}, but {_shown(part)} is {_kind(actual)}", help

    def _alike(
        self,
        part: e.Expression,
        left: e.Expression,
        wanted: ValueType | None,
        right: e.Expression,
        help: str,
        of: str = "",
    ) -> Iterator[_Misfit]:
        if wanted and (actual := self.type_of(right)) and not _are_alike(wanted, actual):
            yield part, f"{of}{_shown(left)} is {_kind(wanted)}, but {_shown(right)} is {_kind(actual)}", help


def _are_alike(first: ValueType, second: ValueType) -> bool:
    if "any" in (first.kind, second.kind) or (first.is_numeric and second.is_numeric):
        return True
    return first.kind == second.kind and (first.kind != "array" or _are_alike(first.item_type, second.item_type))


def _kind(value_type: ValueType) -> str:
    return f"a list of {value_type.items.kind}" if value_type.items else ValueType(value_type.kind).phrase


def _shown(part: e.Expression) -> str:
    return quote(spell_expression(part))
