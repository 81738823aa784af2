"""Adds up the time, tokens and cost of a run's work for each container and iteration around it."""

from collections import defaultdict
from collections.abc import Iterable

from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.state import Execution, Iterations
from wfc_runtime.messages import Usage

Period = tuple[float, float]


class Total:
    def __init__(self) -> None:
        self.usage: Usage | None = None
        self._periods: list[Period] = []

    def add(self, periods: list[Period], usage: Usage | None) -> None:
        self._periods += periods
        if usage:
            self.usage = self.usage + usage if self.usage else usage

    @property
    def seconds(self) -> float:
        """Work that went on at once counts once."""
        seconds, reached = 0.0, float("-inf")
        for start, end in sorted(self._periods):
            if end > reached:
                seconds += end - max(start, reached)
                reached = end
        return seconds


def working_periods(execution: Execution, now: float) -> list[Period]:
    """Its time, less its waits for a person."""
    periods, start = [], execution.started
    for paused, resumed in execution.waits:
        periods.append((start, paused))
        if resumed is None:
            return periods
        start = resumed
    return [*periods, (start, max(start, execution.ended or now))]


def seconds_at_work(execution: Execution, now: float) -> float:
    return sum(end - start for start, end in working_periods(execution, now))


def add_up(plan: LoadedPlan, leaves: Iterable[Execution], now: float) -> dict[tuple[str, Iterations], Total]:
    """By container and its iterations. One iteration of a loop is under the loop's, with its own number added."""
    totals: dict[tuple[str, Iterations], Total] = defaultdict(Total)
    around: dict[str, list[tuple[str, int]]] = {}
    for leaf in leaves:
        if leaf.node not in around:
            around[leaf.node] = _levels_around(plan, leaf.node)
        periods = working_periods(leaf, now)
        for container, level in around[leaf.node]:
            totals[container, leaf.iterations[:level]].add(periods, leaf.usage)
    return totals


def _levels_around(plan: LoadedPlan, node: str) -> list[tuple[str, int]]:
    """Each total that the node counts toward, as a container and how many iteration numbers name it."""
    containers = [(container, len(plan.places[container].loops)) for container in plan.ancestors(node)[1:]]
    return containers + [(loop, level) for level, loop in enumerate(plan.places[node].loops, 1)]
