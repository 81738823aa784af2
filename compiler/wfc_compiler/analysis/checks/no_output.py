from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Rule, either

RULE = Rule(
    "no-output",
    "error",
    "Kiro",
    "A reference names a node that has no output.",
    "Only watches, `run` nodes, and steps with `captureOutput` on, have output. Containers have none.",
    example="""\
name: demo
steps:
  - {type: step, id: plan, agent: wf-coder, prompt: Plan the fix., captureOutput: false}
  - {type: step, id: fix, agent: wf-coder, prompt: "Carry out {{plan.output}}"}
""",
    fix=(", captureOutput: false", ""),
)


def check(outline: Outline) -> Iterator[Finding]:
    for use in outline.reads:
        named = outline.producers(use) if isinstance(use.reference, ir.Output) else []
        if not named or any(ir.has_output(place.node) for place in named):
            continue
        place = named[0]
        if isinstance(place.node, ir.Step):
            message, help = f"{place.name} does not capture its output", "turn its `captureOutput` on"
            yield outline.finding(RULE, use, message, help, (place.span("captureOutput"), "turned off here"))
        else:
            inside = [inner.name for inner in place.walk() if ir.has_output(inner.node)]
            help = f"name a node inside it, such as {inside[-1]}" if inside else "name a step or a watch"
            if isinstance(place.node, ir.ForEach | ir.Approval):
                help = f"read its {either([v for v in place.node.values() if v != 'iteration'])}"
            message = f"{place.name} is {place.kind}, which has no output"
            yield outline.finding(RULE, use, message, help, (place.span(), "declared here"))
