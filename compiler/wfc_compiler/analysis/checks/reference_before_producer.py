from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline, Place, Use
from wfc_compiler.diagnostics.rule import Finding, Rule

_PLAN = "  - {type: step, id: plan, agent: wf-coder, prompt: Plan the fix.}\n"
_FIX = '  - {type: step, id: fix, agent: wf-coder, prompt: "Carry out {{plan.output}}"}\n'

RULE = Rule(
    "reference-before-producer",
    "error",
    "Kiro",
    "A reference names something that has not run yet.",
    "Follow both nodes' paths from the root. Where they part, the container must be ordered and the producer must "
    "come first. So a loop's body cannot read its last iteration, and a branch cannot read another. A stop condition "
    "may also read its own loop's body, and a `completion` its own step.",
    example=f"name: demo\nsteps:\n{_FIX}{_PLAN}",
    fix=(_FIX + _PLAN, _PLAN + _FIX),
)


def check(outline: Outline) -> Iterator[Finding]:
    for use in outline.reads:
        if isinstance(use.reference, ir.NodeValue | ir.Item):
            continue
        producers = [
            place
            for place in outline.producers(use)
            if ir.has_output(place.node) or isinstance(use.reference, ir.Artifact)
        ]
        if producers and not any(map(use.can_read, producers)):
            producer = producers[0]
            yield outline.finding(RULE, use, *_explain(use, producer), (producer.span(), "produced here"))


def _explain(use: Use, producer: Place) -> tuple[str, str]:
    reader, fork = use.place, use.place.fork(producer)
    if isinstance(fork.node, ir.Parallel):
        message = f"{reader.name} reads {use.text} from another branch of {fork.name}"
        return message, "branches run in no fixed order; read it after the parallel, or put both in one `sequence`"
    own = producer is reader
    message = (
        f"{reader.name} reads its own {use.text}"
        if own
        else f"{reader.name} reads {use.text} before {producer.name} has run"
    )
    if any(isinstance(above.node, ir.Repeat) for above in fork.lineage):
        return message, "each iteration starts with its outputs cleared; to carry something over, keep it in a file"
    return message, "it exists only once the step has ended" if own else f"move {producer.name} before {reader.name}"
