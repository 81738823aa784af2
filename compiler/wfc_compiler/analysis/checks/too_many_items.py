from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline
from wfc_compiler.analysis.sessions import known_length
from wfc_compiler.diagnostics.rule import Finding, Rule
from wfc_compiler.nodes.for_each import MAX_ITEMS

RULE = Rule(
    "too-many-items",
    "error",
    "wfc",
    "A `forEach` lists more items than its `maxItems`.",
    f"It would fail before any item started. `maxItems` can be {MAX_ITEMS:,} at most.",
    example="""\
name: demo
steps:
  - {type: forEach, id: each, items: [a, b, c], as: part, maxItems: 2, steps: [{type: run, id: lint, command: make}]}
""",
    fix=("maxItems: 2", "maxItems: 3"),
    suffix="wfc",
)


def check(outline: Outline) -> Iterator[Finding]:
    for place, loop in outline.each(ir.ForEach, included=True):
        if (count := known_length(loop.items) or 0) > loop.max_items:
            message = f"{place.name} has {count:,} items, and takes {loop.max_items:,} at most"
            help = "raise `maxItems`" if count <= MAX_ITEMS else "split the list"
            yield place.finding(RULE, place.span("maxItems"), message, help)
