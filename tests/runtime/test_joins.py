import pytest

from tests.support.recipes import parallel, repeat, sequence, step
from tests.support.script import ASK, FAIL, HANG, OK, after
from wfc_runtime.core.events import Cancel, PauseRun, Reply, Resume, Retry
from wfc_runtime.messages import Suspended

A, B, C, Z = step("a"), step("b"), step("c"), step("z")
SLOW, LOCKED_OUT = after(5), Suspended("provider", "log in")


@pytest.mark.parametrize(
    "join, a, b, stop, statuses",
    [
        ("all", OK, SLOW, "completed", "completed completed"),
        ("all", FAIL, HANG, "failed", "failed aborted"),
        ("all", SLOW, ASK, "need_input", "paused paused"),
        ("all", after(5, FAIL), ASK, "failed", "failed aborted"),
        ("allSettled", OK, SLOW, "completed", "completed completed"),
        ("allSettled", FAIL, SLOW, "failed", "failed completed"),
        ("allSettled", OK, ASK, "need_input", "paused paused"),
        ("allSettled", FAIL, after(5, ASK), "failed", "failed aborted"),
        ("allSettled", FAIL, LOCKED_OUT, "provider", "paused paused"),
        ("any", FAIL, SLOW, "completed", "completed completed"),
        ("any", OK, HANG, "completed", "completed aborted"),
        ("any", SLOW, ASK, "completed", "completed aborted"),
        ("any", FAIL, ASK, "need_input", "paused paused"),
        ("any", FAIL, FAIL, "failed", "failed failed"),
    ],
)
def test_the_join_table(play, join, a, b, stop, statuses):
    played = play([parallel("p", join, A, B)], {"a": [a], "b": [b]})
    assert (played.stops, played.statuses("p b")) == ([stop], statuses)
    assert played.seconds < 6 and not played.processes


@pytest.mark.parametrize("join, stop", [("all", "completed"), ("allSettled", "completed"), ("any", "failed")])
def test_a_parallel_with_no_branches(play, join, stop):
    assert play([parallel("p", join)]).stops == [stop]


def test_a_loop_that_gives_up_fails_its_branch(play):
    assert play([parallel("p", "all", repeat("r", A))]).statuses("p r") == "failed aborted"


def test_a_nested_parallel_is_paused_only_when_none_of_it_runs(play):
    nodes = [parallel("p", "allSettled", A, parallel("q", "all", B, C))]
    played = play(nodes, {"a": [FAIL], "b": [ASK], "c": [SLOW]})
    assert played.statuses("p q b c") == "failed aborted aborted completed"


def test_an_answered_branch_goes_on_beside_its_sibling(play):
    nodes = [parallel("p", "all", sequence("s", A, B), C)]
    played = play(nodes, {"a": [ASK, OK], "c": [after(50)]}, [(1, Reply("go on"))])
    assert played.node("b").ended == 1 and played.stops == ["running", "completed"]


def test_a_reply_must_name_one_of_several_waiting_steps(play):
    played = play([parallel("p", "all", A, B)], {"a": [ASK], "b": [ASK, OK]}, [Reply("x"), Reply("y", "b")])
    assert played.refused == [Reply("x")] and played.stops[-1] == "need_input" and played.statuses("b") == "completed"


def test_a_pause_does_not_settle_a_join(play):
    nodes = [parallel("p", "allSettled", A, sequence("s", B, C))]
    played = play(nodes, {"a": [FAIL], "b": [SLOW]}, [(1, PauseRun()), Resume()])
    assert played.stops == ["running", "requested", "failed"] and played.order == "a b c"


def test_only_so_many_steps_run_at_once_and_they_take_turns(play):
    branches = [sequence(f"s{n}", step(f"a{n}"), step(f"b{n}")) for n in range(3)]
    table = {f"{name}{n}": [after(1 + n / 10)] for name in "ab" for n in range(3)}
    assert play([parallel("p", "all", *branches)], table, limits={"max_parallel": 2}).order == "a0 a1 a2 b0 b1 b2"


def test_a_step_that_was_waiting_for_room_does_not_start_once_the_join_is_won(play):
    played = play([parallel("p", "any", A, B)], limits={"max_parallel": 1})
    assert (played.order, played.statuses("b")) == ("a", "skipped")


@pytest.mark.parametrize(
    "join, target, again",
    [("allSettled", "a", "a"), ("allSettled", "p", "a b"), ("allSettled", None, "a b"), ("all", "a", "a b")],
)
def test_which_failed_branches_a_retry_resets(play, join, target, again):
    nodes = [parallel("p", join, A, sequence("s", B))]
    played = play(nodes, {"a": [after(1, FAIL), OK], "b": [after(1, FAIL), OK]}, [Retry(target)])
    assert played.order == f"a b {again}"


def test_a_retry_of_one_node_restarts_all_that_was_cancelled(play):
    played = play([parallel("p", "allSettled", A, B)], {"a": [HANG, OK], "b": [HANG, OK]}, [(1, Cancel()), Retry("a")])
    assert played.stops == ["running", "aborted", "completed"]


def test_the_losers_of_a_completed_any_stay_as_they_are(play):
    played = play([parallel("p", "any", A, B), Z], {"b": [HANG], "z": [FAIL, OK]}, [Retry("b"), Retry()])
    assert played.refused == [Retry("b")] and played.order == "a b z z" and played.statuses("b") == "aborted"


def test_a_failed_any_is_retried(play):
    assert play([parallel("p", "any", A, B)], {"a": [FAIL, OK], "b": [FAIL]}, [Retry("a")]).order == "a b a"


@pytest.mark.parametrize(
    "join, a, then", [("all", after(1, FAIL), []), ("any", after(1), []), ("all", HANG, [(1, Cancel())])]
)
def test_a_join_settles_only_once_its_cancelled_processes_are_gone(play, join, a, then):
    played = play([parallel("p", join, A, B)], {"a": [a], "b": [HANG]}, then)
    assert played.node("p").ended == played.node("b").ended > 1


def test_a_paused_nested_parallel_still_counts_as_paused_after_a_restart(play):
    nodes = [parallel("p", "allSettled", A, parallel("q", "all", B))]
    played = play(nodes, {"a": [HANG, FAIL], "b": [ASK]}, [(1, "interrupt"), Resume()])
    assert played.stops[-1] == "failed"


def test_retrying_a_cancelled_branch_of_an_all_also_retries_the_one_that_failed(play):
    played = play([parallel("p", "all", A, B)], {"a": [after(1, FAIL), OK], "b": [HANG, OK]}, [Retry("b")])
    assert (played.stops, played.order) == (["failed", "completed"], "a b a b")


def test_a_branch_that_completed_cannot_be_retried(play):
    played = play([parallel("p", "allSettled", A, sequence("s", B))], {"a": [FAIL]}, [Retry("b")])
    assert played.refusals == ["'b' is not among the nodes that can be retried: 'p', 'a'"]


def test_an_artifact_of_a_loser_has_no_value(play):
    nodes = [parallel("p", "any", A, step("b", artifacts={"doc": "d.md"})), step("z", "{{artifacts.doc}}")]
    error = play(nodes, {"b": [HANG]}).node("z").error
    assert error == "{{artifacts.doc}} has no value: no step that declares it has completed"


def test_a_retry_finds_its_node_inside_a_nested_parallel(play):
    nodes = [parallel("p", "allSettled", parallel("q", "allSettled", A, B))]
    assert play(nodes, {"a": [FAIL, OK], "b": [FAIL, OK]}, [Retry("b")]).order == "a b b"
