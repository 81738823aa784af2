from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Help, Rule, did_you_mean, either, quote
from wfc_compiler.values import expressions as e
from wfc_compiler.values.checking import Mismatch, parse_value
from wfc_compiler.values.spelling import spell_expression
from wfc_compiler.values.types import ValueType, as_text

RULE = Rule(
    "not-in-enum",
    "error",
    "wfc",
    "A comparison or a case names a value that can never occur.",
    "The comparison would always come out the same, and the case would never run. Capitals matter.",
    example="""\
name: demo
steps:
  - {type: step, id: review, agent: wf-coder, prompt: Review it., result: {verdict: {enum: [approved, changes]}}}
  - {type: run, id: push, command: git push, when: review.result.verdict == "aproved"}
""",
    fix=('"aproved"', '"approved"'),
    suffix="wfc",
)


def check(outline: Outline) -> Iterator[Finding]:
    for found in outline.occurrences:
        for part in e.subexpressions(found.expression):
            for subject, wanted, other in _compared(outline, part) if isinstance(part, e.Comparison) else ():
                if not isinstance(other, e.Constant) or not wanted or not wanted.enum or other.value in wanted.enum:
                    continue
                # A value of another type is reported as that.
                if isinstance(other.value, str) == (wanted.kind == "string") and not isinstance(other.value, bool):
                    yield outline.finding_at(RULE, found, other, *_never(subject, wanted, as_text(other.value)))
    for place, switch in outline.each(ir.Switch):
        wanted = outline.types.type_of(switch.on)
        if wanted and wanted.kind not in ("array", "object", "any"):
            for case in switch.cases:
                if not can_be(wanted, case):
                    yield place.finding(RULE, place.fields["cases"].key_span(case), *_never(switch.on, wanted, case))


def can_be(wanted: ValueType, case: str) -> bool:
    """Whether some value of the type is written as `case`."""
    try:
        return as_text(parse_value(wanted, case, "case")) == case
    except Mismatch:
        return False


def _compared(outline: Outline, part: e.Comparison) -> Iterator[tuple[e.Expression, ValueType | None, e.Expression]]:
    """Each value that is tested for being equal to something, with its type and that something."""
    type_of = outline.types.type_of
    if part.operator in ("==", "!="):
        yield part.left, type_of(part.left), part.right
        yield part.right, type_of(part.right), part.left
    elif part.operator in ("contains", "in"):
        holder, item = (part.left, part.right) if part.operator == "contains" else (part.right, part.left)
        if isinstance(holder, e.ListValue):
            yield from ((item, type_of(item), listed) for listed in holder.items)
        elif (holder_type := type_of(holder)) and holder_type.items:
            yield holder, holder_type.items, item


def _never(subject: e.Expression, wanted: ValueType, value: str) -> tuple[str, Help]:
    known = [as_text(choice) for choice in wanted.choices]
    help = (
        did_you_mean(value, known, f"use {either(known)}") if known else f"write {wanted.phrase} in its plainest form"
    )
    return f"{quote(spell_expression(subject))} never gives {quote(value)}", help
