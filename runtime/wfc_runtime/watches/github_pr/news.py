"""Decides what is new on a pull request: a pure function of a snapshot and a cursor."""

import hashlib
from collections.abc import Collection, Iterable
from typing import Any, Literal

from msgspec import Struct

from wfc_runtime.watches.github_pr.authors import plain_login
from wfc_runtime.watches.github_pr.checks import FAILING, Check
from wfc_runtime.watches.github_pr.snapshot import Kind, Position, Remark, Snapshot

BUDGET = 10
REMEMBERED = 50
# A payload goes into a prompt, so these bound it. Each remark has its URL, where the rest can be read.
LAST_BUDGET = 100  # For the poll that finds the pull request closed.
CONTEXT_BUDGET = 10
WAKING_CHARACTERS = 100_000
CONTEXT_CHARACTERS = 10_000


class Cursor(Struct, frozen=True, omit_defaults=True):
    """What has been delivered, in a size that does not grow with the pull request.

    A time alone would lose a remark that GitHub shows late, so the latest ones are remembered one by one.
    """

    pull_request: str
    floor: Position | None = None  # Every remark up to here.
    recent: tuple[Position, ...] = ()  # And these.
    reported: tuple[str, ...] = ()  # Digests of failed checks and conflicts.
    outages: int = 0  # Polls in a row that GitHub did not answer.


def decide(
    snapshot: Snapshot, cursor: Cursor, ignored_authors: Iterable[str], strangers: Collection[str] = ()
) -> tuple[Literal["idle", "new-activity", "terminal-state"], dict[str, Any] | None, Cursor]:
    """The poll's outcome, its payload and the next cursor."""
    terminal = snapshot.state != "OPEN"
    ignored = {plain_login(login) for login in ignored_authors}
    unseen = unseen_remarks(snapshot.remarks, cursor)
    admitted = [remark for remark in unseen if remark.author and remark.author not in strangers and not remark.hidden]
    waking = [remark for remark in admitted if remark.author and plain_login(remark.author) not in ignored]
    budget = LAST_BUDGET if terminal else BUDGET
    delivered, backlog = waking[:budget], waking[budget:]

    failures = {_failure_digest(snapshot, check): check for check in snapshot.checks if check.conclusion in FAILING}
    conflicts = [_digest(snapshot.head, snapshot.base_tip)] if snapshot.mergeable == "CONFLICTING" else []
    held = {digest for digest, check in failures.items() if check.run_id in snapshot.unfinished_runs and not terminal}
    standing = dict.fromkeys([*failures, *conflicts])
    known = held.union(cursor.reported)
    fresh = [digest for digest in standing if digest not in known]
    if not (terminal or delivered or fresh):
        # Ignored authors' remarks stay unseen, to be context for the next wake.
        return "idle", None, Cursor(cursor.pull_request, cursor.floor, cursor.recent, cursor.reported)

    taken = _before(backlog, unseen)
    readable = _before(backlog, admitted)
    woke = {remark.position for remark in delivered}
    excluded = [remark for remark in readable if remark.position not in woke]
    context = excluded[-CONTEXT_BUDGET:]
    payload = {
        "url": snapshot.url,
        "state": snapshot.state,
        "newComments": _shown(delivered, "comment", WAKING_CHARACTERS),
        "newReviews": _shown(delivered, "review", WAKING_CHARACTERS),
        "inlineComments": _shown(delivered, "inline", WAKING_CHARACTERS),
        "excludedComments": _shown(context, "comment", CONTEXT_CHARACTERS),
        "excludedReviews": _shown(context, "review", CONTEXT_CHARACTERS),
        "excludedInlineComments": _shown(context, "inline", CONTEXT_CHARACTERS),
        "olderExcludedCount": len(excluded) - len(context),
        "withheldCount": len(taken) - len(readable),
        "inlineCommentsFetch": "ok",  # A poll that could not read them delivers nothing.
        "backlog": {"remaining": len(backlog)},
        "headSha": snapshot.checked_commit,
        "mergeable": snapshot.mergeable,
        "mergeStateStatus": snapshot.merge_state_status,
        "checksFetch": "ok" if snapshot.all_checks_read else "partial",
        "newFailedChecks": [failures[digest] for digest in fresh if digest in failures],
        "passingCheckCount": sum(check.conclusion == "SUCCESS" for check in snapshot.checks),
        "pendingCheckCount": sum(check.conclusion is None for check in snapshot.checks),
    }
    past = [digest for digest in cursor.reported if digest not in standing][-REMEMBERED:]
    reported = (*past, *(digest for digest in cursor.reported if digest in standing), *fresh)
    after = Cursor(cursor.pull_request, *_advance(cursor, taken, backlog), reported)
    return "terminal-state" if terminal else "new-activity", payload, after


def unseen_remarks(remarks: list[Remark], cursor: Cursor) -> list[Remark]:
    """Oldest first, and once each even if pages overlapped."""
    recent = {position[-1] for position in cursor.recent}
    by_id = {remark.position[-1]: remark for remark in remarks if not cursor.floor or remark.position > cursor.floor}
    return sorted((remark for id, remark in by_id.items() if id not in recent), key=lambda remark: remark.position)


def _before(backlog: list[Remark], remarks: list[Remark]) -> list[Remark]:
    return [remark for remark in remarks if not backlog or remark.position < backlog[0].position]


def _advance(
    cursor: Cursor, taken: list[Remark], backlog: list[Remark]
) -> tuple[Position | None, tuple[Position, ...]]:
    """The next `floor` and `recent`. The floor never passes a remark that is still owed."""
    seen = sorted([*cursor.recent, *(remark.position for remark in taken)])
    folded = [position for position in seen[:-REMEMBERED] if not backlog or position < backlog[0].position]
    return folded[-1] if folded else cursor.floor, tuple(seen[len(folded) :])


def _shown(remarks: list[Remark], kind: Kind, characters: int) -> list[dict[str, Any]]:
    """Those of one kind, each with its share of the `characters` that all kinds have between them."""
    return [_cut(remark.shown, characters // len(remarks)) for remark in remarks if remark.kind == kind]


def _cut(shown: dict[str, Any], characters: int) -> dict[str, Any]:
    body = shown["body"]
    if len(body) <= characters:
        return shown
    return shown | {"body": f"{body[:characters]}\n[{len(body) - characters} more characters are at its url]"}


def _failure_digest(snapshot: Snapshot, check: Check) -> str:
    return _digest(snapshot.checked_commit, check.name, check.details_url, check.completed_at)


def _digest(*parts: str | None) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
