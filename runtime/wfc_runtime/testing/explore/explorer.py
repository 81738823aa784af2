"""The questions that `wfc explore`, `wfc compare` and coverage ask of a recipe."""

from collections.abc import Iterator
from functools import cached_property
from typing import get_args

from wfc_compiler import ir
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.state import RunStatus
from wfc_runtime.testing.explore.findings import Finding, Topic, expecting, findings_of
from wfc_runtime.testing.explore.paths import Paths
from wfc_runtime.testing.explore.search import Way
from wfc_runtime.testing.explore.witness import witness
from wfc_runtime.testing.scenarios.outcomes import Kind, Outcome
from wfc_runtime.testing.scenarios.scenario import Scenario


class Explorer:
    """Anything here may raise `TooLarge`."""

    def __init__(self, plan: LoadedPlan) -> None:
        self.plan = plan
        self.paths = Paths(plan)
        self.space = self.paths.space

    def outcomes(self) -> list[Outcome]:
        """Those that can happen and that a suite should reach, in the recipe's order."""
        return sorted([*filter(self._counts, self.paths.reached), *self.paths.stale], key=self._order)

    @cached_property
    def findings(self) -> list[Finding]:
        """By topic, and in each the groups last."""
        topics, statuses = get_args(Topic), get_args(RunStatus)
        return sorted(
            findings_of(self.paths),
            key=lambda finding: (
                topics.index(finding.topic),
                finding.group or "",
                finding.topic == "ending" and statuses.index(finding.status),
                self._order(finding.outcome),
            ),
        )

    def witness(self, finding: Finding) -> Scenario:
        return witness(self.plan, self.space, finding.way, finding.message, finding.expect)

    def suite(self) -> Iterator[tuple[Outcome | None, Scenario]]:
        """Scenarios that together reach all of `outcomes`, each with the outcome that it was made for."""
        wanted = self.outcomes()
        chosen: dict[Outcome | None, Way] = {f.outcome: f.way for f in self.findings if f.outcome is None}
        reach = {outcome: way.outcomes() for outcome, way in chosen.items()}
        for outcome in reversed(wanted):  # The way to a late outcome passes many earlier ones.
            if not any(outcome in reached for reached in reach.values()) and (way := self._way_to(outcome)):
                chosen[outcome], reach[outcome] = way, way.outcomes()
        # The one that is there only to see the run complete stays, so that every suite has one if it can.
        for outcome in list(filter(None, chosen)):
            others = set().union(*(reach[other] for other in chosen if other != outcome))
            if reach[outcome].intersection(wanted) <= others:
                del chosen[outcome]
        for each in sorted(chosen, key=self._order):
            words = each.words(self.plan) if each else "the run completes"
            yield each, witness(self.plan, self.space, chosen[each], words, expecting(chosen[each], each))

    def _way_to(self, outcome: Outcome) -> Way | None:
        return self.paths.stale.get(outcome) or self.paths.through(outcome, completing=outcome.kind != "cap")

    def _counts(self, outcome: Outcome) -> bool:
        """A person can answer or cancel anywhere, so that counts only where the recipe has a say."""
        node = self.plan.nodes[outcome.node]
        if outcome.kind == "waiting":
            return ir.condition_of(node) is not None
        if outcome.kind == "cancelled":
            return isinstance(node, ir.Try) and bool(node.cleanup)
        return outcome.kind not in ("started", "idle", "waived", "cut_short", "stale")  # `paths` has the stale ones.

    def _order(self, outcome: Outcome | None) -> tuple[int, int, str]:
        if outcome is None:
            return -1, 0, ""
        return self.plan.numbers[outcome.node], get_args(Kind).index(outcome.kind), outcome.detail
