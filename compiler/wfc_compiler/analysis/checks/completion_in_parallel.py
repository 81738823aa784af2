from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Rule

RULE = Rule(
    "completion-in-parallel",
    "error",
    "Kiro",
    "A step with `completion` is inside a `parallel`.",
    "Such a step is a conversation with a person, so it cannot be part of a branch at any depth.",
    example="""\
name: demo
steps:
  - type: parallel
    id: both
    joinPolicy: all
    branches:
      - {type: step, id: ask, agent: wf-planner, prompt: Agree on a name., completion: {completionSignal: success}}
      - {type: step, id: fix, agent: wf-planner, prompt: Fix the build.}
""",
    fix=(", completion: {completionSignal: success}", ""),
)


def check(outline: Outline) -> Iterator[Finding]:
    for place, step in outline.each(ir.Step, included=True):
        if step.completion and (forks := [above for above in place.lineage if isinstance(above.node, ir.Parallel)]):
            message = f"{place.name} has a `completion`, so it cannot be inside a parallel"
            help = f"move the step before or after {forks[0].name}, or drop its `completion`"
            yield place.finding(
                RULE,
                place.span() if place.included else place.value.key_span("completion"),
                message,
                help,
                (forks[0].span(), "the parallel"),
            )
