"""Reads a pull request from GitHub's GraphQL API, every page of it, into plain data."""

from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct

from wfc_compiler.errors import Refusal
from wfc_runtime.watches.github_pr.address import Address
from wfc_runtime.watches.github_pr.gh import Gh, NotFound, Unavailable

Json = dict[str, Any]
Kind = Literal["comment", "review", "inline"]
# When a remark became visible, its number (which orders those of one second), and its id.
Position = tuple[str, int, str]


class Remark(Struct, frozen=True):
    kind: Kind
    position: Position
    author: str | None  # None for a deleted account.
    shown: Json  # As the payload carries it.


class Check(Struct, frozen=True, rename="camel"):
    name: str
    workflow_name: str | None = None
    conclusion: str | None = None  # None until it ends.
    details_url: str | None = None
    run_id: int | None = None
    started_at: str | None = None
    completed_at: str | None = None


class Snapshot(Struct, frozen=True, kw_only=True):
    viewer: str
    url: str
    state: str
    mergeable: str
    merge_state_status: str
    head: str
    base_tip: str | None
    checked_commit: str | None
    remarks: list[Remark]
    checks: list[Check]
    unfinished_runs: frozenset[int]


class Connection(Struct, frozen=True):
    """A paged list. Pages are read from the newest back, so that old comments need not be read again."""

    parent: str
    name: str
    fields: str

    def selection(self, arguments: str = "") -> str:
        page = f"pageInfo {{ hasPreviousPage startCursor }} nodes {{ {self.fields} }}"
        return f"id {self.name}(last: 100{arguments}) {{ {page} }}"


_REMARK = "id fullDatabaseId author { login } authorAssociation body url createdAt"
COMMENTS = Connection("PullRequest", "comments", _REMARK)
REVIEWS = Connection("PullRequest", "reviews", f"{_REMARK} state submittedAt")
REPLIES = Connection(
    "PullRequestReviewThread", "comments", f"{_REMARK} state path line originalLine pullRequestReview {{ submittedAt }}"
)
THREADS = Connection("PullRequest", "reviewThreads", f"isResolved {REPLIES.selection()}")
CHECKS = Connection(
    "StatusCheckRollup",
    "contexts",
    """... on StatusContext { context state targetUrl createdAt }
    ... on CheckRun {
      name status conclusion detailsUrl startedAt completedAt
      checkSuite { status workflowRun { databaseId workflow { name } } }
    }""",
)
FIRST_PAGE = f"""query($owner: String!, $repository: String!, $number: Int!) {{
  viewer {{ login }}
  repository(owner: $owner, name: $repository) {{
    pullRequest(number: $number) {{
      url state mergeable mergeStateStatus headRefOid baseRef {{ target {{ oid }} }}
      {COMMENTS.selection()} {REVIEWS.selection()} {THREADS.selection()}
      commits(last: 1) {{ nodes {{ commit {{ oid statusCheckRollup {{ {CHECKS.selection()} }} }} }} }}
    }}
  }}
}}"""


async def fetch_first_page(gh: Gh, address: Address) -> Json:
    variables = {"owner": address.owner, "repository": address.repository, "number": address.number}
    try:
        return await gh.query(FIRST_PAGE, variables)
    except NotFound as error:
        raise Refusal(
            f"pull request {address.label} does not exist on {address.host}, or gh's login cannot see it ({error})",
            code="not_found",
        ) from None


