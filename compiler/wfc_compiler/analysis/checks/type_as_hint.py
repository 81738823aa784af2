from collections.abc import Iterator
from typing import get_args

from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Rule, quote
from wfc_compiler.values.types import TypeName

RULE = Rule(
    "type-as-hint",
    "warning",
    "wfc",
    "An input's hint is the name of a type.",
    "A bare word after an input is Kiro's hint, so the input is text whatever the word says. A type is a mapping.",
    example="""\
name: demo
inputs: {rounds: integer}
steps:
  - {type: step, id: polish, agent: wf-coder, prompt: "Go over the text {{rounds}} times."}
""",
    fix=("integer", "{type: integer}"),
    suffix="wfc",
)


def check(outline: Outline) -> Iterator[Finding]:
    if outline.recipe.dialect == "kiro":
        return
    for name, hint in outline.recipe.inputs.items():
        if hint != "string" and hint in get_args(TypeName):
            message = f"{quote(name)} is text, since a bare `{hint}` is only a hint"
            yield outline.root.finding(RULE, outline.root.span("inputs", name), message, f"write `{{type: {hint}}}`")
