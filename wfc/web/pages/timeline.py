"""The Timeline tab: a bar for each piece of work, all on the scale of the whole run."""

import time
from collections.abc import Callable

from wfc.presentation.tree import is_leaf
from wfc.web.pages import Context, Query
from wfc.web.pages.paging import paged
from wfc_runtime.service.view import NodeView, RunView

BARS_PER_PAGE = 100


def context(view: RunView, query: Query) -> Context:
    now = time.time() if view.status == "running" else view.updated
    orders: dict[str, Callable[[NodeView], float]] = {
        "start": lambda node: node.started or 0,
        "time": lambda node: (node.started or 0) - (node.ended or now),
        "cost": lambda node: -node.usage.cost if node.usage else 0,
    }
    order = query["sort"] if query.get("sort") in orders else "start"
    leaves = sorted((node for node in view.nodes if is_leaf(node) and node.started is not None), key=orders[order])
    latest_first = order == "start" and view.status in ("running", "paused")
    return {
        "page": paged(leaves, BARS_PER_PAGE, query.get("page"), len(leaves) if latest_first else 1),
        "order": order,
        "start": view.created,
        "span": max(now - view.created, 0.001),
        "open_end": now,
    }
