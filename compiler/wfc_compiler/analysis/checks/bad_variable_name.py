import re
from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Rule, quote

RULE = Rule(
    "bad-variable-name",
    "error",
    "wfc",
    "A name in `env` is not one that a shell can read.",
    "It is made of ASCII letters, digits and `_`, and does not start with a digit.",
    example="""\
name: demo
steps:
  - {type: run, id: tests, command: npm test, env: {NODE-ENV: test}}
""",
    fix=("NODE-ENV", "NODE_ENV"),
    suffix="wfc",
)


def check(outline: Outline) -> Iterator[Finding]:
    for place, run in outline.each(ir.RunNode):
        for name in run.env:
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
                message = f"{quote(name)} cannot be the name of a variable"
                yield place.finding(RULE, place.fields["env"].key_span(name), message, "use letters, digits and `_`")
