from collections.abc import Iterator

from wfc_compiler.analysis.outline import Outline
from wfc_compiler.diagnostics.rule import Finding, Rule

_STEP = "{type: step, id: fix, agent: wf-coder, prompt: Fix it.}"

RULE = Rule(
    "too-deep",
    "error",
    "Kiro",
    "Nodes are nested more than 8 deep.",
    "A top-level node is at depth 1, and steps and watches count as a level.",
    example="name: demo\nsteps: [\n"
    + "".join(f"{' ' * depth}{{type: sequence, id: level{depth}, steps: [\n" for depth in range(1, 8))
    + f"        {{type: sequence, id: level8, steps: [{_STEP}]}}\n"
    + " ]}]}]}]}]}]}]}]\n",
    fix=(f"{{type: sequence, id: level8, steps: [{_STEP}]}}", _STEP),
)
MAX_DEPTH = 8


def check(outline: Outline) -> Iterator[Finding]:
    for parent in outline.places:
        if len(parent.path) == MAX_DEPTH and parent.children:
            place = parent.children[0]
            message = f"{place.name} is at depth {MAX_DEPTH + 1}, and the limit is {MAX_DEPTH}"
            help = "remove a level; a `sequence` is needed only to group a branch of a `parallel`"
            yield place.finding(RULE, place.span(), message, help)
