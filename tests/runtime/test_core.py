"""The core alone, for orders of events that a driver makes only in a race or as it hands a run over."""

import pytest

from tests.support.recipes import parallel, recipe, repeat, step, watch
from tests.support.script import ASK, FAIL, OK
from wfc_compiler import ir
from wfc_compiler.analysis.pipeline import analyse_data
from wfc_compiler.errors import Refusal
from wfc_compiler.machine.plan import make_plan
from wfc_runtime.config import Limits
from wfc_runtime.core.apply import apply
from wfc_runtime.core.events import (
    Adopted,
    Answered,
    Cancel,
    Done,
    KillAll,
    Logged,
    Reply,
    Retry,
    Revised,
    Stop,
    Stopped,
    Tick,
)
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.run import Run
from wfc_runtime.core.state import RunState, Settings
from wfc_runtime.core.values import settled_by_inputs
from wfc_runtime.messages import Access, Answer, Finished, Polled, Suspended

A, B, W = step("a"), step("b"), watch("w")
IDLE, NEWS = Polled("idle", None), Polled("new-activity", None)


def plan(*nodes):
    return make_plan(analyse_data(recipe(*nodes)).require())


def new_run(*nodes, **limits):
    return Run(LoadedPlan(plan(*nodes)), Settings(("/",), limits=Limits(**limits)), RunState())


def commands(run, event, now=0):
    apply(run, event, now)
    return run.take_changes().commands


def finish(run, work, result, now=0):
    return commands(run, Done(work.node, work.serial, result), now)


def test_reports_from_an_earlier_attempt_are_dropped():
    run = new_run(A, B)
    (first,) = commands(run, Tick())
    (second,) = commands(run, Adopted(interrupted=False))
    assert finish(run, first, FAIL) == [] and run.state.status == "running"
    assert [turn.node for turn in finish(run, second, OK)] == ["b"]
    apply(run, Logged("a", second.serial, "message", "late"), 0)
    assert run.changes.lines == []


def test_a_result_that_comes_while_its_work_is_being_stopped_changes_nothing():
    run = new_run(A)
    (turn,) = commands(run, Tick())
    assert commands(run, Cancel()) == [KillAll(), Stop("a", turn.serial)]
    finish(run, turn, OK)
    assert (run.state.status, run.find("a").output) == ("running", None)
    finish(run, turn, Stopped())
    assert run.state.status == "aborted"


@pytest.mark.parametrize("node", [A, W], ids=["step", "watch"])
@pytest.mark.parametrize("begun", [False, True])
def test_no_work_starts_in_a_run_that_is_parked_or_interrupted(node, begun):
    parked, interrupted = new_run(node), new_run(node)
    for run in (parked, interrupted) if begun else ():
        commands(run, Tick())
    parked.parked = True
    assert commands(parked, Adopted(interrupted=False)) == commands(interrupted, Adopted(interrupted=True)) == []
    assert (parked.state.status, parked.has_more_to_do(), parked.parked) == ("running", True, True)
    assert (interrupted.state.status, interrupted.has_more_to_do()) == ("paused", False)


def test_a_parked_run_is_next_needed_at_its_first_deadline_unless_it_has_work():
    run = new_run(parallel("p", "all", W, A))
    poll, turn = commands(run, Tick())
    finish(run, poll, IDLE, now=1)
    run.parked = True
    assert run.next_needed() == 1
    finish(run, turn, ASK, now=2)
    assert run.next_needed() == 61
    commands(run, Reply("go on"), now=3)
    assert run.next_needed() == 3


def test_time_counts_only_while_the_run_is_known_to_be_running():
    run = new_run(A)
    (turn,) = commands(run, Tick())
    finish(run, turn, ASK, now=5)
    commands(run, Reply("x"), now=100)
    commands(run, Tick(), now=99)  # The clock was set back.
    commands(run, Adopted(interrupted=False), now=102)
    commands(run, Adopted(interrupted=True), now=900)
    assert (run.state.seconds, run.state.clock) == (7, 900)


def test_a_revision_before_the_first_node_replaces_them_all():
    run = new_run(A)
    run.parked = True
    apply(run, Revised(plan(B), vetted=False), 0)
    assert [line.text for line in run.changes.lines] == ["revised; still to come: b"]
    run.parked = False
    assert [(turn.node, turn.vetted) for turn in commands(run, Tick())] == [("b", False)]


def test_a_node_is_as_vetted_as_the_revision_that_last_brought_it():
    run = new_run(A)
    (turn,) = commands(run, Tick())
    commands(run, Revised(plan(A, repeat("r", W), B, step("c")), vetted=False))
    (poll,) = finish(run, turn, OK)
    commands(run, Revised(plan(A, repeat("r", W), B), vetted=True))
    assert not poll.vetted and run.state.unvetted == ("r", "w")


