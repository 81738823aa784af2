import json

import pytest

from tests.support.recipes import parallel, repeat, sequence, step, watch
from tests.support.script import ASK, FAIL, HANG, OK, after
from wfc_runtime.core.events import Cancel, PauseRun, Permit, Reply, Resume, Retry
from wfc_runtime.engine.requests import Revise
from wfc_runtime.messages import Access, Finished, Suspended, Usage

A, B, C = step("a"), step("b"), step("c")
SLOW = after(5)


def revision(*steps):
    return Revise("new.json", json.dumps({"steps": steps}))


def test_a_pause_lets_the_turn_finish_and_starts_nothing(play):
    played = play([A, sequence("s", B)], {"a": [SLOW]}, [(1, PauseRun())])
    assert played.stops == ["running", "requested"] and played.statuses("a s b") == "completed pending pending"


def test_a_pause_does_not_hold_a_run_that_has_nothing_left(play):
    assert play([sequence("s", A)], {"a": [SLOW]}, [(1, PauseRun())]).stops == ["running", "completed"]


def test_a_pause_can_be_taken_back_before_it_bites(play):
    played = play([A, B], {"a": [SLOW]}, [(1, Resume()), (1, PauseRun()), (1, Resume())])
    assert played.refused == [Resume()] and played.stops[-1] == "completed"


def test_a_cancel_between_nodes_is_retried_from_there(play):
    played = play([sequence("s", A, B)], {"a": [SLOW]}, [(1, PauseRun()), Cancel(), Resume(), Retry("s"), Retry()])
    assert played.stops == ["running", "requested", "aborted", "aborted", "completed", "completed"]
    assert played.refused == [Resume(), Retry()] and played.order == "a b"


@pytest.mark.parametrize(
    "control",
    [
        Reply("x", "nobody"),
        Reply("x", "b"),
        Reply("x", "a", turn=7),
        Resume(extend=1),
        Resume(complete_loop=True),
        Resume(node="a"),
        Resume(limits={"max_parallel": 0}),
        Permit("allow"),
        Retry(),
        revision(A),
        revision(step("c", "{{b.output}}")),
    ],
    ids=repr,
)
def test_a_refused_control_changes_nothing(play, control):
    plain, refused = (play([A, B], {"a": [ASK]}, controls) for controls in ([], [control]))
    assert refused.refused == [control] and (refused.view.nodes, refused.log) == (plain.view.nodes, plain.log)


def test_the_same_reply_twice_is_taken_once(play):
    played = play([A], {"a": [ASK, SLOW]}, [Reply("yes"), (1, Reply("yes"))])
    assert played.sent("a") == ["work", "yes"] and len(played.refused) == 1


def test_a_revision_keeps_what_has_started(play):
    nodes = [repeat("r", A, times=2, at_cap="continue"), B]
    played = play(nodes, {"a": [SLOW]}, [(1, revision(step("c", "{{a.output}}"), step("b", "again")))])
    assert played.order == "a a c b" and played.sent("b") == ["again"]


@pytest.mark.parametrize("steps, order", [([C], "a c"), ([], "a")])
def test_a_paused_run_is_revised_and_stays_paused(play, steps, order):
    played = play([A, B], {"a": [SLOW]}, [(1, PauseRun()), revision(*steps), Resume()])
    assert played.order == order and played.stops[2] == ("requested" if steps else "completed")


def test_a_revision_may_follow_a_loop_that_could_only_abort(play):
    assert play([repeat("r", A), B], {"a": [SLOW]}, [(1, revision(C))]).statuses("r c") == "aborted skipped"


def test_a_budget_of_turns_pauses_and_survives_a_resume(play):
    nodes = [parallel("p", "all", A, B, C), step("d")]
    played = play(nodes, then=[Resume(), Resume(limits={"max_turns": 4})], limits={"max_turns": 2})
    assert played.stops == ["budget", "budget", "completed"]
    assert play(nodes, limits={"max_turns": 2}).order == "a b"


def test_a_reply_waits_for_budget(play):
    played = play([A], {"a": [ASK, OK]}, [Reply("x"), Resume(limits={"max_turns": None})], limits={"max_turns": 1})
    assert played.stops == ["need_input", "budget", "completed"] and played.sent("a") == ["work", "x"]


