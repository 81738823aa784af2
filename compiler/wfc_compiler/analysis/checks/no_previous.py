from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline, Place, Use
from wfc_compiler.diagnostics.rule import Finding, Rule

RULE = Rule(
    "no-previous",
    "error",
    "Kiro",
    "`{{previous.output}}` has nothing to stand for.",
    "It means the nearest earlier sibling that has output. The first node of a container has none, nor has a branch "
    "of a `parallel`, and it cannot be used in a stop condition.",
    example="""\
name: demo
steps:
  - {type: step, id: plan, agent: wf-coder, prompt: Plan the fix.}
  - type: sequence
    id: work
    steps:
      - {type: step, id: fix, agent: wf-coder, prompt: "Carry out {{previous.output}}"}
""",
    fix=("previous", "plan"),
)


def check(outline: Outline) -> Iterator[Finding]:
    for use in outline.reads:
        if not isinstance(use.reference, ir.Previous) or outline.producers(use):
            continue
        if use.role == "condition":
            message = f"{use.text} cannot be used in a stop condition"
        elif isinstance(use.place.lineage[-2].node, ir.Parallel):
            message = f"{use.place.name} is a branch of a parallel, so no node is previous to it"
        else:
            message = f"{use.place.name} has no earlier sibling with output"
        help = "no node with output runs before it; pass the text as an input"
        nearest = _nearest_outputs(use)
        yield outline.finding(RULE, use, message, outline.naming(nearest) if nearest else help)


def _nearest_outputs(use: Use) -> list[Place]:
    """What was made last before the reader. After a parallel, that is the work of every branch."""
    earlier = [use.place] if use.role == "condition" else []
    for place in reversed(use.place.lineage[1:]):
        earlier += reversed(place.lineage[-2].children[: place.path[-1]])
    readable = ([output for output in place.last_outputs() if use.can_read(output)] for place in earlier)
    return next(filter(None, readable), [])
