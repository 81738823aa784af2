"""Names what a transition means in the recipe's own terms."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, assert_never

from wfc_compiler import ir
from wfc_compiler.diagnostics.rule import quote
from wfc_compiler.machine.states import State
from wfc_compiler.nodes.rows import Phase, Trigger
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.nodes.for_each import ForEachExecution
from wfc_runtime.core.nodes.switch import SwitchExecution
from wfc_runtime.core.nodes.try_ import TryExecution
from wfc_runtime.core.region import Region

Kind = Literal[
    "started",
    "skipped",
    "completed",
    "failed",
    "unresolved",
    "retried",
    "continued",
    "waiting",
    "idle",
    "activity",
    "terminal",
    "approved",
    "rejected",
    "timeout",
    "again",
    "met",
    "cap",
    "stale",
    "waived",
    "won",
    "case",
    "default",
    "empty",
    "too_many",
    "item_failed",
    "cut_short",
    "recovered",
    "cancelled",
]
WORDS: dict[Kind, str] = {
    "started": "starts",
    "skipped": "is skipped",
    "completed": "completes",
    "failed": "fails",
    "unresolved": "finds no value for",
    "retried": "is tried again",
    "continued": "fails, and the run goes on",
    "waiting": "waits for a reply",
    "idle": "stays idle",
    "activity": "sees new activity",
    "terminal": "sees a terminal state",
    "approved": "is approved",
    "rejected": "is rejected",
    "timeout": "times out",
    "again": "goes round again",
    "met": "meets its condition",
    "cap": "reaches its cap",
    "stale": "finds a stale stop file",
    "waived": "is completed by hand",
    "won": "wins its race",
    "case": "takes the case",
    "default": "takes its default",
    "empty": "has no items",
    "too_many": "has more items than its `maxItems`",
    "item_failed": "goes on past an item that failed",
    "cut_short": "ends before all that is in it has",
    "recovered": "recovers from a failure",
    "cancelled": "is cancelled",
}
_WATCH_ENDS: dict[Trigger, Kind] = {Trigger.ACTIVITY: "activity", Trigger.TERMINAL: "terminal"}


class Outcome(NamedTuple):
    node: str
    kind: Kind
    detail: str = ""  # The reference that is `unresolved`, or the `case` that is taken.

    def words(self, plan: LoadedPlan) -> str:
        node = plan.nodes[self.node]
        is_unanswered = isinstance(node, ir.Approval) and self.kind == "waiting"
        phrase = f"{ir.kind_of(node)} {quote(self.node)} {'waits for an answer' if is_unanswered else WORDS[self.kind]}"
        return f"{phrase} {quote(self.detail)}" if self.detail else phrase


def kinds_of(node: ir.Node) -> tuple[Kind, ...]:
    """The outcomes that a scenario may name for this node. Any other would pass a `never` for nothing."""
    own: tuple[Kind, ...]
    match node:
        case ir.Step():
            own = ("started", "completed", "failed", "retried", "waiting")
        case ir.RunNode():
            own = ("started", "completed", "failed", "retried", "continued")
        case ir.Watch():
            own = ("started", "idle", "activity", "terminal", "timeout", "failed")
        case ir.Approval():
            own = ("started", "approved", "rejected", "timeout", "waiting")
        case ir.Repeat():
            own = ("again", "met", "cap", "stale", "waived", "failed")
        case ir.Parallel():
            own = ("completed", "failed", "cut_short")
        case ir.Switch():
            own = ("case", "default")
        case ir.ForEach():
            own = ("completed", "failed", "empty", "too_many", "item_failed", "cut_short")
        case ir.Try():
            own = ("completed", "failed", "recovered")
        case ir.Sequence() | ir.Include():  # Without a `when`, these have no state of their own.
            return ("won", "skipped", "unresolved") if node.when else ("won",)
        case _:
            assert_never(node)
    return (*own, "unresolved", "won", "cancelled", *(("skipped",) if node.when else ()))


def outcomes_of(region: Region, left: State, trigger: Trigger) -> Iterator[Outcome]:
    """For the transition that `region` has just made."""
    at = region.at
    if at.node is None:
        return
    if at.phase is Phase.SKIPPED:
        yield Outcome(at.node, "skipped")
    elif trigger is Trigger.CANCEL:
        if at.phase not in (Phase.HALTED, Phase.PASSED, Phase.CANCELLED):
            yield Outcome(at.node, "cancelled")
    elif at.phase in (Phase.FAILED, Phase.UNDECIDED) and region.execution.missing:
        yield Outcome(at.node, "unresolved", region.execution.missing)
    elif at.phase is not Phase.AFTER or trigger is not Trigger.RETRY:
        yield from _own_outcomes(region, left, trigger)
    around = region.parent and region.parent.current.node
    if region.standing == "failed" and isinstance(around, ir.ForEach) and around.on_item_failure == "continue":
        yield Outcome(around.id, "item_failed")


def _own_outcomes(region: Region, left: State, trigger: Trigger) -> Iterator[Outcome]:
    node = region.current.node
    kind: Kind | None = None
    match node:
        case ir.Step() | ir.RunNode():
            kind = _of_turn(region, left)
        case ir.Watch():
            kind = _of_watch(region, trigger)
        case ir.Approval():
            kind = _of_approval(region, trigger)
        case ir.Repeat():
            kind = _of_repeat(region, left, trigger)
        case ir.Parallel():
            yield from _of_parallel(region, node)
        case ir.Switch():
            yield from _of_switch(region, node)
        case ir.ForEach():
            kind = _of_for_each(region, trigger)
        case ir.Try():
            kind = _of_try(region)
        case ir.Sequence() | ir.Include():
            pass
        case _:
            assert_never(node)
    if kind:
        yield Outcome(node.id, kind)


def _of_turn(region: Region, left: State) -> Kind | None:
    match region.at.phase:
        case Phase.RUNNING if region.execution.serial is not None:
            return "started"
        case Phase.AFTER:
            return "continued" if left.phase is Phase.SETBACK else "completed"
        case Phase.RETRYING:
            return "retried"
        case Phase.WAITING:
            return "waiting"
        case Phase.FAILED:
            return "failed"
    return None


def _of_watch(region: Region, trigger: Trigger) -> Kind | None:
    match region.at.phase:
        case Phase.POLLING if region.execution.serial is not None:
            return "started"
        case Phase.AFTER:
            return _WATCH_ENDS.get(trigger, "timeout")
        case Phase.IDLE:
            return "idle"
        case Phase.FAILED:
            return "failed"
    return None


def _of_approval(region: Region, trigger: Trigger) -> Kind | None:
    match region.at.phase:
        case Phase.APPROVING if not region.execution.missing:
            return "started"
        case Phase.AFTER:
            return "approved"
        case Phase.FAILED:
            return "timeout" if trigger is Trigger.DUE else "rejected"
    return None


def _of_repeat(region: Region, left: State, trigger: Trigger) -> Kind | None:
    if region.at.phase is Phase.FAILED:
        return "failed"
    if region.at.phase is Phase.STALE:
        return "stale"
    if trigger is Trigger.UNMATCHED or (left.phase is Phase.STALE and trigger is Trigger.RESUME):
        return "again" if region.at.phase is Phase.AGAIN else "cap"
    return "met" if trigger is Trigger.MATCHED else "waived" if trigger is Trigger.COMPLETE else None


def _of_parallel(region: Region, node: ir.Parallel) -> Iterator[Outcome]:
    phase, executions = region.at.phase, region.run.executions
    if phase is Phase.WINNING:
        ended = (branch.name for branch in region.branches if branch.standing == "completed")
        ran = (name for name in ended if executions[name, region.execution.iterations].status != "skipped")
        yield Outcome(next(ran), "won")
    if phase in (Phase.WINNING, Phase.FAILING) and (region.tally["running"] or region.tally["paused"]):
        yield Outcome(node.id, "cut_short")
    if phase in (Phase.AFTER, Phase.FAILED):
        yield Outcome(node.id, "completed" if phase is Phase.AFTER else "failed")


def _of_switch(region: Region, node: ir.Switch) -> Iterator[Outcome]:
    execution = region.execution
    assert isinstance(execution, SwitchExecution)
    if region.at.phase is Phase.JOINING and execution.on is not None:
        yield Outcome(node.id, "case", execution.on) if execution.on in node.cases else Outcome(node.id, "default")


def _of_for_each(region: Region, trigger: Trigger) -> Kind | None:
    execution = region.execution
    assert isinstance(execution, ForEachExecution)
    match region.at.phase:
        case Phase.FAILED:
            return "too_many" if trigger is Trigger.FAILED else "failed"
        case Phase.FAILING if execution.count < execution.length or region.tally["running"] or region.tally["paused"]:
            return "cut_short"
        case Phase.AFTER:
            return "completed" if execution.length else "empty"
    return None


def _of_try(region: Region) -> Kind | None:
    execution = region.execution
    assert isinstance(execution, TryExecution)
    if region.at.phase is Phase.AFTER:
        return "recovered" if "onFailure" in execution.parts else "completed"
    return "failed" if region.at.phase is Phase.FAILED else None
