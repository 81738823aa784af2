"""Which isolated copies a run has a use for."""

from collections.abc import Iterator

from wfc_compiler.machine.states import ENDED
from wfc_runtime.core.nodes.for_each import ForEachBehaviour
from wfc_runtime.core.region import Region
from wfc_runtime.core.run import Run


def copies_needed(run: Run) -> set[str]:
    """Those of branches that are going on, or waiting to be merged."""
    return {copy for branch in _live_branches(run.root) if (copy := run.recall(branch.name, branch.iterations).copy)}


def copies_to_come(run: Run) -> int:
    """How many items have yet to get one, for as long as the run is moving."""
    if run.state.status != "running" or run.parked:
        return 0
    loops = (region.behaviour for region in run.regions() if region.standing == "running")
    return sum(
        loop.execution.length - loop.execution.count
        for loop in loops
        if isinstance(loop, ForEachBehaviour) and loop.node.isolate
    )


def _live_branches(region: Region) -> Iterator[Region]:
    """One that has completed will never be merged if what it is a branch of has ended."""
    for branch in () if region.standing in ENDED else region.branches:
        if branch.standing not in ("failed", "cancelled"):
            yield branch
            yield from _live_branches(branch)
