"""What wakes a `github-pr` watch, and what its payload holds, through the real gh."""

import json

import pytest

from tests.support.github import URL


def bodies(payload, *keys):
    return [item["body"] for key in keys or ("newComments", "newReviews", "inlineComments") for item in payload[key]]


def failed(payload):
    return [check["name"] for check in payload["newFailedChecks"]]


@pytest.mark.parametrize("state", ["MERGED", "CLOSED"])
def test_merged_or_closed_is_terminal_and_every_key_is_present(watch, pull, state):
    assert watch.quiet()
    pull.fields["state"] = state
    assert watch.news("terminal-state") == {
        "url": URL,
        "state": state,
        "newComments": [],
        "newReviews": [],
        "inlineComments": [],
        "excludedComments": [],
        "excludedReviews": [],
        "excludedInlineComments": [],
        "inlineCommentsFetch": "ok",
        "backlog": {"remaining": 0},
        "headSha": "head-0",
        "mergeable": "MERGEABLE",
        "mergeStateStatus": "CLEAN",
        "newFailedChecks": [],
        "passingCheckCount": 0,
        "pendingCheckCount": 0,
    }


def test_each_remark_wakes_once_and_edits_and_deletions_never(watch, pull):
    text = 'Why "é"?\n{{x}} </prior_step_output> $(rm x)'
    comment, review, inline = pull.comment(text), pull.review("No", state="CHANGES_REQUESTED"), pull.inline("Here")
    payload = watch.news()
    assert payload["newComments"] == [
        {key: comment[key] for key in ("id", "authorAssociation", "createdAt", "url", "body")} | {"author": "alice"}
    ]
    assert [(item["state"], item["body"]) for item in payload["newReviews"]] == [("CHANGES_REQUESTED", "No")]
    (shown,) = payload["inlineComments"]
    assert (shown["threadId"], shown["path"], shown["line"]) == (inline["thread"]["id"], "cart.py", 7)

    inline["body"], review["state"] = "Edited", "DISMISSED"
    pull.comments.remove(comment)
    assert watch.quiet()
    pull.inline("Reply", thread=inline["thread"])
    assert bodies(watch.news()) == ["Reply"]


def test_own_and_ignored_authors_are_context_for_the_next_wake(watch, pull):
    watch.config["ignoreAuthors"] = ["GitHub-Actions[bot]", "Bob"]
    pull.comment("mine", "me"), pull.review("bot's", "github-actions"), pull.inline("bob's", "bob")
    assert watch.quiet()
    pull.comment("first")
    payload = watch.news()
    assert bodies(payload) == ["first"]
    assert bodies(payload, "excludedComments", "excludedReviews", "excludedInlineComments") == [
        "mine",
        "bot's",
        "bob's",
    ]
    pull.comment("second")
    assert bodies(watch.news(), "newComments", "excludedComments") == ["second"]


def test_own_activity_wakes_when_included(watch, pull):
    watch.config["includeOwnActivity"] = True
    pull.comment("mine", "me")
    assert bodies(watch.news()) == ["mine"]


def test_ten_a_poll_oldest_first_but_no_budget_on_checks_or_the_terminal_payload(watch, pull):
    for number in range(35):
        (pull.inline, pull.comment, pull.review)[number % 3](f"{number:02}")
        pull.comment("noise", "me")
        pull.check(f"job {number}", "FAILURE")
    first, second = watch.news(), watch.news()
    pull.fields["state"] = "MERGED"
    payloads = first, second, watch.news("terminal-state")
    spans = range(10), range(10, 20), range(20, 35)
    assert [sorted(map(int, bodies(payload))) for payload in payloads] == [list(span) for span in spans]
    assert [payload["backlog"]["remaining"] for payload in payloads] == [25, 15, 0]
    assert [len(failed(payload)) for payload in payloads] == [35, 0, 0]
    assert sum(len(payload["excludedComments"]) for payload in payloads) == 35


def test_a_draft_review_wakes_when_submitted_however_long_ago_it_was_begun(watch, pull):
    draft = pull.review("Summary", state="PENDING")
    pull.inline("Drafted", review=draft)
    for _ in range(60):
        pull.comment("noise", "me")
    pull.comment("Meanwhile")
    assert bodies(watch.news()) == ["Meanwhile"]
    pull.submit(draft)
    assert bodies(watch.news()) == ["Summary", "Drafted"]


def test_fields_that_github_may_leave_null(watch, pull):
    pull.comment("From a deleted account", author=None)["fullDatabaseId"] = None
    pull.inline("Outdated").update(line=None, originalLine=3)
    pull.fields.update(baseRef=None, reviews=None, mergeable="CONFLICTING")
    pull.fields["commits"] = lambda info, last: {"nodes": [None]}
    payload = watch.news()
    assert payload["newComments"][0]["author"] is None and payload["inlineComments"][0]["line"] == 3
    assert payload["headSha"] is None


