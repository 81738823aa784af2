from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Help, Rule, did_you_mean, either, quote
from wfc_compiler.values import expressions as e
from wfc_compiler.values.spelling import spell_expression

RULE = Rule(
    "unknown-field",
    "error",
    "wfc",
    "A reference names a value that its node lacks, or a field that its type lacks.",
    "A result has the fields that its `result` declares, and an object those in its `properties`.",
    example="""\
name: demo
steps:
  - {type: step, id: review, agent: wf-coder, prompt: Review the change., result: {objections: string}}
  - {type: step, id: fix, agent: wf-coder, prompt: "Deal with {{review.result.objection}}"}
""",
    fix=("objection}", "objections}"),
    suffix="wfc",
)


def check(outline: Outline) -> Iterator[Finding]:
    for found in outline.occurrences:
        for part in e.subexpressions(found.expression):
            if problem := _problem(outline, part):
                yield outline.finding_at(RULE, found, part, *problem)


def _problem(outline: Outline, part: e.Expression) -> tuple[str, Help] | None:
    match part:
        case e.RunValue(name) if name not in e.RUN_VALUES:
            return f"the run has no {quote(name)}", _help(name, [*e.RUN_VALUES])
        case e.NodeValue(node, name) if named := outline.named.get(node):
            place, values = named[0], [*named[0].node.values()]
            was_understood = place.included or "type" in place.fields
            if name in values or not was_understood or outline.was_rejected(name):
                return None
            help = _help(name, values) if values else "name a node that has a value, such as a step"
            if name == "result" and isinstance(place.node, ir.Step | ir.RunNode):
                help = f"declare its fields under `result` on {place.name}"
            return f"the {ir.kind_of(place.node)} {place.name} has no {quote(name)}", help
        case e.Member(value, field) if holder := outline.types.type_of(value):
            if field in (holder.properties or ()):
                return None
            whole = quote(spell_expression(value))
            if holder.properties:
                return f"{whole} has no field {quote(field)}", _help(field, [*holder.properties])
            help = _NO_FIELDS.get(holder.kind, "read it whole")
            return f"{whole} is {holder.phrase}, and has no field {quote(field)}", help
    return None


_NO_FIELDS = {
    "array": "go through it with a `forEach`, or count it with `len(…)`",
    "object": "declare its fields under `properties`",
    "any": "give the list's `items` a type with `properties`; in a list written out, give every item that field",
}


def _help(name: str, known: list[str]) -> Help:
    if len(name.split()) > 1:
        return "a template holds one reference, and maybe `?? DEFAULT`; compare values in a `when`"
    return did_you_mean(name, known, f"use {either(known)}")
