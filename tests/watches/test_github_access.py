"""How a `github-pr` watch finds its pull request, guards tokens, and meets trouble."""

import json
import os
import time

import pytest

from tests.support.github import TOKEN, URL, ApiError, PullRequest
from wfc_compiler.errors import Refusal
from wfc_runtime.messages import Failed, Suspended
from wfc_runtime.watches.github_pr.address import Address, parse_url


def refused(watch):
    with pytest.raises(Refusal) as refusal:
        watch.check()
    return str(refusal.value)


@pytest.mark.parametrize(
    "url",
    [
        URL,
        f" {URL}/\n",
        f"{URL}/files?w=1",
        f"{URL}#issuecomment-1",
        "https://www.GitHub.com/acme/shop/pull/42",
        URL[8:],
    ],
)
def test_urls_as_people_paste_them(url):
    assert parse_url(url) == Address("github.com", "acme", "shop", 42)


@pytest.mark.parametrize(
    "url",
    [
        "",
        "42",
        "https://github.com/acme/shop/issues/42",
        "https://github.com@other.example/acme/shop/pull/42",
        "https://--help/acme/shop/pull/42",
        f"{URL}x",
        f"{URL}000000000",
    ],
)
def test_other_text_is_not_a_url(url):
    with pytest.raises(Refusal, match="not a pull request's URL"):
        parse_url(url)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_pr_ref_is_read_when_polling_and_not_at_launch(watch, scratch, encoding):
    watch.config = {"prRef": "out/pr.json"}
    watch.check()
    scratch.write("out/pr.json", json.dumps({"url": URL, "title": "x"}).encode(encoding))
    result = watch.poll()
    assert (result.outcome, result.target) == ("idle", "acme/shop#42")


def test_cursor_starts_afresh_for_another_pull_request(watch, github):
    github.pulls[43] = PullRequest()
    for number, pull in github.pulls.items():
        pull.comment(f"On {number}")
        watch.config["url"] = URL.replace("42", str(number))
        assert watch.news()["newComments"][0]["body"] == f"On {number}"


@pytest.mark.parametrize(
    ("content", "cause"),
    [(URL, "cannot be read as JSON"), ([URL], "must hold an object"), ({"url": 42}, "must hold an object")],
)
def test_bad_pr_ref_fails_the_watch(watch, scratch, content, cause):
    watch.config = {"prRef": scratch.write("pr.json", content)}
    result = watch.poll()
    assert isinstance(result, Failed) and cause in result.message


def test_pr_ref_that_is_missing_or_a_pipe_fails_the_watch(watch, scratch):
    watch.config = {"prRef": "pr.json"}
    assert "no prRef file" in watch.poll().message
    os.mkfifo(scratch.root / "pr.json")
    assert "no prRef file" in watch.poll().message


def test_pr_ref_is_confined_to_the_roots(watch, scratch, github):
    (scratch.home / "pr.json").write_text(json.dumps({"url": URL}))
    (scratch.root / "link.json").symlink_to(scratch.home / "pr.json")
    for path in ("../home/pr.json", "link.json"):
        watch.config = {"prRef": path}
        assert "--add-dir" in refused(watch) and watch.poll() == Failed(refused(watch))
    assert not github.requests


@pytest.mark.parametrize(("config", "cause"), [({}, "`url` or `prRef`"), ({"ignoreAuthors": "bob"}, "ignoreAuthors")])
def test_bad_config_fails_the_watch(watch, config, cause):
    watch.config = config
    assert cause in watch.poll().message


@pytest.mark.parametrize("host", ["other.example", "other.ghe.com", "github.com.other.example", "github.localhost"])
def test_no_request_goes_to_a_host_without_a_login(watch, scratch, github, monkeypatch, host):
    for variable in ("GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"):
        monkeypatch.setenv(variable, TOKEN)
    github.log_in("github.com", "git.corp.example")
    watch.config = {"prRef": scratch.write("pr.json", {"url": URL.replace("github.com", host)})}
    assert f"not logged in to {host}" in watch.poll().message
    assert not github.requests


def test_enterprise_host_gets_its_own_stored_login(watch, github, monkeypatch):
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", "meant-for-another-host")
    github.log_in("git.corp.example")
    watch.config["url"] = URL.replace("github.com", "git.corp.example")
    assert watch.quiet()
    assert github.requests == [("git.corp.example", f"token {TOKEN}")]


def test_enterprise_host_named_by_gh_host_gets_the_environments_token(watch, github, monkeypatch):
    monkeypatch.setenv("GH_HOST", "git.corp.example")
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", TOKEN)
    watch.config["url"] = URL.replace("github.com", "git.corp.example")
    assert watch.quiet()
    assert github.requests == [("git.corp.example", f"token {TOKEN}")]


def test_any_good_login_passes_the_launch_while_the_host_is_unknown(watch, github, monkeypatch):
    monkeypatch.delenv("GH_TOKEN")
    github.log_in("one.corp.example", "two.corp.example")
    watch.config = {}
    watch.check()
    assert ("one.corp.example", f"token {TOKEN}") in github.requests


