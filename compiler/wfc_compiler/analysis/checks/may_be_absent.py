from collections.abc import Iterator

from wfc_compiler.analysis.outline import Outline, Use
from wfc_compiler.analysis.presence import find_gap
from wfc_compiler.diagnostics.rule import Finding, Rule, quote
from wfc_compiler.values import expressions as e

RULE = Rule(
    "may-be-absent",
    "error",
    "wfc",
    "A value is read on a path where it does not exist.",
    "A node has no value if it was skipped, stood in another case, failed or lost an `any`, and `last.` has none in "
    "the first iteration. Give the reference a default with `??`, or put its reader under the same `when` or case as "
    "its producer.",
    example="""\
name: demo
steps:
  - {type: run, id: tests, command: npm test, onFailure: continue}
  - {type: step, id: fix, agent: wf-coder, prompt: Fix the tests., when: tests.exitCode != 0}
  - {type: step, id: report, agent: wf-coder, prompt: "Report on {{fix.output}}"}
""",
    fix=("{{fix.output}}", "{{fix.output ?? 'no fix'}}"),
    suffix="wfc",
)
_DEFAULTS = {"integer": "0", "number": "0", "boolean": "false", "array": "[]"}


def check(outline: Outline) -> Iterator[Finding]:
    if outline.recipe.dialect == "kiro":
        return
    for use in outline.reads:
        if not use.has_default and (gap := find_gap(outline, use)):
            name = use.string.data[use.at.start : use.at.end].strip("{}() \n")
            message = f"{quote(name)} has no value on this path: {gap.event}, and then {use.place.name} reads it"
            help = f"give it a default, as in {quote(f'{name} ?? {_default(outline, use)}')}"
            yield outline.finding(RULE, use, message, help, (gap.span, gap.event))


def _default(outline: Outline, use: Use) -> str:
    """One that fits the field that is read."""
    value: e.Expression = use.reference
    for found in outline.occurrences:
        if found.string is use.string:
            for part in e.subexpressions(found.expression):
                if isinstance(part, e.Member) and next(e.references_in(part)) is use.reference:
                    value = part
                    break
    value_type = outline.types.type_of(value)
    return _DEFAULTS.get(value_type.kind if value_type else "", "'none'")
