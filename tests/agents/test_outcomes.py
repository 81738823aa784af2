"""What a turn came to, judged from an agent that misbehaves to order."""

import time
from datetime import UTC, datetime

import pytest

from tests.support.fake_backend import ask, call, error
from wfc_runtime.agents.acp.bookmark import Bookmark
from wfc_runtime.agents.acp.errors import AgentError
from wfc_runtime.agents.acp.faults import is_notice, trouble_of
from wfc_runtime.agents.acp.reset_times import reset_time
from wfc_runtime.agents.acp.tool_results import MAX_RESULT_CHARACTERS
from wfc_runtime.messages import Faulted, Finished

SUCCESS = "tool", ("send_message", {"severity": "success", "message": "Signalled."})
SIGNAL_CALL = call("own", title="wfc_send_message", status="completed")
READ = call("read", title="Read a.txt", kind="read", status="completed")
THOUGHT = "update", {"sessionUpdate": "agent_thought_chunk", "content": {"type": "text", "text": "Hmm."}}
LIKE_A_NOTICE = "API Error: is now the prefix of every failure."


def text(words):
    return [{"type": "content", "content": {"type": "text", "text": words}}]


@pytest.mark.parametrize(
    ("actions", "output"),
    [
        ([SUCCESS, ("say", LIKE_A_NOTICE)], LIKE_A_NOTICE),
        ([READ, ("say", LIKE_A_NOTICE)], LIKE_A_NOTICE),
        ([("say", "One. "), THOUGHT, ("say", "Two.")], "One. Two."),
        ([("say", "All fine. SH"), ("late", "IP")], "All fine. SHIP"),
        ([("say", "Done."), ("write", "\x1b]0;idle\x07")], "Done."),
        ([("write", "\x1b]2;busy\x1b\\\x1b[2K"), ("say", "Done.")], "Done."),
        ([READ, ("say", "Approved."), SIGNAL_CALL, SUCCESS], "Approved."),
        ([("say", "I'll read it."), READ, SIGNAL_CALL, SUCCESS], "Signalled."),
        ([("say", "Done."), ("update", {"sessionUpdate": "notice", "severity": "info", "title": "Hook"})], "Done."),
    ],
    ids=["signal", "tool", "thought", "late", "title", "escapes", "answer-first", "no-answer", "notice"],
)
def test_the_output(fake, steps, actions, output):
    fake.script(actions)
    result = steps.turn("Go.")

    assert isinstance(result, Finished) and result.output == output


def test_a_turn_that_stops_at_a_tool_call_has_no_answer(fake, steps):
    fake.script([("say", "I'll start by reading the file."), READ])
    result = steps.turn("Go.")

    assert isinstance(result, Faulted) and "no text after its last tool call" in result.message


def test_half_a_character_in_a_request_is_asked_about_as_the_agent_would_run_it(fake, steps):
    fake.script([ask(kind="execute", rawInput={"command": "touch \ud83d"})])
    assert steps.turn("Go.").access.subject == "touch \ufffd"


@pytest.mark.parametrize(
    "notice",
    [
        "You've hit your weekly limit · resets Jan 6, 3pm (UTC)",
        "You're out of usage credits",
        "You're out of extra usage · resets 3pm",
        "Your org is out of usage · contact your admin",
        "Your seat type doesn't include extra usage",
        "Your usage allocation has been disabled by your admin",
        "Your group's usage limit is set to $0",
        "Fable 5 requires usage credits",
        "Credit balance is too low",
        "You\u2019ve hit your usage limit. Upgrade to Pro",
        "Your workspace is out of credits. Add credits to continue.",
        "You hit your spend cap set in your workspace. Increase your spend cap to continue.",
        "Quota exceeded. Check your plan and billing details.",
        "You have exhausted your daily quota on this model.",
        "5 hour usage limit reached. It will reset in 2 hours 5 minutes.",
        "Free usage exceeded, subscribe to Go",
    ],
)
def test_each_agents_words_for_a_spent_quota(notice):
    assert is_notice(notice)
    assert [trouble_of(AgentError(notice, code)).cause for code in (-32603, 429)] == ["quota", "quota"]


@pytest.mark.parametrize(
    "answer",
    [
        "API error handling is now in place; all 12 tests pass",
        "API error pages now cover billing.",
        "Too many requests were made by the old client, so I added a cache.",
        "Quota exceeded errors are now retried.",
        "Invalid API key errors now name the variable.",
        "The usage limit reached is 40%.",
    ],
)
def test_an_answer_about_errors_is_no_notice(answer):
    assert not is_notice(answer)


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        (AgentError("Rate limit exceeded. Try again later.", 429), "throttle"),
        (AgentError("Slow down for this API key", -32603, {"errorKind": "rate_limit"}), "throttle"),
        (AgentError("Slow down", -32003, {"errorKind": "rate_limit"}), "quota"),
        (AgentError("Rate limit reached. Raise it at example.com/account/billing", -32603), "throttle"),
        (AgentError("No", -32603, {"errorKind": "authentication_failed"}), "login"),
        (AgentError("No", -32603, {"errorKind": "billing_error"}), "quota"),
        (AgentError("the agent exited with code 1: disk quota exceeded"), "other"),
    ],
)
def test_the_cause_of_an_error(trouble, cause):
    assert trouble_of(trouble).cause == cause


