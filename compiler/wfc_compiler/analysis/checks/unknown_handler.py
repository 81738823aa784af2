from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Rule, did_you_mean, either, quote
from wfc_compiler.nodes.watch import HANDLERS

RULE = Rule(
    "unknown-handler",
    "warning",
    "wfc",
    "A watch names a handler that wfc does not have.",
    "The recipe compiles, but a run of it is refused before any step starts.",
    example="""\
name: demo
steps:
  - {type: watch, id: ci, handler: comand, idleTimeoutSec: 600, config: {command: ./poll}}
""",
    fix=("comand", "command"),
)


def check(outline: Outline) -> Iterator[Finding]:
    for place, watch in outline.each(ir.Watch):
        if watch.handler and watch.handler not in HANDLERS:
            help = did_you_mean(watch.handler, HANDLERS, f"use {either(HANDLERS)}")
            yield place.finding(RULE, place.span("handler"), f"no handler is called {quote(watch.handler)}", help)
