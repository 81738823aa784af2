from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Rule

RULE = Rule(
    "empty-container",
    "warning",
    "wfc",
    "A list of `steps` or `branches` is empty.",
    "It completes at once, having done nothing. An empty `any` fails, since no branch can win.",
    example="""\
name: demo
steps: []
""",
    fix=("[]", "[{type: step, id: fix, agent: wf-coder, prompt: Fix the build.}]"),
)


def check(outline: Outline) -> Iterator[Finding]:
    for place in (outline.root, *outline.places):
        key = "branches" if isinstance(place.node, ir.Parallel) else "steps"
        if key in place.fields and not place.fields[key].data:
            message = f"{place.name} has no {key}, so it {'always fails' if place.is_race else 'does nothing'}"
            yield place.finding(
                RULE, place.span(key), message, "add a node" + (", or remove it" if place.parent else "")
            )
