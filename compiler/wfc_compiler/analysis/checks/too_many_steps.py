from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Rule

RULE = Rule(
    "too-many-steps",
    "error",
    "Kiro",
    "The recipe has more than 50 steps, or 500 if it is a `.wfc` recipe.",
    "Only `step` nodes count, and a step in a loop counts once. Those of an include count each time it is included.",
    example="name: demo\nsteps:\n"
    + "".join(f"  - {{type: step, id: s{n}, agent: wf-coder, prompt: Go on.}}\n" for n in range(1, 52)),
    fix=("  - {type: step, id: s51, agent: wf-coder, prompt: Go on.}\n", ""),
)
MAX_STEPS = {"kiro": 50, "wfc": 500}


def check(outline: Outline) -> Iterator[Finding]:
    steps = [place for place, _ in outline.each(ir.Step, included=True)]
    limit = MAX_STEPS[outline.recipe.dialect]
    if len(steps) > limit:
        place = steps[limit]
        message = f"the recipe has {len(steps)} steps, and {place.name} is the first past the limit of {limit}"
        yield place.finding(
            RULE, place.span(), message, "merge steps, put like ones in a `repeat`, or split the recipe"
        )
