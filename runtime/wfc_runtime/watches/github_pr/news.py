"""Decides what is new on a pull request: a pure function of a snapshot and a cursor."""

import hashlib
from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct

from wfc_runtime.watches.github_pr.snapshot import Check, Kind, Position, Remark, Snapshot

BUDGET = 10
REMEMBERED = 50
FAILING = frozenset({"FAILURE", "ERROR", "TIMED_OUT", "STARTUP_FAILURE", "ACTION_REQUIRED"})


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
    snapshot: Snapshot, cursor: Cursor, ignored_authors: Iterable[str]
) -> tuple[Literal["idle", "new-activity", "terminal-state"], dict[str, Any] | None, Cursor]:
    """The poll's outcome, its payload and the next cursor."""
    terminal = snapshot.state != "OPEN"
    ignored = {_plain_login(login) for login in ignored_authors}
    unseen = _unseen(snapshot.remarks, cursor)
    waking = [remark for remark in unseen if remark.author is None or _plain_login(remark.author) not in ignored]
    delivered, backlog = (waking, []) if terminal else (waking[:BUDGET], waking[BUDGET:])

    failures = {_failure_digest(snapshot, check): check for check in snapshot.checks if check.conclusion in FAILING}
    conflicts = [_digest(snapshot.head, snapshot.base_tip)] if snapshot.mergeable == "CONFLICTING" else []
    held = {digest for digest, check in failures.items() if check.run_id in snapshot.unfinished_runs and not terminal}
    standing = dict.fromkeys([*failures, *conflicts])
    known = held.union(cursor.reported)
    fresh = [digest for digest in standing if digest not in known]
    if not (terminal or delivered or fresh):
        # Ignored authors' remarks stay unseen, to be context for the next wake.
        return "idle", None, Cursor(cursor.pull_request, cursor.floor, cursor.recent, cursor.reported)

    taken = [remark for remark in unseen if not backlog or remark.position < backlog[0].position]
    woke = {remark.position for remark in delivered}
    excluded = [remark for remark in taken if remark.position not in woke]
    payload = {
        "url": snapshot.url,
        "state": snapshot.state,
        "newComments": _shown(delivered, "comment"),
        "newReviews": _shown(delivered, "review"),
        "inlineComments": _shown(delivered, "inline"),
        "excludedComments": _shown(excluded, "comment"),
        "excludedReviews": _shown(excluded, "review"),
        "excludedInlineComments": _shown(excluded, "inline"),
        "inlineCommentsFetch": "ok",  # A poll that could not read them delivers nothing.
        "backlog": {"remaining": len(backlog)},
        "headSha": snapshot.checked_commit,
        "mergeable": snapshot.mergeable,
        "mergeStateStatus": snapshot.merge_state_status,
        "newFailedChecks": [failures[digest] for digest in fresh if digest in failures],
        "passingCheckCount": sum(check.conclusion == "SUCCESS" for check in snapshot.checks),
        "pendingCheckCount": sum(check.conclusion is None for check in snapshot.checks),
    }
    past = [digest for digest in cursor.reported if digest not in standing][-REMEMBERED:]
    reported = (*past, *(digest for digest in cursor.reported if digest in standing), *fresh)
    after = Cursor(cursor.pull_request, *_advance(cursor, taken, backlog), reported)
    return "terminal-state" if terminal else "new-activity", payload, after


def _unseen(remarks: list[Remark], cursor: Cursor) -> list[Remark]:
    """Oldest first, and once each even if pages overlapped."""
    recent = {position[-1] for position in cursor.recent}
    by_id = {remark.position[-1]: remark for remark in remarks if not cursor.floor or remark.position > cursor.floor}
    return sorted((remark for id, remark in by_id.items() if id not in recent), key=lambda remark: remark.position)


def _advance(
    cursor: Cursor, taken: list[Remark], backlog: list[Remark]
) -> tuple[Position | None, tuple[Position, ...]]:
    """The next `floor` and `recent`. The floor never passes a remark that is still owed."""
    seen = sorted([*cursor.recent, *(remark.position for remark in taken)])
    folded = [position for position in seen[:-REMEMBERED] if not backlog or position < backlog[0].position]
    return folded[-1] if folded else cursor.floor, tuple(seen[len(folded) :])


def _shown(remarks: list[Remark], kind: Kind) -> list[dict[str, Any]]:
    return [remark.shown for remark in remarks if remark.kind == kind]


def _plain_login(login: str) -> str:
    """One bot is `name[bot]` on the web, `app/name` in gh and `name` in GraphQL."""
    return login.strip().lower().removeprefix("@").removeprefix("app/").removesuffix("[bot]")


def _failure_digest(snapshot: Snapshot, check: Check) -> str:
    return _digest(snapshot.checked_commit, check.name, check.details_url, check.completed_at)


def _digest(*parts: str | None) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
