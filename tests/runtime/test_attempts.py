"""A retry adds an attempt, and changes none that has ended."""

from tests.support.recipes import repeat, sequence, step
from tests.support.script import ASK, ERROR, OK
from wfc_runtime.core.events import PauseRun, Reply, Resume, Retry
from wfc_runtime.core.log import SignalSent, StatusChanged, TurnEnded, TurnStarted
from wfc_runtime.messages import Finished

A, B = step("a"), step("b")


def attempts(nodes):
    return [(node.id, node.iterations, node.attempt, node.status) for node in nodes]


def test_the_view_has_every_attempt(play):
    played = play([sequence("s", B, A)], {"a": [ERROR, ERROR, OK]}, then=[Retry(), Retry("a")])
    assert attempts(played.view.nodes) == [
        ("s", (), 3, "completed"),
        ("b", (), 1, "completed"),
        ("a", (), 3, "completed"),
    ]
    assert attempts(played.view.earlier_attempts) == [(id, (), n, "failed") for id in "sa" for n in (1, 2)]
    assert [(node.error, node.output) for node in played.view.earlier_attempts[2:]] == [("it broke", "no")] * 2
    assert [turn.attempt for turn in played.turns] == [1, 1, 2, 3]


def test_a_loop_that_starts_again_leaves_its_old_iterations_out_of_the_tree(play):
    loop = repeat("r", A, times=2, stopCondition={"containsText": "YES"})
    played = play([loop], {"a": [OK, OK, Finished("YES")]}, then=[Retry()])
    assert attempts(played.view.nodes) == [("r", (), 2, "completed"), ("a", (1,), 2, "completed")]
    assert attempts(played.view.earlier_attempts) == [
        ("r", (), 1, "aborted"),
        ("a", (1,), 1, "completed"),
        ("a", (2,), 1, "completed"),
    ]


def test_the_log_says_what_happened_as_typed_events(play):
    played = play([A], {"a": [ERROR]})
    assert [line.event for line in played.log] == [
        StatusChanged("running"),
        TurnStarted(1),
        SignalSent("error"),
        TurnEnded("finished"),
        StatusChanged("failed"),
        StatusChanged("failed"),
    ]


def test_an_answer_to_one_iterations_question_cannot_reach_the_next(play):
    loop = repeat("r", A, times=2, at_cap="continue")
    question = play([loop], {"a": [ASK, OK, ASK]}).view.pauses[0].question
    played = play([loop], {"a": [ASK, OK, ASK]}, then=[Reply("yes", question=question)] * 2)
    assert played.sent("a") == ["work", "yes", "work"] and "answered already" in played.refusals[0]


def test_extending_a_loop_does_not_lift_a_requested_pause(play):
    loop = repeat("r", A, times=1, at_cap="pause")
    played = play([loop], then=[PauseRun(), Resume(extend=1), Resume()])
    assert played.stops == ["max_iterations", "max_iterations", "requested", "max_iterations"]