@pytest.mark.parametrize(
    ("fault", "cause"), [("no gh", "cli.github.com"), ("no token", "not logged in"), ("bad token", "Bad credentials")]
)
def test_missing_gh_or_login_refuses_the_launch_and_pauses_a_run(watch, scratch, monkeypatch, fault, cause):
    monkeypatch.setenv("GH_TOKEN", {"no gh": TOKEN, "no token": "", "bad token": "expired"}[fault])
    if fault == "no gh":
        (scratch.bin / "gh").unlink()
    assert cause in refused(watch) and "gh auth login" in refused(watch)
    assert watch.poll() == Suspended("provider", refused(watch))
    watch.config = {"prRef": "pr.json"}
    assert cause in refused(watch)


@pytest.mark.parametrize("url", [URL + "0", URL.replace("shop", "shoop")])
def test_absent_pull_request_refuses_the_launch_and_fails_a_run(watch, url):
    watch.config["url"] = url
    assert "does not exist" in refused(watch) and watch.poll() == Failed(refused(watch))


def forbidden(info, **arguments):
    raise ApiError("FORBIDDEN", "Resource not accessible by personal access token")


def test_token_that_may_not_read_check_runs_still_hears_of_remarks_and_failures(watch, pull):
    pull.check("test", "FAILURE")["checkSuite"] = forbidden
    pull.status("deploy", "SUCCESS")
    watch.check()
    assert watch.quiet()
    assert [kind for kind, text in watch.logged if "classic token" in text] == ["note"]

    pull.comment("Hello")
    payload = watch.news()
    assert (payload["checksFetch"], payload["passingCheckCount"], payload["pendingCheckCount"]) == ("partial", 1, 1)

    pull.rollup["state"] = "FAILURE"
    (failure,) = watch.news()["newFailedChecks"]
    assert (failure["conclusion"], failure["detailsUrl"]) == ("FAILURE", f"{URL}/checks")
    assert watch.quiet()


def test_token_that_may_not_read_remarks_pauses_and_names_the_permission(watch, pull):
    pull.fields["comments"] = forbidden
    result = watch.poll()
    assert isinstance(result, Suspended) and "read access to Pull requests" in result.message


def test_host_with_an_older_schema_fails_the_watch(watch, github):
    github.answers = [(200, {}, {"errors": [{"message": "Field 'x' doesn't exist", "locations": [{"line": 1}]}]})]
    assert watch.poll() == Failed("github.com does not accept wfc's query: Field 'x' doesn't exist")


@pytest.mark.parametrize(
    ("answer", "wait"),
    [
        ((502, {}, b"<html>Bad gateway</html>"), 120),
        ((200, {}, b"<html>Sign in to the wifi</html>"), 120),
        ((200, {}, {"data": None, "errors": [{"message": "Something went wrong"}]}), 120),
        ((200, {}, {"errors": [{"type": "RATE_LIMITED", "message": "Slow down"}]}), 120),
        ((403, {"Retry-After": "500"}, {"message": "Slow down"}), 500),
        ((403, {}, {"message": "You have exceeded a secondary rate limit"}), 120),
        ((429, {}, {}), 120),
    ],
)
def test_rate_limits_and_server_errors_are_idle_with_back_off(watch, github, answer, wait):
    github.answers = [answer]
    result = watch.poll()
    assert (result.outcome, result.wait) == ("idle", wait)


def test_spent_hourly_limit_waits_for_its_reset(watch, github):
    headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + 3000)}
    github.answers = [(200, headers, {"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]})]
    assert 2000 < watch.poll().wait <= 3000


def test_back_off_doubles_to_a_cap_loses_nothing_and_resets(watch, github, pull):
    pull.comment("before")
    watch.news()
    pull.comment("during")
    github.answers = [(503, {}, {})] * 5
    watch.check()
    assert [watch.poll().wait for _ in range(4)] == [120, 240, 480, 900]
    assert [item["body"] for item in watch.news()["newComments"]] == ["during"]
    github.answers = [(503, {}, {})]
    assert watch.poll().wait == 120


@pytest.mark.parametrize(
    "answer", [(502, {}, {}), (200, {}, {"data": {"node": None}, "errors": [{"type": "NOT_FOUND", "message": "Gone"}]})]
)
def test_failure_on_a_later_page_delivers_nothing(watch, github, pull, answer):
    for number in range(101):
        pull.comment(str(number))
    github.answers = [None, answer]
    assert watch.poll().outcome == "idle"
    assert watch.news()["newComments"][0]["body"] == "0"


def test_slow_or_unreachable_github_is_idle(watch, github):
    watch.config["commandTimeoutSec"] = 0.3
    with github.lock:
        assert watch.poll().outcome == "idle"
    del watch.config["commandTimeoutSec"]
    (github.config / "socket").unlink()
    assert watch.poll().outcome == "idle"
    assert "stopped after 0.3 s" in watch.logged[0][1] and "no answer" in watch.logged[1][1]


def test_users_display_settings_do_not_reach_gh(watch, monkeypatch):
    for name in ("GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG"):
        monkeypatch.setenv(name, "1")
    assert watch.quiet()
