"""Reads a pull request from GitHub's GraphQL API, every page of it, into plain data."""

from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct

from wfc_compiler.errors import Refusal
from wfc_runtime.watches.github_pr.address import Address
from wfc_runtime.watches.github_pr.checks import FIELDS, Check, current_checks, stand_in, unfinished_runs
from wfc_runtime.watches.github_pr.gh import Gh, Json, NotFound, Response, Unavailable, dig

Kind = Literal["comment", "review", "inline"]
# When a remark became visible, its number (which orders those of one second), and its id.
Position = tuple[str, int, str]


class Remark(Struct, frozen=True):
    kind: Kind
    position: Position
    author: str | None  # None for a deleted account.
    shown: Json  # As the payload carries it.
    hidden: bool = False  # A maintainer has minimized it.
    by_app: bool = False  # An app can write only where it is installed.
    by_writer: bool = False  # The remark itself shows that its author can push.


class Snapshot(Struct, frozen=True, kw_only=True):
    viewer: str
    author: str | None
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
    all_checks_read: bool = True


class Connection(Struct, frozen=True):
    """A paged list. Pages are read from the newest back, so that old comments need not be read again."""

    parent: str
    name: str
    fields: str

    def selection(self, arguments: str = "") -> str:
        page = f"pageInfo {{ hasPreviousPage startCursor }} nodes {{ {self.fields} }}"
        return f"id {self.name}(last: 100{arguments}) {{ {page} }}"


_REMARK = "id fullDatabaseId author { __typename login } authorAssociation isMinimized body url createdAt"
COMMENTS = Connection("PullRequest", "comments", _REMARK)
REVIEWS = Connection("PullRequest", "reviews", f"{_REMARK} state submittedAt authorCanPushToRepository")
REPLIES = Connection(
    "PullRequestReviewThread", "comments", f"{_REMARK} state path line originalLine pullRequestReview {{ submittedAt }}"
)
THREADS = Connection("PullRequest", "reviewThreads", f"isResolved {REPLIES.selection()}")
CHECKS = Connection("StatusCheckRollup", "contexts", FIELDS)
# No fine-grained token can read the check runs of a private repository.
OPTIONAL = ("commits", "contexts", "baseRef")
FIRST_PAGE = f"""query($owner: String!, $repository: String!, $number: Int!) {{
  viewer {{ login }}
  repository(owner: $owner, name: $repository) {{
    pullRequest(number: $number) {{
      url state author {{ login }} mergeable mergeStateStatus headRefOid baseRef {{ target {{ oid }} }}
      {COMMENTS.selection()} {REVIEWS.selection()} {THREADS.selection()}
      commits(last: 1) {{ nodes {{ commit {{ oid statusCheckRollup {{ state {CHECKS.selection()} }} }} }} }}
    }}
  }}
}}"""


async def fetch_first_page(gh: Gh, address: Address) -> Response:
    variables = {"owner": address.owner, "repository": address.repository, "number": address.number}
    try:
        return await gh.query(FIRST_PAGE, variables, OPTIONAL)
    except NotFound as error:
        raise Refusal(
            f"pull request {address.label} does not exist on {address.host}, or gh's login cannot see it ({error})",
            code="not_found",
        ) from None


async def fetch_snapshot(gh: Gh, address: Address, floor: Position | None) -> Snapshot:
    """Comments at or before `floor` may be left out."""
    response = await fetch_first_page(gh, address)
    pull = response.data["repository"]["pullRequest"]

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

    commit = next((node["commit"] for node in dig(pull, "commits", "nodes") or () if node), None)
    rollup = dig(commit, "statusCheckRollup")
    contexts = await _nodes(gh, rollup, CHECKS)
    checks = current_checks(contexts)
    if response.partial:
        checks += stand_in(dig(rollup, "state"), checks, pull["url"])
    return Snapshot(
        viewer=response.data["viewer"]["login"],
        author=dig(pull, "author", "login"),
        url=pull["url"],
        state=pull["state"],
        mergeable=pull["mergeable"],
        merge_state_status=pull["mergeStateStatus"],
        head=pull["headRefOid"],
        base_tip=dig(pull, "baseRef", "target", "oid"),  # `baseRefOid` lags behind the branch.
        checked_commit=dig(commit, "oid"),
        remarks=remarks,
        checks=checks,
        unfinished_runs=unfinished_runs(contexts),
        all_checks_read=not response.partial,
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
        variables = {"id": parent["id"], "before": page["pageInfo"]["startCursor"]}
        try:
            parent = (await gh.query(query, variables, OPTIONAL)).data["node"]
        except NotFound:
            raise Unavailable("part of the pull request was deleted while it was being read") from None
    return newest_first[::-1]


def _remark(kind: Kind, node: Json, submitted: str | None = None, **details: Any) -> Remark:
    author = dig(node, "author", "login")
    shown = {"id": node["id"], "author": author} | {key: node[key] for key in ("authorAssociation", "createdAt", "url")}
    position = max(node["createdAt"], submitted or ""), int(node["fullDatabaseId"] or 0), node["id"]
    return Remark(
        kind,
        position,
        author,
        shown | details | {"body": node["body"]},
        hidden=node["isMinimized"],
        by_app=dig(node, "author", "__typename") == "Bot",
        by_writer=node["authorAssociation"] == "OWNER" or node.get("authorCanPushToRepository", False),
    )


def _inline(node: Json, thread: Json) -> Remark:
    return _remark(
        "inline",
        node,
        dig(node, "pullRequestReview", "submittedAt"),
        path=node["path"],
        line=node["line"] or node["originalLine"],
        threadId=thread["id"],
        isResolved=thread["isResolved"],
    )
