import pytest

from tests.support.recipes import parallel, repeat, step, try_
from tests.support.rig import Rig
from tests.support.script import ASK, FAIL, HANG, OK, after
from wfc_runtime.core.events import Cancel, PauseRun, Reply, Retry

A, B, Z, MEND = step("a"), step("b"), step("z"), step("mend", "{{t.error}}")
CLEAN = step("clean", "{{t.status}}")
CLEANED = try_("t", A, B, cleanup=[CLEAN])
GIVES_UP = repeat("r", A, times=1, until="a.output == 'never'")


@pytest.mark.parametrize(
    ("body", "ending", "status"), [(A, OK, "completed"), (A, FAIL, "failed"), (GIVES_UP, OK, "aborted")]
)
def test_finally_follows_every_ending_and_changes_none(wfc_play, body, ending, status):
    played = wfc_play([try_("t", body, cleanup=[CLEAN])], {"a": [ending]})
    assert (played.stops, played.sent("clean")) == ([status], [status])


def test_on_failure_recovers_with_a_caveat(wfc_play):
    played = wfc_play([try_("t", A, B, handler=[MEND], cleanup=[CLEAN]), Z], {"a": [FAIL]})
    assert (played.order, played.sent("mend"), played.sent("clean")) == (
        "a mend clean z",
        ["['a': cannot]"],
        ["failed"],
    )
    assert played.view.summary.caveats == ["the try 't' recovered from a failure: 'a': cannot"]


def test_on_failure_is_skipped_after_a_success(wfc_play):
    played = wfc_play([try_("t", A, handler=[MEND])])
    assert (played.statuses("t mend"), played.view.summary.caveats) == ("completed skipped", [])


def test_a_failed_finally_fails_the_try_and_is_retried_alone(wfc_play):
    played = wfc_play([CLEANED, Z], {"clean": [FAIL, OK]}, then=[Retry()])
    assert (played.stops, played.order) == (["failed", "completed"], "a b clean clean z")


def test_a_retry_after_finally_starts_the_try_again(wfc_play):
    played = wfc_play([CLEANED], {"b": [FAIL, OK]}, then=[Retry("b")])
    assert (played.order, played.sent("clean")) == ("a b clean a b clean", ["failed", "completed"])
    assert [node.id for node in played.view.earlier_attempts] == ["t", "a", "b", "clean"]


@pytest.mark.parametrize(("target", "order"), [(None, "a b mend b"), ("mend", "a b mend mend")])
def test_with_no_finally_a_retry_keeps_what_completed(wfc_play, target, order):
    played = wfc_play([try_("t", A, B, handler=[MEND])], {"b": [FAIL, OK], "mend": [FAIL, OK]}, then=[Retry(target)])
    assert (played.order, played.stops) == (order, ["failed", "completed"])


def test_finally_waits_out_a_question_and_a_crash(wfc_play):
    played = wfc_play([CLEANED], {"a": [ASK, HANG]}, then=[Reply("go"), (1, "interrupt")])
    assert (played.order, played.stops[-1]) == ("a a", "interrupted")


@pytest.mark.parametrize(
    "before", [[], [(1, PauseRun())], [(1, "interrupt")]], ids=["running", "paused", "interrupted"]
)
def test_a_cancel_runs_finally_whatever_held_the_run(wfc_play, before):
    nodes = [try_("t", A, B, handler=[MEND], cleanup=[CLEAN]), Z]
    played = wfc_play(nodes, {"a": [HANG]}, then=[*before, (1, Cancel())], limits={"max_turns": 1})
    assert (played.order, played.sent("clean"), played.stops[-1]) == ("a clean", ["aborted"], "aborted")


def test_a_cancel_lets_a_running_finally_finish(wfc_play):
    played = wfc_play([CLEANED, Z], {"clean": [after(5)]}, then=[(1, Cancel()), (1, Cancel()), Retry()])
    assert (played.order, played.stops[-2:]) == ("a b clean z", ["aborted", "completed"])


def test_cancel_now_skips_finally_and_leaves_the_work_to_go_on_from(wfc_play):
    played = wfc_play([CLEANED], {"b": [HANG, OK]}, then=[(1, Cancel(now=True)), Retry()])
    assert (played.order, played.sent("clean")) == ("a b b clean", ["completed"])


def test_cancel_now_stops_a_finally_that_a_cancel_began(wfc_play):
    nodes = [parallel("p", "all", CLEANED)]
    played = wfc_play(nodes, {"a": [HANG], "clean": [HANG]}, then=[(1, Cancel()), (1, Cancel(now=True))])
    assert played.statuses("p t clean") == "aborted aborted aborted" and played.seconds < 5 and not played.processes


def test_the_loser_of_a_race_cleans_up_before_the_run_goes_on(wfc_play):
    nodes = [parallel("p", "any", CLEANED, step("fast")), Z]
    assert wfc_play(nodes, {"a": [HANG], "fast": [after(1)], "clean": [after(5)]}).order == "fast a clean z"


def test_nested_finallys_run_from_the_inside_out(wfc_play):
    played = wfc_play([try_("outer", CLEANED, cleanup=[Z])], {"a": [HANG]}, then=[(1, Cancel())])
    assert played.order == "a clean z"


def test_a_cancel_ends_what_steps_left_running_only_after_finally(wfc_play, monkeypatch):
    kill = Rig.kill

    async def noted(rig, run_id, serials):
        rig.actor.order += ["all"] if serials is None else []
        await kill(rig, run_id, serials)

    monkeypatch.setattr(Rig, "kill", noted)
    assert wfc_play([CLEANED], {"b": [HANG]}, then=[(1, Cancel())]).order == "a b clean all"
