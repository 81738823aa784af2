"""How a recipe's runs tend to go, from those in the database."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import median
from typing import TYPE_CHECKING

from msgspec import Struct

from wfc_runtime.core.state import FINAL
from wfc_runtime.store.listing import Listing

if TYPE_CHECKING:
    from wfc_runtime.store.statistics import NodeSums


class StepStats(Struct):
    """A step, program, watch or approval. The last four are means over the runs in which it ran."""

    id: str
    runs: int
    executions: int  # Each iteration and attempt counts.
    failures: int
    rounds: float  # Executions.
    seconds: float
    tokens: float
    cost: float


class RecipeStats(Struct):
    recipe: str
    runs: int  # That have ended.
    outcomes: dict[str, int]
    median_seconds: float
    median_cost: float
    tokens: int  # Of them all.
    cost: float
    steps: list[StepStats]


def ended(listings: Iterable[Listing]) -> list[Listing]:
    """The runs that count. A dry run says nothing of how real ones go."""
    return [run for run in listings if run.status in FINAL and not run.dry]


def by_recipe(listings: Iterable[Listing], sums: Sequence["NodeSums"]) -> list[RecipeStats]:
    """In the order of each recipe's first listing."""
    runs: dict[str, list[Listing]] = defaultdict(list)
    for run in ended(listings):
        runs[run.recipe].append(run)
    steps: dict[str, list[StepStats]] = defaultdict(list)
    for node in sums:
        steps[node.recipe].append(_step(node))
    return [
        RecipeStats(
            recipe=recipe,
            runs=len(own),
            outcomes=dict(Counter(run.outcome for run in own).most_common()),
            median_seconds=median(run.seconds for run in own),
            median_cost=median(run.cost for run in own),
            tokens=sum(run.tokens for run in own),
            cost=sum(run.cost for run in own),
            steps=steps[recipe],
        )
        for recipe, own in runs.items()
    ]


def _step(sums: "NodeSums") -> StepStats:
    return StepStats(
        id=sums.node,
        runs=sums.runs,
        executions=sums.executions,
        failures=sums.failures,
        rounds=sums.executions / sums.runs,
        seconds=sums.seconds / sums.runs,
        tokens=int(sums.tokens or 0) / sums.runs,  # Postgres sums integers as decimals.
        cost=(sums.cost or 0) / sums.runs,
    )