@pytest.mark.parametrize(
    ("words", "data", "expected"),
    [
        ("resets 3pm (Europe/Paris)", {}, "2027-12-30 14:00"),
        ("You've hit your limit · resets 9:30am (UTC)", {}, "2027-12-31 09:30"),
        ("resets 11:58am (UTC)", {}, "2027-12-30 11:58"),
        ("resets Jan 2, 3pm (UTC)", {}, "2028-01-02 15:00"),
        ("resets Dec 31 at 3pm (UTC)", {}, "2027-12-31 15:00"),
        ("Try again at Jan 5th, 2028 3:04 PM (UTC).", {}, "2028-01-05 15:04"),
        ("It will reset in 1 day 2 hours. To continue", {}, "2027-12-31 14:00"),
        ("Your quota will reset after 2h5m10s.", {}, "2027-12-30 14:05:10"),
        ("Please retry in 34.5s.", {}, "2027-12-30 12:00:34.5"),
        ("Please try again in 500ms", {}, "2027-12-30 12:00:00.5"),
        ("resets 3pm (UTC)", {"resetsAt": "2028-01-01T00:00:00Z"}, "2028-01-01 00:00"),
        ("", {"rateLimit": {"status": "rejected", "resetsAt": 1830297600}}, "2028-01-01 00:00"),
        ("", {"rateLimit": {"status": "allowed", "resetsAt": 1830297600}}, None),
        ("resets 3pm (Mars/Olympus)", {}, None),
        ("resets 99:99, or try again in 5 steps", {}, None),
    ],
)
def test_reset_times(words, data, expected):
    now = datetime(2027, 12, 30, 12, tzinfo=UTC).timestamp()
    assert reset_time(data, words, now) == (expected and datetime.fromisoformat(f"{expected}Z").timestamp())


def test_a_known_reset_time_is_shown(fake, steps):
    fake.script([("say", "You've hit your limit · resets in 2 hours")])
    result = steps.turn("Go.")

    assert result.until == pytest.approx(time.time() + 7200, abs=60)
    assert f"out of quota until {datetime.fromtimestamp(result.until):%a %d %b %H:%M}" in result.message


def test_a_throttle_is_waited_out_for_longer_each_time(fake, steps):
    throttled = [error(-32603, "429 Too Many Requests")]
    fake.script(throttled, throttled, throttled, [("say", "Done.")])
    waits = [steps.turn("Go.", session=steps.context.session).until - time.time() for _ in range(3)]

    assert waits == pytest.approx([10, 20, 40], abs=5)
    assert steps.turn("Go.", session=steps.context.session).output == "Done."
    assert Bookmark.read(steps.context.session).throttles == 0


def test_a_bookmark_from_the_first_release_is_read():
    assert [Bookmark.read("s1"), Bookmark.read("s1\t220\t0.5")] == [Bookmark("s1"), Bookmark("s1", 220, 0.5)]


def test_a_long_result_keeps_its_start_and_end_and_no_part_of_a_secret(fake, steps, scratch):
    scratch.env["SERVICE_TOKEN"] = secret = "tok-" + "7" * 40
    output = "first\n" + "x" * (MAX_RESULT_CHARACTERS // 4 - 26) + secret + "y" * 100_000 + "\n1 failed"
    fake.script(
        [call(title=f"curl -H {secret}", kind="execute", status="failed", content=text(output)), ("say", "No.")]
    )
    steps.turn("Go.")

    (result,) = steps.context.texts("result")
    assert result.startswith("failed: curl -H [hidden]\nfirst\n") and result.endswith("y\n1 failed")
    assert "characters left out" in result and len(result) < MAX_RESULT_CHARACTERS + 200
    assert "tok-" not in repr(steps.context.logged)


def test_a_key_in_an_edit_and_a_password_in_a_signal_are_hidden(fake, steps, scratch):
    scratch.env |= {
        "DEPLOY_KEY": "MIIB-first-half\nMIIB-second-half",
        "DATABASE_URL": "postgres://app:s3cret-pw@db/shop",
    }
    edit = call(kind="edit", status="completed", rawInput={"diff": "--- id\n+MIIB-first-half\n+MIIB-second-half"})
    fake.script([edit, ("tool", ("send_message", {"message": "Using s3cret-pw"})), ("say", "Done.")])
    steps.turn("Go.")

    assert steps.context.texts("edit") == ["--- id\n+[hidden]\n+[hidden]"]
    assert steps.context.signals == [("info", "Using [hidden]")]


def test_an_agents_chatter_is_bounded_and_fails_no_turn(fake, steps, monkeypatch):
    monkeypatch.setattr("wfc_runtime.system.pipes.KEPT_BYTES", 1000)
    fake.script([("complain", "x" * 300_000), ("say", "Done.")])

    assert steps.turn("Go.").output == "Done."
    assert 2000 <= len("".join(steps.context.texts("debug"))) < 2100
