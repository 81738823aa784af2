"""Says why a run, or a part of it, is not moving."""

from wfc_runtime.core.region import Region
from wfc_runtime.core.run import Run
from wfc_runtime.core.state import FINAL, Pause


def pauses_of(run: Run) -> list[Pause]:
    if run.state.status in FINAL:
        return []
    pauses = [pause for region in run.regions() if (pause := _node_pause(run, region))]
    if run.state.interrupted:
        pauses.append(Pause(None, "interrupted", "the process that drove the run was stopped"))
    elif run.state.status == "paused" and run.is_blocked():
        if run.state.pause_requested:
            pauses.append(Pause(None, "requested", "paused on request"))
        if limit := run.spent_budget():
            pauses.append(Pause(None, "budget", _budget_message(run, limit)))
    return pauses


def _node_pause(run: Run, region: Region) -> Pause | None:
    node = region.at.node
    match region.at.phase:
        case "waiting":
            entry = region.entry
            unmet = region.node.completion and entry.signal != "need_input"
            fallback = "its completion condition is not met yet" if unmet else "it is waiting for a reply"
            return Pause(node, "need_input", (entry.signal == "need_input" and entry.message) or fallback)
        case "capped":
            return Pause(node, "max_iterations", f"it has run all of its {region.entry.count} iterations")
        case "stale":
            verdict = run.recall(region.entry.node).verdict
            path = verdict.path if verdict else "its stop file"
            return Pause(node, "stale_file", f"{path} matches, but was written before this loop began")
        case "suspended":
            return Pause(node, region.entry.reason or "provider", region.entry.detail)
        case "asking":
            return Pause(node, "permission", region.entry.detail)
    return None


def _budget_message(run: Run, limit: str) -> str:
    if limit == "max_cost" and run.state.usage.unpriced:
        return "the agent does not report its cost, so max_cost cannot be kept to"
    return f"the run has reached its {limit} of {getattr(run.settings.limits, limit):g}"
