from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Rule, quote

RULE = Rule(
    "built-in-agent",
    "error",
    "Kiro",
    "A step names one of Kiro's built-in sub-agents.",
    "Those run only inside a chat. They cannot signal a step's outcome.",
    example="""\
name: demo
steps:
  - {type: step, id: look, agent: context-gatherer, prompt: Map the code.}
""",
    fix=("context-gatherer", "wf-planner"),
)
BUILT_IN = {
    "context-gatherer",
    "general-task-execution",
    "custom-agent-creator",
    "spec-task-execution",
    "feature-design-first-workflow",
    "feature-requirements-first-workflow",
    "bugfix-workflow",
}


def check(outline: Outline) -> Iterator[Finding]:
    for place, step in outline.each(ir.Step):
        if step.agent in BUILT_IN:
            message = f"{quote(step.agent)} is a built-in sub-agent, and cannot run a step"
            yield place.finding(
                RULE, place.span("agent"), message, "use `wf-planner`, `wf-coder` or an agent of your own"
            )