def test_a_budget_of_time_stops_a_watch_and_leaves_out_pauses(play):
    played = play([watch("w")], limits={"max_time": 100})
    assert (played.stops, played.view.summary.seconds, played.order) == (["budget"], 120, "w w")
    assert played.view.pauses[0].commands == [f"wfc resume {played.view.id}{played.flags} --max-time 200"]


@pytest.mark.parametrize(
    "usage, limits, order",
    [
        (Usage(tokens=60), {"max_tokens": 100}, "a a"),
        (Usage(cost=0.4), {"max_cost": 1}, "a a a"),
        (Usage(unpriced=1), {"max_cost": 1}, "a"),
    ],
)
def test_budgets_of_tokens_and_cost(play, usage, limits, order):
    played = play([repeat("r", A, times=9)], {"a": [Finished("", usage=usage)]}, limits=limits)
    assert (played.stops, played.order) == (["budget"], order)


def test_an_interrupted_run_can_be_paused_or_cancelled_without_starting_anything(play):
    played = play([A, B], {"a": [HANG, FAIL]}, [(1, "interrupt"), PauseRun(), Cancel()])
    assert played.stops == ["running", "interrupted", "interrupted", "aborted"] and played.order == "a"


def test_a_budget_can_be_raised_while_the_run_is_running(play):
    played = play([A, B], {"a": [SLOW]}, [(1, Resume(limits={"max_turns": 2}))], limits={"max_turns": 1})
    assert played.stops == ["running", "completed"]


def test_a_reply_goes_to_the_waiting_step_unless_it_names_a_running_one(play):
    played = play(
        [parallel("p", "all", A, B, watch("w"))],
        {"a": [ASK, OK], "b": [SLOW]},
        [(1, Reply("answer")), (1, Reply("steer", "b")), (1, Reply("no", "w")), (20, Cancel())],
    )
    assert (played.sent("a"), played.sent("b")) == (["work", "answer"], ["work", "steer"])
    assert played.refused == [Reply("no", "w")]


def test_steering_may_repeat_the_prompt_or_follow_an_answer(play):
    assert play([A], {"a": [SLOW]}, [(1, Reply("work"))]).sent("a") == ["work", "work"]
    assert play([A], {"a": [ASK, SLOW]}, [Reply("x"), (1, Reply("y"))]).sent("a") == ["work", "x", "y"]


def test_an_answer_to_a_question_never_steers_a_running_turn(play):
    late = Reply("x", turn=1)
    assert play([A], {"a": [SLOW]}, [(1, late)]).refused == [late]


def test_a_suspended_step_is_resumed_while_its_sibling_runs(play):
    table = {"a": [Suspended("provider", "log in"), OK], "b": [SLOW]}
    assert play([parallel("p", "all", A, B)], table, [(1, Resume())]).node("a").ended == 1


@pytest.mark.parametrize("always, still_asking", [(False, ["b", "c"]), (True, ["c"])])
def test_only_a_lasting_answer_reaches_others_and_only_those_that_ask_the_same(play, always, still_asking):
    wants = {"a": "make", "b": "make", "c": "rm x"}
    table = {node: [Suspended("permission", "may I?", Access("shell", line)), OK] for node, line in wants.items()}
    played = play([parallel("p", "all", A, B, C)], table, [Permit("allow", "a", always)])
    assert [pause.node for pause in played.view.pauses] == still_asking


def test_a_reply_is_a_duplicate_while_it_is_queued_and_not_once_the_step_asks_again(play):
    assert play([A], {"a": [SLOW]}, [(1, Reply("x")), (1, Reply("x"))]).refused == [Reply("x")]
    assert play([A], {"a": [ASK, ASK, OK]}, [Reply("yes"), Reply("yes")]).sent("a") == ["work", "yes", "yes"]


def test_resuming_a_capped_loop_by_name_leaves_it_at_its_cap(play):
    played = play([repeat("r", A, times=1, at_cap="pause")], then=[Resume("r")])
    assert (played.refused, played.stops) == ([], ["max_iterations", "max_iterations"])


def test_a_revision_that_leaves_nothing_says_so(play):
    assert play([A, B], {"a": [SLOW]}, [(1, revision())]).logged("note") == ["revised; still to come: nothing"]
