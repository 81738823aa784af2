from collections.abc import Iterator

from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Rule

_STEP = "{type: step, id: fix, agent: wf-coder, prompt: Fix it.}"

RULE = Rule(
    "too-deep",
    "error",
    "Kiro",
    "Nodes are nested more than 8 deep, or 16 in a `.wfc` recipe.",
    "A top-level node is at depth 1, and steps and watches count as a level.",
    example="name: demo\nsteps: [\n"
    + "".join(f"{' ' * depth}{{type: sequence, id: level{depth}, steps: [\n" for depth in range(1, 8))
    + f"        {{type: sequence, id: level8, steps: [{_STEP}]}}\n"
    + " ]}]}]}]}]}]}]}]\n",
    fix=(f"{{type: sequence, id: level8, steps: [{_STEP}]}}", _STEP),
)
MAX_DEPTH = {"kiro": 8, "wfc": 16}


def check(outline: Outline) -> Iterator[Finding]:
    limit = MAX_DEPTH[outline.recipe.dialect]
    for parent in outline.all_places:
        if len(parent.path) == limit and parent.children:
            place = parent.children[0]
            message = f"{place.name} is at depth {limit + 1}, and the limit is {limit}"
            help = "remove a level; a `sequence` is needed only to group a branch of a `parallel`"
            yield place.finding(RULE, place.span(), message, help)
