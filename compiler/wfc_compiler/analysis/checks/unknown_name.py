from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline, Use
from wfc_compiler.analysis.readable import readable_at
from wfc_compiler.diagnostics.rule import Finding, Help, Rule, did_you_mean, either, quote

RULE = Rule(
    "unknown-name",
    "error",
    "wfc",
    "An expression holds a name that stands for nothing.",
    "A name is an input, the `as` of a `forEach`, or a value of a node such as `ID.output`. Text needs quotes.",
    example="""\
name: demo
inputs: {mode: {enum: [fast, full]}}
steps:
  - {type: run, id: slow-tests, command: npm run e2e, when: mode == full}
""",
    fix=("== full", '== "full"'),
    suffix="wfc",
)


def check(outline: Outline) -> Iterator[Finding]:
    for use in outline.reads:
        if use.form != "expression" or not isinstance(use.reference, ir.Input):
            continue
        name = use.reference.name
        if name not in outline.recipe.inputs and not outline.was_rejected(name.partition(".")[0]):
            yield outline.finding(
                RULE, use, f"{quote(name)} is not an input, an item or a value", _help(outline, use, name)
            )


def _help(outline: Outline, use: Use, name: str) -> Help:
    if name.lower() in ("true", "false"):
        return f"write `{name.lower()}`"
    if name.lower() in ("null", "none"):
        return "there is no null; give a value that may be absent a default with `??`"
    if named := outline.named.get(name):
        values = [f"{name}.{value}" for value in named[0].node.values()]
        return f"name one of its values: {either(values)}" if values else f"{named[0].name} has no value to read"
    readable = (found.name for found in readable_at(outline, use.place, use.role))
    return did_you_mean(name, readable, f'if it is text, put it in quotes: "{name[:80]}"')
