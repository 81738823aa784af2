"""The outcomes that can happen, against those that scenarios have reached."""

from collections.abc import Collection

from msgspec import Struct

from wfc_compiler.diagnostics.rule import quote
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.testing.explore.explorer import Explorer
from wfc_runtime.testing.explore.limits import TooLarge
from wfc_runtime.testing.scenarios.outcomes import Outcome


class Coverage(Struct):
    recipe: str
    percent: float
    reached: int
    total: int
    missed: list[str]


def coverage_of(plan: LoadedPlan, reached: Collection[Outcome]) -> Coverage:
    try:
        possible = Explorer(plan).outcomes()
    except TooLarge:
        raise TooLarge(quote(plan.recipe.name)) from None
    missed = [outcome.words(plan) for outcome in possible if outcome not in reached]
    count = len(possible) - len(missed)
    percent = 1000 * count // len(possible) / 10 if possible else 100.0  # Never rounded up to 100.
    return Coverage(plan.recipe.name, percent, count, len(possible), missed)
