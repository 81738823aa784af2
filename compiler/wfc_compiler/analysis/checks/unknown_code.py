from collections.abc import Iterator

from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Rule, why_not_ignorable
from wfc_compiler.schema.records import IGNORE_KEY, ignored_codes

RULE = Rule(
    "unknown-code",
    "warning",
    "wfc",
    "`x-wfc-ignore` lists something that cannot be silenced.",
    "It takes the codes of warnings and notes. Errors cannot be silenced.",
    example="""\
name: demo
x-wfc-ignore: [unknown-agents]
steps:
  - {type: step, id: fix, agent: wf-coder, prompt: Fix the build.}
""",
    fix=("unknown-agents", "unknown-agent"),
)


def check(outline: Outline) -> Iterator[Finding]:
    for place in (outline.root, *outline.places):
        for code, value in ignored_codes(place.value).items() if IGNORE_KEY in place.fields else ():
            if problem := why_not_ignorable(code, outline.rules):
                yield place.finding(RULE, value.span, *problem)
