"""A stop file ends a loop only if it is news, and a watch's memory belongs to its target."""

import json
import os
from pathlib import Path

import pytest

from tests.support.recipes import repeat, step, stop_file, watch
from tests.support.script import ASK, HANG, OK, after, writing
from wfc_runtime.core.events import Reply, Resume
from wfc_runtime.messages import Finished, Polled

YES, NO = {"ok": True}, {"ok": False}
APPROVES, REJECTS = writing("verdict.json", YES), writing("verdict.json", NO)
TIDY, REVIEW = step("tidy"), step("review", "Write your verdict to verdict.json.")


def loop(id, *body, times=2):
    return repeat(id, *body, times=times, stopCondition=stop_file())


@pytest.fixture
def left_over(tmp_path):
    (tmp_path / "verdict.json").write_text(json.dumps(YES))


async def changes_its_mode(context):
    os.chmod(f"{context.site.workspace}/verdict.json", 0o600)
    return OK


async def stashes_and_pops(context):
    path = Path(context.site.workspace, "verdict.json")
    content = path.read_bytes()
    path.unlink()
    path.write_bytes(content)
    return OK


@pytest.mark.parametrize("touch", [changes_its_mode, stashes_and_pops])
@pytest.mark.parametrize("nodes", [[loop("r", TIDY, REVIEW)], [TIDY, loop("r", REVIEW)]], ids=["inside", "before"])
def test_touching_an_old_verdict_does_not_renew_it(play, left_over, nodes, touch):
    assert play(nodes, {"tidy": [touch]}).stops == ["stale_file"]


@pytest.mark.parametrize(("touch", "stop"), [(changes_its_mode, "stale_file"), (APPROVES, "completed")])
def test_where_no_node_is_asked_any_write_counts_and_no_change_of_mode(play, left_over, touch, stop):
    assert play([loop("r", TIDY)], {"tidy": [touch]}).stops == [stop]


def test_the_same_verdict_from_the_one_who_was_asked_counts_whatever_follows(play, left_over):
    assert play([loop("r", REVIEW, TIDY)], {"review": [APPROVES], "tidy": [stashes_and_pops]}).stops == ["completed"]


def test_a_new_verdict_counts_whoever_wrote_it_and_whatever_its_time(play, tmp_path):
    async def moves_one_in(context):
        (tmp_path / "other.json").write_text(json.dumps(YES))
        os.utime(tmp_path / "other.json", (1, 1))
        (tmp_path / "other.json").rename(tmp_path / "verdict.json")
        return OK

    assert play([loop("r", TIDY, REVIEW)], {"tidy": [moves_one_in]}).stops == ["completed"]


def test_putting_an_old_verdict_back_over_a_rejection_does_not_count(play, left_over):
    assert play([loop("r", REVIEW, TIDY)], {"review": [REJECTS], "tidy": [APPROVES]}).stops == ["stale_file"]


def test_a_verdict_written_just_before_a_crash_counts(play, left_over):
    async def approves_and_hangs(context):
        await APPROVES(context)
        return await HANG(context)

    table = {"review": [approves_and_hangs, OK]}
    assert play([loop("r", TIDY, REVIEW)], table, then=[(1, "interrupt"), Resume()]).stops[-1] == "completed"


def test_a_crash_does_not_renew_an_old_verdict(play, left_over):
    played = play([loop("r", REVIEW)], {"review": [HANG, OK]}, then=[(1, "interrupt"), Resume()])
    assert played.stops[-1] == "stale_file"


@pytest.mark.parametrize(
    ("second", "times", "stop"), [(OK, 2, "stale_file"), (APPROVES, 2, "completed"), (OK, 1, "completed")]
)
def test_a_verdict_ends_one_loop_and_any_loop_of_one_after_it(play, second, times, stop):
    nodes = [loop("first", REVIEW), loop("second", REVIEW | {"id": "again"}, times=times)]
    assert play(nodes, {"review": [APPROVES], "again": [second]}).stops == [stop]


def test_a_verdict_ends_the_loops_around_the_one_that_it_ended(play):
    assert play([loop("outer", loop("inner", REVIEW))], {"review": [APPROVES]}).stops == ["completed"]


def test_a_watch_with_another_target_starts_with_no_latch_or_cursor(play):
    inner = repeat("inner", watch("w", config={"pr": "{{open.output}}"}), stopWhen="w.terminal")
    polls = [Polled("terminal-state", "of 1"), Polled("new-activity", "of 2"), Polled("terminal-state", "end")]
    table = {"open": [Finished("1"), Finished("2")], "w": polls}
    played = play([repeat("outer", step("open"), inner, times=2, at_cap="continue")], table)
    assert [poll.cursor for _, poll in played.script.polls] == [None, None, "of 2"]


def test_a_watch_that_was_stopped_at_its_deadline_looks_once_more(play):
    table = {"w": [Polled("idle", 1), Polled("new-activity", 2, "news")]}
    played = play([watch("w", idleTimeoutSec=30)], table, then=[(1, "interrupt"), ("wait", 30), Resume()])
    assert (played.node("w").output, played.view.summary.caveats) == ("news", [])


@pytest.mark.parametrize("fields", [{}, {"completion": {"containsText": "done"}}], ids=["signal", "completion"])
def test_guidance_waits_for_the_answer_to_a_later_question(play, fields):
    played = play([step("a", **fields)], {"a": [after(5, ASK), OK]}, then=[(1, Reply("be brief")), Reply("yes")])
    assert played.stops[1:] == ["need_input", "completed"] and played.sent("a") == ["work", "be brief\n\nyes"]


def test_guidance_that_arrives_just_after_a_question_does_not_answer_it(play):
    assert play([step("a")], {"a": [ASK]}, then=[Reply("be brief", is_guidance=True)]).stops == ["need_input"] * 2


def test_a_completion_may_read_its_steps_own_artifact(play):
    review = step("a", artifacts={"verdict": "verdict.json"}, completion=stop_file("{{artifacts.verdict}}"))
    assert play([review], {"a": [APPROVES]}).stops == ["completed"]
