"""The list of runs."""

from wfc.presentation.listing import by_urgency
from wfc.web.pages import Context, Query
from wfc.web.pages.paging import paged
from wfc_runtime.service.reader import RunReader
from wfc_runtime.store.listing import Listing

RUNS_PER_PAGE = 50
STATUSES = ("running", "failed", "aborted", "completed")


def context(runs: RunReader, listings: list[Listing], query: Query) -> Context:
    status, recipe, search = (query.get(name) or None for name in ("status", "recipe", "q"))
    matching = runs.listing(recipe=recipe, search=search or "") if recipe or search else listings
    groups = {"waiting": [run for run in matching if run.pauses]}
    groups |= {each: [run for run in matching if run.status == each] for each in STATUSES}
    return {
        "recipes": sorted({run.recipe for run in listings}),
        "status": status,
        "recipe": recipe,
        "search": search,
        "total": len(matching),
        "groups": groups,
        "page": paged(by_urgency(groups.get(status or "", matching)), RUNS_PER_PAGE, query.get("page")),
    }
