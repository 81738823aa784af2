import re
from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Rule, quote

RULE = Rule(
    "bad-item-name",
    "error",
    "wfc",
    "The `as` of a `forEach` is no usable name, or hides another.",
    "It is one word of letters, digits, `_` and `-`. It cannot be a word of the language, an input, or the `as` of a "
    "`forEach` around it.",
    example="""\
name: demo
inputs: {file: {type: array, items: string}}
steps:
  - {type: forEach, id: each, items: file, as: file, maxItems: 9, steps: [{type: run, id: lint, command: make}]}
""",
    fix=("as: file", "as: path"),
    suffix="wfc",
)
_RESERVED = {"and", "or", "not", "in", "contains", "true", "false", "previous", "artifacts", "steps", "last", "run"}


def check(outline: Outline) -> Iterator[Finding]:
    for place, loop in outline.each(ir.ForEach):
        if "as" not in place.fields:
            continue
        outer = [above for above in place.lineage[:-1] if above.written("as") == loop.name]
        if not re.fullmatch(r"[^\W\d][\w-]*", loop.name):
            problem = "is not one word that starts with a letter"
        elif loop.name in _RESERVED:
            problem = "is a word of the language"
        elif loop.name in outline.recipe.inputs:
            problem = "is the name of an input"
        elif outer:
            problem = f"is already the item of {outer[0].name}"
        else:
            continue
        yield place.finding(RULE, place.span("as"), f"{quote(loop.name)} {problem}", "choose another, such as `item`")
