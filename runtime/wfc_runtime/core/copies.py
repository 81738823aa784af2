"""Which isolated copies a run has a use for."""

from wfc_runtime.core.nodes.for_each import ForEachBehaviour
from wfc_runtime.core.run import Run


def copies_needed(run: Run) -> set[str]:
    """Those of branches that are going on, or waiting to be merged."""
    alive = (region for region in run.regions() if region.parent and region.standing not in ("failed", "cancelled"))
    return {copy for region in alive if (copy := run.recall(region.name, region.iterations).copy)}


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
