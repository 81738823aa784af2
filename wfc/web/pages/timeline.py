"""The Timeline tab: a bar for each piece of work, all on the scale of the whole run."""

import time
from collections.abc import Callable

from wfc.web.pages import Context, Query
from wfc.web.pages.paging import paged
from wfc_runtime.core.state import FINAL
from wfc_runtime.messages import Usage
from wfc_runtime.service.node_view import NodeView
from wfc_runtime.service.view import RunView

BARS_PER_PAGE = 100
OPEN_WAIT_SHARE = 0.15  # Of the work so far. A run can wait for days, which would leave the work no room.
ORDERS: dict[str, Callable[[NodeView], tuple[float, ...]]] = {
    "start": lambda node: (node.started or 0,),
    "time": lambda node: (-(node.seconds or 0),),
    "cost": lambda node: (-(node.usage or Usage()).cost, -(node.usage or Usage()).tokens),
}


def context(view: RunView, query: Query) -> Context:
    order = query["sort"] if query.get("sort") in ORDERS else "start"
    leaves = [node for node in (*view.earlier_attempts, *view.nodes) if node.is_leaf and node.has_run]
    leaves.sort(key=ORDERS[order])
    at_its_end = order == "start" and view.status not in FINAL
    end = _end(view)
    return {
        "page": paged(leaves, BARS_PER_PAGE, query.get("page"), len(leaves) if at_its_end else 1),
        "order": order,
        "start": view.created,
        "end": end,
        "span": max(end - view.created, 0.001),
    }


def _end(view: RunView) -> float:
    if view.status in FINAL:
        return view.updated
    if view.status == "paused":
        return min(time.time(), view.updated + OPEN_WAIT_SHARE * (view.updated - view.created))
    return time.time()
