"""Finds the regions that a control is meant for, and hands it to their machines."""

from collections.abc import Iterable

import msgspec

from wfc_compiler import ir
from wfc_compiler.errors import Refusal
from wfc_compiler.machine.states import ENDED
from wfc_compiler.nodes.rows import Phase, Trigger
from wfc_runtime.config import with_limits
from wfc_runtime.core.events import Approve, Cancel, Control, KillAll, PauseRun, Permit, Reply, Resume, Retry, Revised
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.log import ControlTaken, PlanRevised
from wfc_runtime.core.node_ref import NodeRef, parse_ref
from wfc_runtime.core.nodes.approval import ApprovalBehaviour
from wfc_runtime.core.nodes.isolation import IsolatingBehaviour, Merging
from wfc_runtime.core.nodes.leaf import LeafBehaviour, LeafExecution
from wfc_runtime.core.nodes.repeat import RepeatExecution
from wfc_runtime.core.nodes.step import StepBehaviour, StepExecution
from wfc_runtime.core.region import Region
from wfc_runtime.core.run import Run
from wfc_runtime.core.state import FINAL, Cancellation, Pause
from wfc_runtime.messages import Answer

_STEERABLE = (Phase.RUNNING, Phase.CHECKING, Phase.BACKOFF, Phase.SUSPENDED, Phase.ASKING, Phase.READY)


def take_control(run: Run, control: Control) -> None:
    if not isinstance(control, Retry):
        _require_unfinished(run)
    match control:
        case PauseRun():
            run.state.pause_requested = True
            run.post_to_all(Trigger.PAUSE)
            return
        case Cancel():
            _cancel(run, control)
            run.log(None, "echo", "", ControlTaken("cancel", now=control.now))
        case Resume():
            _resume(run, control)
            run.log(None, "echo", "", ControlTaken("resume", control.node, control.extend, control.complete_loop))
        case Reply():
            _reply(run, control)
        case Permit():
            _permit(run, control)
        case Approve():
            _approve(run, control)
        case Retry():
            _retry(run, control.node)
            run.log(None, "echo", "", ControlTaken("retry", control.node))
    run.state.interrupted = False


def retryable(run: Run) -> list[NodeRef]:
    """The nodes that a retry can name, which the losers of a completed `any` are not among."""
    return _unsuccessful(run.root) if run.root.takes(Trigger.RETRY) else []


def started_nodes(run: Run) -> int:
    """How many top-level nodes a revision must keep."""
    _require_unfinished(run)
    at = run.root.at
    current = at.within[0] if at.within else at.node
    return 0 if current is None else [node.id for node in run.plan.recipe.children].index(current) + 1


def take_revision(run: Run, revised: Revised) -> None:
    # States are named after nodes that have started, so each region's state is in the new machines too.
    new = ir.children_of(revised.plan.recipe)[started_nodes(run) :]
    to_run = [inner for node in new for inner in (node, *ir.descendants(node))]
    # What a model has left as it was is still the person's own.
    added = [node.id for node in to_run if revised.vetted or run.plan.nodes.get(node.id) != node]
    run.plan = LoadedPlan(revised.plan)
    kept = tuple(node for node in run.state.unvetted if node in run.plan.nodes and node not in added)
    run.state.unvetted = kept if revised.vetted else (*kept, *added)
    run.state.revisions += (revised.account,)
    to_come = tuple(node.id for node in new)
    run.log(None, "note", f"revised; still to come: {', '.join(to_come) or 'nothing'}", PlanRevised(to_come))
    for warning in revised.warnings:
        run.log(None, "note", warning)


def _require_unfinished(run: Run) -> None:
    if run.state.status in FINAL:
        way_out = "start a new run" if run.state.status == "completed" else "use `wfc retry`"
        raise Refusal(f"the run has ended as {run.state.status}; {way_out}", code="wrong_state")


def _cancel(run: Run, cancel: Cancel) -> None:
    first = run.state.cancelled or Cancellation(run.state.clock, cancel.by)
    now = cancel.now or first.now
    cleans_up = not now and run.owes_cleanup()
    run.state.cancelled = Cancellation(first.at, first.by, now, cleans_up)
    run.state.pause_requested = False  # It would hold up a `finally`.
    if now:
        run.post_to_all(Trigger.CANCEL)  # A node that is being cancelled already would not pass this on.
    else:
        run.root.post(Trigger.CANCEL)
    if not cleans_up:
        run.changes.commands.append(KillAll())


def _resume(run: Run, resume: Resume) -> None:
    limits = with_limits(run.settings.limits, resume.limits)
    if resume.extend is not None and (resume.complete_loop or resume.extend < 1):
        raise Refusal("a loop is either extended, by 1 iteration or more, or completed", code="usage")
    if resume.extend:
        region = _the_one(run, _taking(run, Trigger.EXTEND), resume, "paused at its cap")
        assert isinstance(region.execution, RepeatExecution)
        region.execution.extra += resume.extend
        region.post(Trigger.EXTEND)
    elif resume.complete_loop:
        region = _the_one(run, _taking(run, Trigger.COMPLETE), resume, "paused at its cap or on a stale file")
        region.post(Trigger.COMPLETE)
    elif resume.keep:
        conflicted = [each for each in run.regions() if each.behaviour and _is_conflict(each.behaviour.pause())]
        region = _the_one(run, conflicted, resume, "paused on a conflict")
        assert isinstance(region.behaviour, IsolatingBehaviour)
        region.behaviour.set_merging(Merging(keep=resume.keep))
        region.post(Trigger.RESUME)
    elif resume.node is not None or resume.question is not None:
        waiting = _taking(run, Trigger.RESUME) + _taking(run, Trigger.EXTEND)
        _the_one(run, waiting, resume, "waiting to be resumed").post(Trigger.RESUME)
    else:
        waiting = _taking(run, Trigger.RESUME)
        if run.state.status == "running" and not (waiting or run.state.pause_requested or resume.limits):
            raise Refusal("the run is running, and nothing in it waits to be resumed", code="wrong_state")
        for region in waiting:
            region.post(Trigger.RESUME)
        # Dealing with one node says nothing about a pause that someone asked of the whole run.
        run.state.pause_requested = False
    if limits != run.settings.limits:
        run.settings = msgspec.structs.replace(run.settings, limits=limits)


