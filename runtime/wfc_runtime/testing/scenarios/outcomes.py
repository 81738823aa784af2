"""Names what a transition means in the recipe's own terms."""

from typing import Literal, NamedTuple

from wfc_compiler import ir
from wfc_compiler.diagnostics.rule import quote
from wfc_compiler.machine.states import State
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.region import Region

Kind = Literal[
    "started",
    "completed",
    "failed",
    "unresolved",
    "waiting",
    "idle",
    "activity",
    "terminal",
    "timeout",
    "again",
    "met",
    "cap",
    "stale",
    "waived",
    "won",
]
WORDS: dict[Kind, str] = {
    "started": "starts",
    "completed": "completes",
    "failed": "fails",
    "unresolved": "finds no value for",
    "waiting": "waits for a reply",
    "idle": "stays idle",
    "activity": "sees new activity",
    "terminal": "sees a terminal state",
    "timeout": "times out",
    "again": "goes round again",
    "met": "meets its condition",
    "cap": "reaches its cap",
    "stale": "finds a stale stop file",
    "waived": "is completed by hand",
    "won": "wins its race",
}
_BY_PHASE: dict[str, Kind] = {"waiting": "waiting", "idle": "idle", "stale": "stale"}
_WATCH_ENDS: dict[str, Kind] = {"activity": "activity", "terminal": "terminal"}


class Outcome(NamedTuple):
    node: str
    kind: Kind
    reference: str = ""  # The one that is `unresolved`.

    def words(self, program: LoadedPlan) -> str:
        phrase = f"{ir.kind_of(program.nodes[self.node])} {quote(self.node)} {WORDS[self.kind]}"
        return f"{phrase} {quote(self.reference)}" if self.reference else phrase


def outcome_of(region: Region, left: State, trigger: str) -> Outcome | None:
    """For the transition that `region` has just made."""
    at = region.at
    if at.node is None:
        return None
    if at.phase == "winning" and left.phase == "joining":
        return Outcome(next(branch.name for branch in region.branches if branch.standing == "completed"), "won")
    if trigger == "failed" and region.execution.missing:
        return Outcome(at.node, "unresolved", region.execution.missing)
    kind = _kind(region, left, trigger)
    return kind and Outcome(at.node, kind)


def _kind(region: Region, left: State, trigger: str) -> Kind | None:
    phase, node = region.at.phase, region.current.node
    if phase in ("running", "polling"):
        return "started" if region.execution.serial is not None else None
    if phase == "failed":
        return "failed"
    if phase in _BY_PHASE:
        return _BY_PHASE[phase]
    if isinstance(node, ir.Repeat):
        if trigger == "unmatched" or (left.phase == "stale" and trigger == "resume"):
            return "again" if phase == "again" else "cap"
        return "met" if trigger == "matched" else "waived" if trigger == "complete" else None
    if phase != "after" or trigger in ("retry", "proceed"):
        return None
    return _WATCH_ENDS.get(trigger, "timeout") if isinstance(node, ir.Watch) else "completed"
