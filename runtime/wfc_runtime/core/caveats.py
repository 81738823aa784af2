"""What a run went on past."""

from collections.abc import Iterator

from wfc_compiler import ir
from wfc_runtime.core.run_data import RunData
from wfc_runtime.core.state import Caveat


def caveats_of(run: RunData) -> Iterator[tuple[str, Caveat]]:
    """Each with its node, in the recipe's order.

    A loop that paused or gave up at its cap did not go on past it, and the sandbox's walls are no fault of a run's.
    """
    for kept in sorted(run.node_states.values(), key=lambda kept: (run.plan.numbers[kept.node], kept.item)):
        node = run.plan.nodes[kept.node]
        goes_on = isinstance(node, ir.Repeat) and node.on_max_iterations == "continue"
        left_out = ("blocked",) if goes_on else ("blocked", "capped")
        yield from ((kept.node, caveat) for caveat in kept.caveats if caveat.kind not in left_out)
