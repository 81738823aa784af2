"""What a run tells people: why it refuses, why it waits, and what has happened."""

import pytest

from tests.support.recipes import parallel, repeat, sequence, step, stop_file, watch
from tests.support.script import ASK, ERROR, FAIL, HANG, OK, SILENT, after
from wfc_runtime.core.events import Cancel, PauseRun, Permit, Reply, Resume, Retry
from wfc_runtime.engine.requests import Revise
from wfc_runtime.messages import Access, Finished, Suspended, Usage

A, B, C = step("a"), step("b"), step("c")
UNTIL_AGREED = step("a", completion={"containsText": "AGREED"})
MAY_I = Suspended("permission", "may I?", Access("shell", "make"))
EITHER_OR = "a loop is either extended, by 1 iteration or more, or completed"


@pytest.mark.parametrize(
    "result, control, refusal",
    [
        (OK, Resume(), "the run has ended as completed; start a new run"),
        (FAIL, Resume(), "the run has ended as failed; use `wfc retry`"),
        (ASK, Retry(), "the run is paused; only a failed or aborted run can be retried"),
        (ASK, Reply("x", "z"), "the run has no node 'z'; it has: p, a, b, c"),
        (ASK, Reply("x", "c"), "'c' is not a step that is waiting or running"),
        (ASK, Reply("x"), "say which node with --node: 'a', 'b'"),
        (OK, Revise("r.json", '{"steps": []}'), "the run has ended as completed; start a new run"),
        (ASK, Permit("allow"), "no node of the run is asking for permission"),
        (ASK, Resume(extend=0), EITHER_OR),
        (ASK, Resume(extend=1, complete_loop=True), EITHER_OR),
        (FAIL, Retry("c"), "'c' is not among the nodes that can be retried: 'p', 'a', 'b'"),
    ],
)
def test_a_refusal_says_why(play, result, control, refusal):
    played = play([parallel("p", "allSettled", A, B), C], {"a": [result], "b": [result]}, [control])
    assert played.refusals == [refusal]


def test_no_node_can_be_retried_after_a_cancel_between_two(play):
    played = play([A, B], {"a": [after(5)]}, [(1, PauseRun()), Cancel(), Retry("a")])
    assert played.refusals == ["'a' is not among the nodes that can be retried: none"]


@pytest.mark.parametrize(
    "node, results, message",
    [
        (A, [ASK], "Which one?"),
        (A, [Finished("?", "warning")], "it is waiting for a reply"),
        (A, [ASK, SILENT], "it is waiting for a reply"),
        (UNTIL_AGREED, [ASK], "Which one?"),
        (UNTIL_AGREED, [Finished("?", "warning")], "it is waiting for a reply"),
        (
            UNTIL_AGREED,
            [Finished("done", "success", "All done.")],
            'it waits until its output contains "AGREED". It last said: done',
        ),
        (A, [MAY_I], "may I?"),
        (A, [Suspended("provider", "log in")], "log in"),
    ],
)
def test_a_step_says_what_it_waits_for(play, node, results, message):
    played = play([node], {"a": results}, [Reply("x")] * (len(results) - 1))
    assert [pause.message for pause in played.view.pauses] == [message]


@pytest.mark.parametrize(
    "usage, limits, message",
    [
        (Usage(unpriced=1), {"max_cost": 1}, "the agent does not report its cost, so max_cost cannot be kept to"),
        (Usage(unpriced=1), {"max_turns": 1}, "the run has reached its max_turns of 1"),
        (Usage(cost=1), {"max_cost": 1}, "the run has reached its max_cost of 1"),
        (Usage(tokens=5), {"max_tokens": 5}, "the run has reached its max_tokens of 5"),
    ],
)
def test_a_spent_budget_is_named(play, usage, limits, message):
    played = play([A, B], {"a": [Finished("", usage=usage)]}, limits=limits)
    assert [pause.message for pause in played.view.pauses] == [message]


def test_a_stale_stop_file_is_named(play, tmp_path):
    (tmp_path / "verdict.json").write_text('{"ok": true}')
    (pause,) = play([repeat("r", A, stopCondition=stop_file())]).view.pauses
    assert pause.message == "verdict.json matches, but is left from an earlier run or loop"


def test_a_pause_is_not_given_as_a_reason_while_it_holds_nothing(play):
    assert play([A, B], {"a": [ASK]}, [PauseRun()]).stops == ["need_input", "need_input"]
    nodes = [parallel("p", "all", sequence("s", A, B), C)]
    held = play(nodes, {"a": [after(2)], "c": [after(9, MAY_I)]}, [(1, PauseRun()), (5, Cancel())])
    assert held.pauses == [[], [], []]


@pytest.mark.parametrize(
    "node, table, error",
    [
        (A, {"a": [ERROR]}, "it broke"),
        (A, {"a": [Finished("no", "error")]}, "the step signalled an error"),
        (parallel("p", "all", A, B), {"a": [FAIL], "b": [HANG]}, "'a' did not complete"),
        (parallel("p", "any"), {}, "it has no branch that could complete"),
        (repeat("r", A, times=2), {}, "reached its cap of 2 iterations"),
    ],
)
def test_a_failure_has_its_cause(play, node, table, error):
    assert play([node], table).node(node["id"]).error == error


def test_a_cancel_after_a_retry_does_not_show_the_old_failure(play):
    played = play([parallel("p", "all", A)], {"a": [FAIL, HANG]}, [Retry(), (1, Cancel())])
    assert [(node.status, node.error) for node in played.view.nodes] == [("aborted", None)] * 2


def test_the_log_has_every_change_of_status(play):
    played = play([A], {"a": [ASK, FAIL, OK]}, [Reply("x"), Retry()])
    assert played.logged("status") == ["paused", "running", "failed", "running", "completed"]
    assert played.logged("status", "a") == ["running", "paused", "running", "failed: cannot", "running", "completed"]
    texts = [played.logged(kind, "a") for kind in ("prompt", "reply", "output")]
    assert texts == [["work", "work"], ["x"], ["?", "done"]]


def test_the_log_has_each_request_and_its_answer(play):
    played = play([A], {"a": [MAY_I, MAY_I, OK]}, [Permit("deny"), Permit("allow")])
    assert played.logged("note", "a") == [
        "may I?",
        "denied shell:make",
        "may I?",
        "allowed shell:make: this same command, in this step",
    ]


def test_a_node_has_no_end_until_it_ends(play):
    waiting = play([step("first"), A], {"first": [after(2)], "a": [after(3, ASK)]})
    assert [(node.started, node.ended) for node in waiting.view.nodes] == [(0, 2), (2, None)]


def test_time_and_usage_add_up_over_turns(play):
    turns = [after(3, Finished("?", "warning", usage=Usage(2, 0.5))), after(4, Finished("", "success", usage=Usage(3)))]
    played = play([A], {"a": turns}, [Reply("x")])
    assert played.node("a").usage == played.view.summary.usage == Usage(5, 0.5) and played.view.summary.seconds == 7


def test_a_watch_takes_no_reply_and_an_unknown_node_no_resume(play):
    played = play([watch("w")], {"w": [MAY_I]}, [Reply("x", "w"), Resume("z")])
    assert played.refusals == ["'w' is not a step that is waiting or running", "the run has no node 'z'; it has: w"]


def test_a_step_that_is_cancelled_after_a_good_turn_has_no_error(play):
    assert play([A], {"a": [ASK]}, [Cancel()]).node("a").error is None