async def fetch_snapshot(gh: Gh, address: Address, floor: Position | None) -> Snapshot:
    """Comments at or before `floor` may be left out."""
    data = await fetch_first_page(gh, address)
    pull = data["repository"]["pullRequest"]

    def reaches_floor(oldest: Json) -> bool:
        return floor is not None and oldest["createdAt"] < floor[0]

    remarks = [_remark("comment", node) for node in await _nodes(gh, pull, COMMENTS, reaches_floor)]
    # A pending review and its comments are drafts. They count from when the review is submitted.
    for node in await _nodes(gh, pull, REVIEWS):
        if node["state"] != "PENDING":
            submitted = node["submittedAt"]
            remarks.append(_remark("review", node, submitted, state=node["state"], submittedAt=submitted))
    for thread in await _nodes(gh, pull, THREADS):
        remarks += [_inline(node, thread) for node in await _nodes(gh, thread, REPLIES) if node["state"] != "PENDING"]

    commit = next((node["commit"] for node in pull["commits"]["nodes"] or () if node), None)
    contexts = await _nodes(gh, commit["statusCheckRollup"], CHECKS) if commit else []
    suites = [node["checkSuite"] for node in contexts if "checkSuite" in node]
    return Snapshot(
        viewer=data["viewer"]["login"],
        url=pull["url"],
        state=pull["state"],
        mergeable=pull["mergeable"],
        merge_state_status=pull["mergeStateStatus"],
        head=pull["headRefOid"],
        base_tip=_dig(pull, "baseRef", "target", "oid"),  # `baseRefOid` lags behind the branch.
        checked_commit=_dig(commit, "oid"),
        remarks=remarks,
        checks=[_check_run(node) if "checkSuite" in node else _commit_status(node) for node in contexts],
        unfinished_runs=frozenset(
            run
            for suite in suites
            if suite["status"] != "COMPLETED" and (run := _dig(suite, "workflowRun", "databaseId"))
        ),
    )


async def _nodes(
    gh: Gh, parent: Json | None, connection: Connection, far_enough: Callable[[Json], bool] = lambda oldest: False
) -> list[Json]:
    """The connection's nodes, oldest first, given the parent with its newest page."""
    selection = connection.selection(", before: $before")
    query = f"query($id: ID!, $before: String!) {{ node(id: $id) {{ ... on {connection.parent} {{ {selection} }} }} }}"
    newest_first: list[Json] = []
    while parent and (page := parent[connection.name]):
        newest_first += filter(None, reversed(page["nodes"] or ()))
        if not page["pageInfo"]["hasPreviousPage"] or (newest_first and far_enough(newest_first[-1])):
            break
        try:
            parent = (await gh.query(query, {"id": parent["id"], "before": page["pageInfo"]["startCursor"]}))["node"]
        except NotFound:
            raise Unavailable("part of the pull request was deleted while it was being read") from None
    return newest_first[::-1]


def _remark(kind: Kind, node: Json, submitted: str | None = None, **details: Any) -> Remark:
    author = _dig(node, "author", "login")
    shown = {"id": node["id"], "author": author} | {key: node[key] for key in ("authorAssociation", "createdAt", "url")}
    position = max(node["createdAt"], submitted or ""), int(node["fullDatabaseId"] or 0), node["id"]
    return Remark(kind, position, author, shown | details | {"body": node["body"]})


def _inline(node: Json, thread: Json) -> Remark:
    return _remark(
        "inline",
        node,
        _dig(node, "pullRequestReview", "submittedAt"),
        path=node["path"],
        line=node["line"] or node["originalLine"],
        threadId=thread["id"],
        isResolved=thread["isResolved"],
    )


def _check_run(node: Json) -> Check:
    run = node["checkSuite"]["workflowRun"]
    return Check(
        node["name"],
        workflow_name=_dig(run, "workflow", "name"),
        conclusion=node["conclusion"] if node["status"] == "COMPLETED" else None,
        details_url=node["detailsUrl"],
        run_id=_dig(run, "databaseId"),
        started_at=node["startedAt"],
        completed_at=node["completedAt"],
    )


def _commit_status(node: Json) -> Check:
    """Each change of a status is a new object, so its creation is also its completion."""
    conclusion = None if node["state"] in ("PENDING", "EXPECTED") else node["state"]
    time = node["createdAt"]
    return Check(node["context"], None, conclusion, node["targetUrl"], started_at=time, completed_at=time)


def _dig(value: Any, *keys: str) -> Any:
    """A nested field, or None if anything on the way is null."""
    for key in keys:
        value = value and value[key]
    return value
