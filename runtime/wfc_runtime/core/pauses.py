"""Says why a run, or a part of it, is not moving."""

from wfc_runtime.core.log import StatusChanged
from wfc_runtime.core.run import Run
from wfc_runtime.core.run_data import Changes
from wfc_runtime.core.state import FINAL, Pause

INTERRUPTED = Pause(None, "interrupted", "the process that drove the run was stopped")
_PAUSED = StatusChanged("paused")


def pauses_of(run: Run) -> list[Pause]:
    if run.state.status in FINAL:
        return []
    pauses = [pause for region in run.regions() if region.behaviour and (pause := region.behaviour.pause())]
    if run.state.interrupted:
        pauses.append(INTERRUPTED)
    elif run.state.status == "paused" and run.is_blocked():
        if run.state.pause_requested:
            pauses.append(Pause(None, "requested", "paused on request"))
        if limit := run.spent_budget():
            pauses.append(Pause(None, "budget", _budget_message(run, limit)))
    return pauses


def opens_pause(run: Run, changes: Changes) -> bool:
    """Whether a node has just come to need a person."""
    paused = {(line.node, line.iterations) for line in changes.lines if line.event == _PAUSED}
    return bool(paused) and any((pause.node, pause.iterations) in paused for pause in pauses_of(run))


def _budget_message(run: Run, limit: str) -> str:
    if limit == "max_cost" and run.state.usage.unpriced:
        return "the agent does not report its cost, so max_cost cannot be kept to"
    return f"the run has reached its {limit} of {getattr(run.settings.limits, limit):g}"
