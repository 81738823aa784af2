from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Rule, did_you_mean, either, nearest, quote
from wfc_compiler.values import expressions as e
from wfc_compiler.values.checking import Mismatch, check_value
from wfc_compiler.values.types import is_assignable

RULE = Rule(
    "bad-include-input",
    "error",
    "wfc",
    "An include's `inputs` do not fit the recipe that it includes.",
    "Each input without a default must be given, with a value of its type. A template that is a single reference "
    "passes that value as it is, and any other makes text.",
    example="""\
name: demo
steps:
  - {type: include, id: checks, path: checks.wfc.yaml, inputs: {rounds: many}}
""",
    fix=("many", "3"),
    suffix="wfc",
    files={
        "checks.wfc.yaml": "name: checks\ninputs: {rounds: {type: integer}}\n"
        "steps: [{type: run, id: tests, command: ./test, stdin: '{{rounds}}'}]"
    },
)


def check(outline: Outline) -> Iterator[Finding]:
    for place, include in outline.each(ir.Include):
        if not include.recipe.name or (
            "inputs" not in place.fields and any(k.data == "inputs" for k in place.value.keys)
        ):
            continue  # Something could not be read, and has been reported.
        declared = include.recipe.input_types
        meant = set()
        for name in include.inputs:
            if name not in declared:
                meant.add(nearest(name, declared))
                help = did_you_mean(name, declared, f"use {either(declared)}" if declared else "remove it")
                message = f"{quote(include.path)} has no input {quote(name)}"
                yield place.finding(RULE, place.fields["inputs"].key_span(name), message, help)
            elif misfit := _misfit(outline, include, name):
                yield place.finding(RULE, place.span("inputs", name), misfit, f"give it {declared[name].phrase}")
        needed = (name for name, wanted in declared.items() if wanted.default is None)
        if missing := [name for name in needed if name not in include.inputs and name not in meant]:
            message = f"{quote(include.path)} needs a value for {', '.join(map(quote, missing))}"
            yield place.finding(RULE, place.span("path"), message, "give it under `inputs`")


def _misfit(outline: Outline, include: ir.Include, name: str) -> str | None:
    wanted, given = include.recipe.input_types[name], include.argument(name)
    if isinstance(given, e.Constant):
        try:
            check_value(wanted, given.value, name)
        except Mismatch as mismatch:
            return mismatch.reasons[0]
    elif (actual := outline.types.type_of(given)) and not is_assignable(actual, wanted):
        return f"{quote(name)} must be {quote(wanted.label)}, but this is {quote(actual.label)}"
    return None
