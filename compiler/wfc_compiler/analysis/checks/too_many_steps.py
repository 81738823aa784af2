from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Rule

RULE = Rule(
    "too-many-steps",
    "error",
    "Kiro",
    "The recipe has more than 50 steps.",
    "Only `step` nodes count, and a step in a loop counts once.",
    example="name: demo\nsteps:\n"
    + "".join(f"  - {{type: step, id: s{n}, agent: wf-coder, prompt: Go on.}}\n" for n in range(1, 52)),
    fix=("  - {type: step, id: s51, agent: wf-coder, prompt: Go on.}\n", ""),
)
MAX_STEPS = 50


def check(outline: Outline) -> Iterator[Finding]:
    steps = [place for place, _ in outline.each(ir.Step)]
    if len(steps) > MAX_STEPS:
        place = steps[MAX_STEPS]
        message = f"the recipe has {len(steps)} steps, and {place.name} is the first past the limit of {MAX_STEPS}"
        yield place.finding(
            RULE, place.span(), message, "merge steps, put like ones in a `repeat`, or split the recipe"
        )
