"""What a recipe can reach, and whole runs that get there."""

from collections import Counter
from collections.abc import Collection
from functools import cached_property

from wfc_compiler import ir
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.testing.explore.advance import CANCEL
from wfc_runtime.testing.explore.search import Search, Tag, Way
from wfc_runtime.testing.explore.space import Space
from wfc_runtime.testing.scenarios.outcomes import Outcome
from wfc_runtime.testing.structure import commands_in


class Paths:
    def __init__(self, plan: LoadedPlan) -> None:
        self.plan = plan
        self.space = Space(plan)

    @cached_property
    def reached(self) -> dict[Outcome, Way]:
        """Every outcome that can happen, with a way as far as it. One that needs no cancel has none."""
        reached = self._reach(()) | self._reach({CANCEL})
        return {outcome: way for outcome, way in reached.items() if outcome != CANCEL}

    @cached_property
    def stale(self) -> dict[Outcome, Way]:
        """A file can be stale only on a way that has not written it, so a shared one needs a search of its own."""
        found = [outcome for outcome in self.reached if outcome.kind == "stale"]
        if not found:
            return {}
        endings, ways = Search(self.space, {each: Tag(each) for each in found}.get).endings(), {}
        users = Counter(path for paths in self.space.stale_files.values() for path in paths)
        for stale, paths in self.space.stale_files.items():
            way = endings.get((stale, "paused"))
            if way is None or any(users[path] > 1 for path in paths):
                way = Search(self.space, {stale: Tag(stale)}.get, untouched=paths).endings().get((stale, "paused"))
            if way:
                ways[stale] = way
        return ways

    @cached_property
    def unapproved(self) -> dict[str, Way]:
        """The steps and `run` nodes that can start although nothing has been approved."""
        avoid = {Outcome(node.id, "approved") for node in self.plan.nodes.values() if isinstance(node, ir.Approval)}
        reached = self._reach(avoid) | self._reach({*avoid, CANCEL}) if avoid else self.reached
        starts = (Outcome(node, "started") for node in commands_in(self.plan.recipe.children))
        ways = {start.node: self._finish(start, reached[start], avoid, False) for start in starts if start in reached}
        return {node: way for node, way in ways.items() if way}

    def through(self, outcome: Outcome, *, completing: bool = False) -> Way | None:
        """A short whole run with this outcome in it. With `completing`, one that completes if it still can."""
        return self._finish(outcome, self.reached[outcome], (), completing)

    def _reach(self, avoid: Collection[Outcome]) -> dict[Outcome, Way]:
        search = Search(self.space, avoid=avoid)
        search.endings()
        return search.reached

    def _finish(self, outcome: Outcome, start: Way, avoid: Collection[Outcome], completing: bool) -> Way | None:
        if way := self._go_on(start, avoid, completing):
            return way
        # That start has left a branch which nothing will cancel. If every way does, the branch has to move last.
        tagged = Search(self.space, {outcome: Tag(outcome)}.get, avoid=avoid).whole_runs()
        other = next((way for tag, way in tagged if tag), None)
        return other or self._go_on(start.rewound(self.space), avoid, completing)

    def _go_on(self, start: Way, avoid: Collection[Outcome], completing: bool) -> Way | None:
        shortest = None
        for _, way in Search(self.space, avoid={*avoid, CANCEL}).whole_runs(start):
            if way.ending == "completed" or not completing:
                return way
            shortest = shortest or way
        return shortest
