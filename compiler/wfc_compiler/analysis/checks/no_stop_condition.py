from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Rule

RULE = Rule(
    "no-stop-condition",
    "note",
    "wfc",
    "A loop with no stop condition ends in `abort` or `pause`.",
    "With nothing to stop it, the loop always reaches its cap, so the run never gets past it unaided. For a fixed "
    "number of rounds, use `continue`.",
    example="""\
name: demo
steps:
  - type: repeat
    id: loop
    maxIterations: 3
    onMaxIterations: abort
    steps:
      - {type: step, id: polish, agent: wf-coder, prompt: Polish the text.}
""",
    fix=("abort", "continue"),
)


def check(outline: Outline) -> Iterator[Finding]:
    for place, loop in outline.each(ir.Repeat):
        attempted = any(key.data.lower().startswith(("stop", "until")) for key in place.value.keys)
        if "onMaxIterations" in place.fields and loop.on_max_iterations != "continue" and not attempted:
            message = f"{place.name} has no stop condition, so it always ends in `{loop.on_max_iterations}`"
            help = "add `stopCondition` or `stopWhen`, or use `continue` for a fixed number of rounds"
            yield place.finding(RULE, place.span("onMaxIterations"), message, help)
