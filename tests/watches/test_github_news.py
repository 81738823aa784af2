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
        "olderExcludedCount": 0,
        "withheldCount": 0,
        "inlineCommentsFetch": "ok",
        "checksFetch": "ok",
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
    pull.comment("mine", "me"), pull.review("bot's", "github-actions[bot]"), pull.inline("bob's", "bob")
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


def test_ten_a_poll_oldest_first_but_every_check_and_more_at_the_end(watch, pull):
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
    assert sum(len(payload["excludedComments"]) + payload["olderExcludedCount"] for payload in payloads) == 35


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
    assert payload["withheldCount"] == 1 and payload["inlineComments"][0]["line"] == 3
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
    pull.check("another", "SUCCESS")
    for conclusion in ["SUCCESS", None, "SKIPPED", "CANCELLED", "NEUTRAL", "STALE", *failing]:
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
    assert len(bodies(payload)) + payload["backlog"]["remaining"] == 130 + 130 + 261
    assert failed(payload) == [f"job {number}" for number in range(130)]


def test_two_thousand_comments_leave_a_small_cursor_and_one_request_a_poll(watch, pull, github):
    for _ in range(1999):
        pull.comment("noise", "me")
    pull.comment("last")
    assert watch.news()["olderExcludedCount"] == 1989
    assert len(json.dumps(watch.cursor)) < 4000
    github.requests.clear()
    assert watch.quiet() and len(github.requests) == 1


def test_only_writers_the_author_and_apps_wake_it_and_others_are_a_count(watch, pull, github):
    github.permissions["reader"] = "READ"
    pull.fields["author"]["login"] = "opener"
    watch.config["ignoreAuthors"] = ["noisy"]
    pull.comment("evil", "stranger"), pull.review("evil", "reader"), pull.inline("evil", "noisy")
    pull.comment("evil", None)
    pull.comment("evil")["isMinimized"] = True
    assert watch.quiet()

    pull.comment("writer's"), pull.comment("author's", "opener"), pull.comment("app's", "linter[bot]")
    payload = watch.news()
    assert bodies(payload) == ["writer's", "author's", "app's"]
    assert payload["withheldCount"] == 5 and "evil" not in json.dumps(payload)
    assert "noisy, reader, stranger" in watch.logged[-1][1]


def test_settings_can_trust_more_authors(watch, pull, scratch):
    pull.comment("Please", "carol")
    assert watch.quiet()
    scratch.write("wfc.toml", '[github]\ntrusted_authors = ["@Carol"]\n')
    assert bodies(watch.news()) == ["Please"]


def test_login_that_cannot_see_permissions_goes_by_what_the_remarks_show(watch, pull, github):
    github.permissions = None
    pull.comment("member's")
    pull.comment("owner's", "olga")["authorAssociation"] = "OWNER"
    pull.comment("reviewer's", "bob")
    pull.review("No", "bob")["authorCanPushToRepository"] = True
    assert bodies(watch.news()) == ["owner's", "reviewer's", "No"]


def test_a_crowd_of_strangers_does_not_hide_a_writer(watch, pull):
    for number in range(120):
        pull.comment("+1", f"a{number}")
    pull.comment("Fix it", "bob")
    payload = watch.news()
    assert (bodies(payload), payload["withheldCount"]) == (["Fix it"], 120)


@pytest.mark.parametrize("later, reported", [("SUCCESS", 0), (None, 0), ("FAILURE", 1), ("CANCELLED", 1)])
def test_a_failure_gives_way_to_a_later_run_of_its_check(watch, pull, later, reported):
    pull.check("test", "FAILURE"), pull.check("test", later), pull.comment("Wake")
    assert failed(watch.news()) == ["test"] * reported


def test_a_failure_gives_way_to_a_second_attempt_but_not_to_a_namesake(watch, pull):
    run = pull.actions_run()
    pull.check("again", "FAILURE", run)
    pull.check("again", "SUCCESS", run).update(startedAt="2027-01-01T00:06:00Z", completedAt="2027-01-01T00:09:00Z")
    pull.check("matrix", "FAILURE", run), pull.check("matrix", "SUCCESS", run)
    pull.check("event", "FAILURE", run), pull.check("event", "SUCCESS", pull.actions_run(event="push"))
    assert failed(watch.news()) == ["matrix", "event"]


@pytest.mark.parametrize("ignored", [[], ["coverage"]])
@pytest.mark.parametrize("state", ["OPEN", "MERGED"])
def test_sixty_long_comments_make_a_small_payload(watch, pull, ignored, state):
    watch.config["ignoreAuthors"], pull.fields["state"] = ignored, state
    for _ in range(60):
        pull.comment("x" * 30_000, "coverage[bot]")
    pull.comment("Wake")
    payload = watch.poll().payload
    assert len(payload) < (20_000 if ignored else 130_000) and "more characters are at its url" in payload