def test_a_retried_step_starts_afresh():
    run = new_run(A)
    (turn,) = commands(run, Tick())
    finish(run, turn, ASK)
    (turn,) = commands(run, Reply("this"))
    finish(run, turn, FAIL)
    assert [turn.text for turn in commands(run, Retry(), now=9)] == ["work"] and run.find("a").started == 9


def test_an_agent_that_is_being_stopped_keeps_its_room():
    run = new_run(parallel("p", "all", parallel("race", "any", A, W), parallel("q", "all", B)), max_parallel=1)
    turn, poll = commands(run, Tick())
    assert finish(run, poll, NEWS) == [Stop("a", turn.serial)]
    assert [work.node for work in finish(run, turn, Stopped())] == ["b"]


def test_a_reply_that_names_no_node_prefers_a_waiting_step():
    run = new_run(parallel("p", "all", A, B))
    _, second = commands(run, Tick())
    finish(run, second, ASK)
    commands(run, Reply("steer", "a"))
    assert [(turn.node, turn.text) for turn in commands(run, Reply("answer"))] == [("b", "answer")]


def test_a_turn_that_was_cut_short_is_paid_for_once():
    run = new_run(A, max_turns=1)
    commands(run, Tick())
    assert [turn.node for turn in commands(run, Adopted(interrupted=False))] == ["a"] and run.state.turns == 1


def test_a_budget_of_time_is_spent_at_its_limit():
    run = new_run(A, B, max_time=5)
    (turn,) = commands(run, Tick())
    assert finish(run, turn, OK, now=5) == [] and run.spent_budget() == "max_time"


def test_an_interrupted_run_does_not_wake_for_a_deadline():
    run = new_run(A)
    (turn,) = commands(run, Tick())
    finish(run, turn, Suspended("provider", "quota", until=50))
    assert run.has_more_to_do()
    commands(run, Adopted(interrupted=True))
    assert not run.has_more_to_do()


def test_a_restart_replaces_only_its_own_iterations():
    run = new_run(repeat("outer", B, repeat("inner", A, times=1, stopCondition={"containsText": "done"})))
    apply(run, Tick(), 0)
    for result in (OK, OK, OK, Finished("not yet")):  # The outer loop's second iteration ends at the inner one's cap.
        turn = run.changes.commands[-1]
        apply(run, Done(turn.node, turn.serial, result), 0)
    run.parked = True
    apply(run, Retry(), 0)
    live = {key: execution.live for key, execution in run.changes.executions.items() if key[0] in "ab"}
    assert live == {("b", (1,), 1): False, ("a", (1, 1), 1): False, ("b", (2,), 1): True, ("a", (2, 1), 1): False}
    assert (run.first_attempt("a", (1, 1)), run.first_attempt("a", (2, 1))) == (1, 2)


def test_the_launch_gives_the_model_and_effort_that_the_recipe_does_not():
    def chosen(**fields):
        plan = LoadedPlan(make_plan(analyse_data(recipe(A, **fields)).require()))
        (turn,) = commands(Run(plan, Settings(("/",), model="m", effort="low"), RunState()), Tick())
        return turn.model, turn.effort

    assert (chosen(), chosen(modelId="n", effortLevel="high")) == (("m", "low"), ("n", "high"))


def test_a_retry_cannot_name_a_branch_of_an_earlier_parallel():
    run = new_run(parallel("p", "any", A, W), B)
    turn, poll = commands(run, Tick())
    finish(run, turn, FAIL)
    (turn,) = finish(run, poll, NEWS)
    assert list(run.regions()) == [run.root]
    finish(run, turn, FAIL)
    with pytest.raises(Refusal, match=r"can be retried: 'b'$"):
        apply(run, Retry("a"), 0)


def test_a_template_is_known_at_launch_only_if_it_reads_nothing_but_inputs():
    known = ("in ", ir.Input("dir"))
    assert [settled_by_inputs(each, {"dir": "x"}) for each in (known, (*known, ir.Output("a")))] == ["in x", None]


def test_a_revisions_warnings_are_noted():
    run = new_run(A)
    apply(run, Revised(plan(B), vetted=True, warnings=("look out",)), 0)
    assert [line.text for line in run.changes.lines if line.kind == "note"][-1] == "look out"


def test_an_answer_given_within_a_turn_is_kept():
    run, answer = new_run(A), Answer(Access("shell", "make"), True)
    (turn,) = commands(run, Tick())
    commands(run, Answered("a", turn.serial, answer, always=False))
    assert [turn.answers for turn in commands(run, Adopted(interrupted=False))] == [(answer,)]


def test_a_recovered_step_has_no_work_left_to_stop():
    run = new_run(A)
    commands(run, Tick())
    commands(run, Adopted(interrupted=True))
    assert run.find("a").serial is None and commands(run, Cancel()) == [KillAll()]
