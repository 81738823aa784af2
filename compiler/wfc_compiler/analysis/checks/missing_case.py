from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.checks.not_in_enum import can_be
from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Rule, either, nearest, quote
from wfc_compiler.values.spelling import spell_expression
from wfc_compiler.values.types import as_text

RULE = Rule(
    "missing-case",
    "error",
    "wfc",
    "A `switch` has no case for some value, and no `default`.",
    "Without a `default` the cases must cover an enum or a boolean whole. An empty list is a case that does nothing.",
    example="""\
name: demo
inputs: {size: {enum: [small, large]}}
steps:
  - type: switch
    id: by-size
    on: size
    cases:
      large: [{type: step, id: plan, agent: wf-planner, prompt: Plan the change.}]
""",
    fix=("      large:", "      small: []\n      large:"),
    suffix="wfc",
)


def check(outline: Outline) -> Iterator[Finding]:
    for place, switch in outline.each(ir.Switch):
        on = outline.types.type_of(switch.on)
        has_default = any(key.data == "default" for key in place.value.keys)
        if has_default or "cases" not in place.fields or not on or on.kind in ("array", "object", "any"):
            continue
        span = place.value.key_span("cases")
        if not on.choices:
            message = f"{quote(spell_expression(switch.on))} can be any {on.kind}, and {place.name} has no `default`"
            yield place.finding(RULE, span, message, "add `default: []`, or give the value an `enum`")
            continue
        # A misspelt case is reported as that.
        values = [as_text(choice) for choice in on.choices]
        meant = {nearest(case, values) for case in switch.cases if not can_be(on, case)}
        if missing := [value for value in values if value not in switch.cases and value not in meant]:
            message = f"{place.name} has no case for {either(missing)}"
            yield place.finding(RULE, span, message, f"add {quote(missing[0] + ': []')} to do nothing, or a `default`")