def _is_conflict(pause: Pause | None) -> bool:
    return pause is not None and pause.reason == "conflict"


def _reply(run: Run, reply: Reply) -> None:
    steps = [region for region in run.regions() if isinstance(region.behaviour, StepBehaviour)]
    waiting = [region for region in steps if region.takes(Trigger.REPLIED)]
    working = [region for region in steps if region.at.phase in _STEERABLE]
    if reply.question is not None:
        candidates = waiting
    elif reply.is_guidance:
        candidates = waiting + working
    else:
        candidates = (waiting or working) if reply.node is None else waiting + working
    if not candidates and _taking(run, Trigger.APPROVED):
        raise Refusal("the run waits for an approval, which takes `wfc approve` or `wfc reject`", code="wrong_state")
    region = _the_one(run, candidates, reply, "a step that is waiting or running")
    step = region.execution
    assert isinstance(step, StepExecution)
    if reply.turn is not None and (region not in waiting or step.turn != reply.turn):
        raise Refusal(f"that question from {step.node!r} has been answered already", code="already_answered")
    if region not in waiting and (reply.text in step.replies or (step.turn > 1 and reply.text == step.text)):
        raise Refusal(f"{step.node!r} has been sent that reply already", code="already_answered")
    run.touch(step).replies += (reply.text,)
    if not reply.is_guidance:
        region.post(Trigger.REPLIED)


def _approve(run: Run, answer: Approve) -> None:
    approval = _the_one(run, _taking(run, Trigger.APPROVED), answer, "waiting for an approval").current
    assert isinstance(approval, ApprovalBehaviour)
    approval.answer(answer)


def _permit(run: Run, permit: Permit) -> None:
    asking = _taking(run, Trigger.ANSWERED)
    chosen = _the_one(run, asking, permit, "asking for permission")
    assert isinstance(chosen.execution, LeafExecution)
    access = chosen.execution.access
    assert access is not None
    if permit.access not in (None, access):
        raise Refusal(
            f"that request has been answered already; {chosen.at.node!r} now asks for something else",
            code="already_answered",
        )
    if permit.scope == "prefix" and not access.prefixes:
        raise Refusal("no prefix can cover this request; allow it alone, or add a rule with --allow", code="usage")
    answer = Answer(access, permit.verdict == "allow", permit.scope)
    for region in asking:
        leaf = region.current
        assert isinstance(leaf, LeafBehaviour)
        if region is chosen or (answer.lasts_the_run(permit.always) and leaf.execution.access == access):
            leaf.keep_answer(answer, always=permit.always)
            leaf.execution.answered = answer
            region.post(Trigger.ANSWERED)


def _retry(run: Run, node: str | None) -> None:
    if not run.root.takes(Trigger.RETRY):
        raise Refusal(f"the run is {run.state.status}; only a failed or aborted run can be retried", code="wrong_state")
    target = None if node is None else parse_ref(node, run.plan.nodes)
    choices = retryable(run)
    if target and not any(choice.id == target.id and target.covers(choice.iterations) for choice in choices):
        names = _listed(dict.fromkeys(choice.id for choice in choices))
        raise Refusal(f"{node!r} is not among the nodes that can be retried: {names}", code="wrong_state")
    run.root.retry_target = target
    run.root.post(Trigger.RETRY)
    run.state.pause_requested = False
    run.state.cancelled, run.state.retried = None, run.state.clock


def _unsuccessful(region: Region) -> list[NodeRef]:
    at, places = region.at, region.run.plan.places
    if region.standing not in ENDED or at.node is None:
        return []
    iterations = region.execution.iterations
    found = [NodeRef(container, iterations[: len(places[container].loops)]) for container in at.within]
    if region.execution.status in ("failed", "aborted"):
        found.append(NodeRef(at.node, iterations))
        for branch in region.branches:
            found += _unsuccessful(branch)
    return found


def _taking(run: Run, trigger: Trigger) -> list[Region]:
    return [region for region in run.regions() if region.takes(trigger)]


def _the_one(run: Run, regions: list[Region], control: Resume | Reply | Permit | Approve, described: str) -> Region:
    """Of these regions, the one that a control means."""
    if control.node is not None:
        ref = parse_ref(control.node, run.plan.nodes)
        run.plan.check_node(ref.id)
        regions = [region for region in regions if _is_named(region, ref)]
    if control.question is not None:
        regions = [region for region in regions if region.execution.question == control.question]
        if not regions:
            raise Refusal("that has been answered already, and the run has moved on", code="already_answered")
    if not regions:
        subject = "no node of the run is" if control.node is None else f"{control.node!r} is not"
        raise Refusal(f"{subject} {described}", code="wrong_state")
    if len(regions) > 1:
        names = (run.plan.shortest_ref(region.execution.node, region.execution.iterations) for region in regions)
        raise Refusal(f"say which node with --node: {_listed(names)}", code="ambiguous")
    return regions[0]


def _is_named(region: Region, ref: NodeRef) -> bool:
    execution = region.execution
    return execution.node == ref.id and ref.covers(execution.iterations) and ref.attempt in (None, execution.attempt)


def _listed(nodes: Iterable[str]) -> str:
    return ", ".join(map(repr, nodes)) or "none"
