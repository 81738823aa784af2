from collections.abc import Iterator

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline, Place, Use
from wfc_compiler.analysis.scope import must_run_first, out_of_scope, provides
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
        named = outline.producers(use) if must_run_first(use.reference) else []
        producers = [place for place in named if provides(place, use.reference) and not out_of_scope(use, place)]
        if producers and not any(map(use.can_read, producers)):
            producer = producers[0]
            yield outline.finding(RULE, use, *_explain(use, producer, outline), (producer.span(), "produced here"))


def _explain(use: Use, producer: Place, outline: Outline) -> tuple[str, str]:
    reader, fork = use.place, use.place.fork(producer)
    if isinstance(fork.node, ir.Parallel):
        message = f"{reader.name} reads {use.text} from another branch of {fork.name}"
        return message, "branches run in no fixed order; read it after the parallel, or put both in one `sequence`"
    if fork is producer and producer is not reader:
        return f"{reader.name} reads {use.text} before {producer.name} has ended", f"read it after {producer.name}"
    if (
        isinstance(fork.node, ir.Switch)
        and fork is not reader
        and fork.towards(reader).block != fork.towards(producer).block
    ):
        return f"{reader.name} reads {use.text} from another case of {fork.name}", "only one case runs; remove it"
    own = producer is reader
    message = (
        f"{reader.name} reads its own {use.text}"
        if own
        else f"{reader.name} reads {use.text} before {producer.name} has run"
    )
    if reader.repeat_around(producer, including_itself=False):
        if outline.recipe.dialect == "wfc":
            return (
                message,
                "to read the iteration before, put `last.` in front and a default after: `last.ID.output ?? ''`",
            )
        return message, "each iteration starts with its outputs cleared; to carry something over, keep it in a file"
    return message, "it exists only once the step has ended" if own else f"move {producer.name} before {reader.name}"