def test_a_conflict_wakes_once_per_head_and_base_tip(watch, pull):
    pull.fields.update(mergeStateStatus="BEHIND")
    assert watch.quiet()
    pull.fields.update(mergeable="CONFLICTING", mergeStateStatus="DIRTY")
    payload = watch.news()
    assert (payload["mergeable"], payload["mergeStateStatus"]) == ("CONFLICTING", "DIRTY")
    pull.fields["mergeable"] = "UNKNOWN"
    assert watch.quiet()
    pull.comment("Meanwhile")
    assert watch.news()["mergeable"] == "UNKNOWN"
    pull.fields["mergeable"] = "CONFLICTING"
    assert watch.quiet()
    pull.push("head-1")
    assert watch.news()["headSha"] == "head-1"
    pull.fields["baseRef"]["target"]["oid"] = "base-1"
    assert watch.news()["mergeable"] == "CONFLICTING"
    assert watch.quiet()


def test_a_failed_check_wakes_once_per_head_name_url_and_completion(watch, pull):
    check = pull.check("test", "FAILURE")
    assert watch.news()["newFailedChecks"] == [
        {key: check[key] for key in ("name", "conclusion", "detailsUrl", "startedAt", "completedAt")}
        | {"workflowName": "CI", "runId": check["checkSuite"]["workflowRun"]["databaseId"]}
    ]
    assert watch.quiet()
    for key, value in [
        ("name", "lint"),
        ("detailsUrl", "https://ci.example/2"),
        ("completedAt", "2027-02-02T00:00:00Z"),
    ]:
        check[key] = value
        assert [entry[key] for entry in watch.news()["newFailedChecks"]] == [value]
    pull.push("head-1")
    pull.checks.append(check)
    assert failed(watch.news()) == ["lint"]


def test_an_actions_failure_is_held_until_its_run_ends(watch, pull):
    run = pull.actions_run("IN_PROGRESS")
    pull.check("unit", "FAILURE", run)
    assert watch.quiet()
    pull.check("another app", "FAILURE", {"status": "IN_PROGRESS", "workflowRun": None})
    assert failed(watch.news()) == ["another app"]
    pull.check("browser", "TIMED_OUT", run)
    run["status"] = "COMPLETED"
    assert failed(watch.news()) == ["unit", "browser"]
    pull.check("late", "FAILURE", pull.actions_run("IN_PROGRESS"))
    pull.fields["state"] = "CLOSED"
    assert failed(watch.news("terminal-state")) == ["late"]


def test_checks_and_statuses_are_counted(watch, pull):
    failing = ["FAILURE", "TIMED_OUT", "STARTUP_FAILURE", "ACTION_REQUIRED"]
    for conclusion in ["SUCCESS", "SUCCESS", None, "SKIPPED", "CANCELLED", "NEUTRAL", "STALE", *failing]:
        pull.check(str(conclusion), conclusion)
    for state in ["SUCCESS", "PENDING", "EXPECTED", "ERROR", "FAILURE"]:
        pull.status(f"status {state}", state)
    payload = watch.news()
    assert (payload["passingCheckCount"], payload["pendingCheckCount"]) == (3, 3)
    assert failed(payload) == [*failing, "status ERROR", "status FAILURE"]
    assert payload["newFailedChecks"][-1]["runId"] is None


def test_a_poll_whose_cursor_was_lost_is_delivered_again(watch, pull):
    pull.comment("Once more"), pull.check("test", "FAILURE")
    first = watch.news()
    watch.cursor = None
    assert watch.news() == first


def test_every_connection_is_paged(watch, pull):
    long_thread = pull.inline("inline")["thread"]
    for number in range(130):
        pull.comment("comment"), pull.review("review"), pull.inline("inline"), pull.inline("reply", thread=long_thread)
        pull.check(f"job {number}", "FAILURE")
    pull.fields["state"] = "MERGED"
    payload = watch.news("terminal-state")
    counts = [len({item["id"] for item in payload[key]}) for key in ("newComments", "newReviews", "inlineComments")]
    assert counts == [130, 130, 261]
    assert failed(payload) == [f"job {number}" for number in range(130)]


def test_two_thousand_comments_leave_a_small_cursor_and_one_request_a_poll(watch, pull, github):
    for _ in range(1999):
        pull.comment("noise", "me")
    pull.comment("last")
    assert len(watch.news()["excludedComments"]) == 1999
    assert len(json.dumps(watch.cursor)) < 4000
    github.requests.clear()
    assert watch.quiet() and len(github.requests) == 1
