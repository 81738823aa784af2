from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Rule

RULE = Rule(
    "previous-skips-container",
    "warning",
    "wfc",
    "`{{previous.output}}` reaches past a container.",
    "A `parallel`, `repeat` or `sequence` has no output, so the reference stands for an older sibling and not for the"
    " work just done.",
    example="""\
name: demo
steps:
  - {type: step, id: fix, agent: wf-coder, prompt: Fix the build.}
  - type: parallel
    id: both
    joinPolicy: all
    branches:
      - {type: step, id: style, agent: wf-planner, prompt: Check the style.}
      - {type: step, id: safety, agent: wf-planner, prompt: Check for unsafe code.}
  - {type: step, id: polish, agent: wf-coder, prompt: "Act on {{previous.output}}"}
""",
    fix=("{{previous.output}}", "{{style.output}} and {{safety.output}}"),
)


def check(outline: Outline) -> Iterator[Finding]:
    for use in outline.reads:
        for previous in outline.producers(use) if isinstance(use.reference, ir.Previous) else ():
            between = use.place.lineage[-2].children[previous.path[-1] + 1 : use.place.path[-1]]
            if skipped := [place for place in between if isinstance(place.node, ir.Container)]:
                message = f"{use.text} is the output of {previous.name}, not of anything in {skipped[-1].name}"
                help = outline.naming(skipped[-1].last_outputs() or [previous])
                related = (previous.span(), "this is read"), (skipped[-1].span(), "this is skipped")
                yield outline.finding(RULE, use, message, help, *related)
