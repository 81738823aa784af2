"""Finds the regions that a control is meant for, and hands it to their machines."""

import msgspec

from wfc_compiler import ir
from wfc_compiler.errors import Refusal
from wfc_compiler.machine.states import ENDED
from wfc_runtime.config import with_limits
from wfc_runtime.core.events import Cancel, Control, KillAll, PauseRun, Permit, Reply, Resume, Retry, Revised
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.region import Region
from wfc_runtime.core.reports import keep_answer
from wfc_runtime.core.run import Run
from wfc_runtime.core.state import FINAL
from wfc_runtime.messages import Answer

STEERABLE = ("running", "checking", "backoff", "suspended", "asking", "ready")


def take_control(run: Run, control: Control) -> None:
    if not isinstance(control, Retry):
        _require_unfinished(run)
    match control:
        case PauseRun():
            run.state.pause_requested = True
            run.agenda.extend((region, "pause") for region in run.regions())
            return
        case Cancel():
            run.agenda.append((run.root, "cancel"))
            run.changes.commands.append(KillAll())
        case Resume():
            _resume(run, control)
        case Reply():
            _reply(run, control)
        case Permit():
            _permit(run, control)
        case Retry():
            _retry(run, control.node)
    run.state.interrupted = False


def started_nodes(run: Run) -> int:
    """How many top-level nodes a revision must keep."""
    _require_unfinished(run)
    at = run.root.at
    current = at.within[0] if at.within else at.node
    return 0 if current is None else [node.id for node in run.program.recipe.children].index(current) + 1


def take_revision(run: Run, revised: Revised) -> None:
    # States are named after nodes that have started, so each region's state is in the new machines too.
    new = revised.plan.recipe.children[started_nodes(run) :]
    added = [inner.id for node in new for inner in (node, *ir.descendants(node))]
    run.program = LoadedPlan(revised.plan)
    kept = tuple(node for node in run.state.unvetted if node in run.program.nodes and node not in added)
    run.state.unvetted = kept if revised.vetted else (*kept, *added)
    run.log(None, "note", f"revised; still to come: {', '.join(node.id for node in new) or 'nothing'}")
    for warning in revised.warnings:
        run.log(None, "note", warning)


def _require_unfinished(run: Run) -> None:
    if run.state.status in FINAL:
        way_out = "start a new run" if run.state.status == "completed" else "use `wfc retry`"
        raise Refusal(f"the run has ended as {run.state.status}; {way_out}", code="wrong_state")


def _resume(run: Run, resume: Resume) -> None:
    limits = with_limits(run.settings.limits, resume.limits)
    if resume.extend is not None and (resume.complete_loop or resume.extend < 1):
        raise Refusal("a loop is either extended, by 1 iteration or more, or completed", code="usage")
    if resume.extend:
        region = _the_one(run, _taking(run, "extend"), resume.node, "paused at its cap")
        run.touch(region.entry).extra += resume.extend
        run.agenda.append((region, "extend"))
    elif resume.complete_loop:
        region = _the_one(run, _taking(run, "complete"), resume.node, "paused at its cap or on a stale file")
        run.agenda.append((region, "complete"))
    else:
        regions = _taking(run, "resume")
        if resume.node is not None:
            regions = [_the_one(run, regions + _taking(run, "extend"), resume.node, "waiting to be resumed")]
        if run.state.status == "running" and not (regions or run.state.pause_requested or resume.limits):
            raise Refusal("the run is running, and nothing in it waits to be resumed", code="wrong_state")
        run.agenda.extend((region, "resume") for region in regions)
    if limits != run.settings.limits:
        run.settings = msgspec.structs.replace(run.settings, limits=limits)
    run.state.pause_requested = False


def _reply(run: Run, reply: Reply) -> None:
    waiting = _taking(run, "replied")
    working = [r for r in run.regions() if r.at.phase in STEERABLE and isinstance(r.node, ir.Step)]
    candidates = (waiting or working) if reply.node is None else waiting + working
    region = _the_one(run, candidates, reply.node, "a step that is waiting or running")
    entry = region.entry
    if reply.turn is not None and (region not in waiting or entry.turn != reply.turn):
        raise Refusal(f"that question from {entry.node!r} has been answered already", code="already_answered")
    if region not in waiting and (reply.text in entry.replies or (entry.turn > 1 and reply.text == entry.text)):
        raise Refusal(f"{entry.node!r} has been sent that reply already", code="already_answered")
    run.touch(entry).replies += (reply.text,)
    run.agenda.append((region, "replied"))


def _permit(run: Run, permit: Permit) -> None:
    asking = _taking(run, "answered")
    chosen = _the_one(run, asking, permit.node, "asking for permission")
    assert chosen.entry.access is not None
    if permit.access not in (None, chosen.entry.access):
        raise Refusal(
            f"that request has been answered already; {chosen.entry.node!r} now asks for something else",
            code="already_answered",
        )
    answer = Answer(chosen.entry.access, permit.verdict == "allow")
    for region in asking:
        if region is chosen or (permit.always and region.entry.access == answer.access):
            keep_answer(run, region.entry, answer, permit.always)
            region.entry.answered = answer
            run.agenda.append((region, "answered"))


def _retry(run: Run, node: str | None) -> None:
    if not run.root.takes("retry"):
        raise Refusal(f"the run is {run.state.status}; only a failed or aborted run can be retried", code="wrong_state")
    if node is not None and node not in (unsuccessful := _unsuccessful(run.root)):
        raise Refusal(
            f"{node!r} is not among the nodes that can be retried: {_listed(unsuccessful)}", code="wrong_state"
        )
    run.root.retry_target = node
    run.agenda.append((run.root, "retry"))
    run.state.pause_requested = False


def _unsuccessful(region: Region) -> list[str]:
    """The nodes that a retry can reach, which the losers of a completed `any` are not among."""
    at = region.at
    if region.standing not in ENDED or at.node is None:
        return []
    if at.phase == "halted":
        return list(at.within)
    branches = region.branches if isinstance(region.node, ir.Parallel) else []
    return [*at.within, at.node, *(node for branch in branches for node in _unsuccessful(branch))]


def _taking(run: Run, trigger: str) -> list[Region]:
    return [region for region in run.regions() if region.takes(trigger)]


def _the_one(run: Run, regions: list[Region], node: str | None, described: str) -> Region:
    by_node = {region.entry.node: region for region in regions}
    run.program.check_node(node)
    if node is not None and node not in by_node:
        raise Refusal(f"{node!r} is not {described}", code="wrong_state")
    if not by_node:
        raise Refusal(f"no node of the run is {described}", code="wrong_state")
    if node is None and len(by_node) > 1:
        raise Refusal(f"say which node with --node: {_listed(list(by_node))}", code="ambiguous")
    return regions[0] if node is None else by_node[node]


def _listed(nodes: list[str]) -> str:
    return ", ".join(map(repr, nodes)) or "none"
