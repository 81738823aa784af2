"""The statistics of one recipe."""

from wfc.web.pages import Context, Query
from wfc_runtime.service.reader import RunReader
from wfc_runtime.store.listing import Listing

RUNS_CHARTED = 60


def context(runs: RunReader, past: list[Listing], query: Query) -> Context:
    recipes = list(dict.fromkeys(run.recipe for run in past))
    recipe = query["recipe"] if query.get("recipe") in recipes else next(iter(recipes), None)
    return {
        "recipes": recipes,
        "stats": None if recipe is None else next(iter(runs.statistics(recipe)), None),
        "charted": [run for run in past if run.recipe == recipe][:RUNS_CHARTED][::-1],
    }
