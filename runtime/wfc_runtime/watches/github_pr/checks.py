"""A commit's checks and statuses, as they now stand."""

from collections import defaultdict
from typing import Any

from msgspec import Struct

from wfc_runtime.watches.github_pr.gh import Json, dig

FAILING = frozenset({"FAILURE", "ERROR", "TIMED_OUT", "STARTUP_FAILURE", "ACTION_REQUIRED"})
UNDECIDED = frozenset({"CANCELLED", "SKIPPED", "STALE"})
FIELDS = """... on StatusContext { context state targetUrl createdAt }
    ... on CheckRun {
      name status conclusion detailsUrl startedAt completedAt
      checkSuite { status app { id } workflowRun { databaseId event workflow { name } } }
    }"""


class Check(Struct, frozen=True, rename="camel"):
    name: str
    workflow_name: str | None = None
    conclusion: str | None = None  # None until it ends.
    details_url: str | None = None
    run_id: int | None = None
    started_at: str | None = None
    completed_at: str | None = None


def current_checks(contexts: list[Json]) -> list[Check]:
    """GitHub lists every run of a check on a commit. This leaves out those that a later one has replaced."""
    runs: dict[tuple[Any, ...], list[Check]] = defaultdict(list)
    for node in contexts:
        check = _check_run(node) if "checkSuite" in node else _commit_status(node)
        app, event = dig(node, "checkSuite", "app", "id"), dig(node, "checkSuite", "workflowRun", "event")
        runs[app, event, check.workflow_name, check.name].append(check)
    return [check for alike in runs.values() for check in alike if not any(_replaces(other, check) for other in alike)]


def unfinished_runs(contexts: list[Json]) -> frozenset[int]:
    suites = (node["checkSuite"] for node in contexts if "checkSuite" in node)
    runs = (dig(suite, "workflowRun", "databaseId") for suite in suites if suite["status"] != "COMPLETED")
    return frozenset(filter(None, runs))


def stand_in(overall: str | None, readable: list[Check], url: str) -> list[Check]:
    """For checks that the login may not read: the commit's overall state, where the others do not explain it."""
    name, details = "checks that this login cannot read", f"{url}/checks"
    if overall in FAILING and not any(check.conclusion in FAILING for check in readable):
        return [Check(name, conclusion=overall, details_url=details)]
    if overall == "PENDING" and all(check.conclusion for check in readable):
        return [Check(name, details_url=details)]
    return []


def _replaces(later: Check, check: Check) -> bool:
    if later is check or later.conclusion in UNDECIDED:
        return False
    if later.run_id and check.run_id and later.run_id != check.run_id:
        return later.run_id > check.run_id
    # Two jobs of one run may share a name. Those overlap in time, and a second attempt does not.
    return bool(later.started_at and check.completed_at and later.started_at > check.completed_at)


def _check_run(node: Json) -> Check:
    run = node["checkSuite"]["workflowRun"]
    return Check(
        node["name"],
        workflow_name=dig(run, "workflow", "name"),
        conclusion=node["conclusion"] if node["status"] == "COMPLETED" else None,
        details_url=node["detailsUrl"],
        run_id=dig(run, "databaseId"),
        started_at=node["startedAt"],
        completed_at=node["completedAt"],
    )


def _commit_status(node: Json) -> Check:
    """Each change of a status is a new object, so its creation is also its completion."""
    conclusion = None if node["state"] in ("PENDING", "EXPECTED") else node["state"]
    time = node["createdAt"]
    return Check(node["context"], None, conclusion, node["targetUrl"], started_at=time, completed_at=time)
