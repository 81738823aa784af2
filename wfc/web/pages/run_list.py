"""The list of runs."""

from collections import Counter

from wfc.web.pages import Context, Query
from wfc.web.pages.paging import paged
from wfc_runtime.store.store import Listing

RUNS_PER_PAGE = 50


def context(listings: list[Listing], query: Query) -> Context:
    status, recipe, search = (query.get(name) or None for name in ("status", "recipe", "q"))
    words = (search or "").casefold().split()
    matching = [
        run
        for run in listings
        if recipe in (None, run.recipe)
        and all(word in f"{run.id} {run.label} {run.recipe} {run.workspace}".casefold() for word in words)
    ]
    return {
        "recipes": sorted({run.recipe for run in listings}),
        "status": status,
        "recipe": recipe,
        "search": search,
        "counts": Counter(run.status for run in matching),
        "page": paged([run for run in matching if status in (None, run.status)], RUNS_PER_PAGE, query.get("page")),
    }
