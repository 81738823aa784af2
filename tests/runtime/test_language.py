"""What `.wfc` recipes add to steps and loops: conditions, results, references, retries, timeouts and commands."""

import pytest

from tests.support.recipes import command, parallel, repeat, sequence, step, switch, watch
from tests.support.script import ASK, ERROR, FAIL, HANG, OK, after
from wfc_runtime.core.events import Cancel, PauseRun, Reply, Resume, Retry
from wfc_runtime.messages import Faulted, Finished

A, B, Z = step("a"), step("b"), step("z")
REVIEW = step("review", result={"verdict": {"enum": ["yes", "no"]}, "notes": {"type": "string", "default": ""}})
IF_NO = 'review.result.verdict == "no"'


def says(verdict, **more):
    return Finished("reviewed", "success", result={"verdict": verdict, **more})


def exits(code, output=""):
    return Finished(output, "error" if code else "success", exit_code=code)


@pytest.mark.parametrize(("verdict", "order"), [("yes", "review z"), ("no", "review a z")])
@pytest.mark.parametrize(
    "node", [A, sequence("s", A), repeat("r", A, times=1, at_cap="continue")], ids=lambda n: n["type"]
)
def test_when(wfc_play, node, verdict, order):
    played = wfc_play(
        [REVIEW, node | {"when": IF_NO}, step("z", "{{a.output ?? 'none'}}")], {"review": [says(verdict)]}
    )
    assert (played.order, played.view.summary.caveats) == (order, [])
    assert played.statuses(f"{node['id']} a") == ("skipped skipped" if verdict == "yes" else "completed completed")
    assert played.sent("z") == ["none" if verdict == "yes" else "[out-a]"]


def test_a_branch_that_is_skipped_does_not_win_a_race(wfc_play):
    race = parallel("p", "any", A | {"when": IF_NO}, B)
    assert wfc_play([REVIEW, race], {"review": [says("yes")], "b": [after(5)]}).statuses("a b") == "skipped completed"
    assert wfc_play([REVIEW, race], {"review": [says("yes")], "b": [FAIL]}).stops == ["failed"]


def test_a_race_of_skipped_branches_completes(wfc_play):
    race = parallel("p", "any", A | {"when": IF_NO})
    assert wfc_play([REVIEW, race, Z], {"review": [says("yes")]}).order == "review z"


def test_a_result_has_its_defaults_and_only_its_free_text_is_framed(wfc_play):
    reader = step("z", "{{review.result.verdict}} {{review.result.notes}}")
    played = wfc_play([REVIEW, reader], {"review": [says("no")]})
    assert played.node("review").result == {"verdict": "no", "notes": ""} and played.sent("z") == ["no []"]


@pytest.mark.parametrize(("ending", "error"), [(OK, "it gave no result"), (says("YES!"), "result.verdict")])
def test_a_step_cannot_complete_without_a_result_that_fits(wfc_play, ending, error):
    played = wfc_play([REVIEW, Z], {"review": [ending]})
    assert played.order == "review" and error in played.node("review").error


def test_a_step_may_ask_before_it_has_a_result(wfc_play):
    assert wfc_play([REVIEW], {"review": [ASK, says("yes")]}, then=[Reply("so")]).stops == ["need_input", "completed"]


def test_until_and_the_last_iteration_outlive_their_driver(wfc_play):
    code = step("code", "{{r.iteration}} {{last.review.result.notes ?? 'none'}}")
    loop = repeat("r", A, code, REVIEW, until='review.result.verdict == "yes"')
    table = {"a": [OK, ASK, OK], "review": [says("no", notes="one"), says("no", notes="two"), says("yes")]}
    played = wfc_play([loop], table, then=[Reply("go")])
    assert played.sent("code") == ["1 none", "2 [one]", "3 [two]"] and played.stops[-1] == "completed"


def test_the_last_iteration_is_only_ever_the_one_before(wfc_play):
    loop = repeat("r", step("b", "{{last.a.output ?? 'none'}}"), A | {"when": "r.iteration == 1"}, at_cap="continue")
    assert wfc_play([loop]).sent("b") == ["none", "[out-a]", "none"]


def test_a_runs_id_and_folder(wfc_play, tmp_path):
    played = wfc_play([step("a", "{{run.id}} {{run.dir}}")])
    assert played.sent("a") == [f"{played.view.id} {tmp_path}/.wfc/runs/{played.view.id}"]


def test_retries_are_further_attempts_in_fresh_sessions(wfc_play):
    played = wfc_play([step("a", retries=2)], {"a": [ERROR, FAIL, OK]})
    assert [(turn.attempt, turn.text) for turn in played.turns] == [(1, "work"), (2, "work"), (3, "work")]
    assert [node.error for node in played.view.earlier_attempts] == ["it broke", "cannot"]
    assert played.view.summary.outcome == "completed"


def test_a_retry_by_hand_brings_the_retries_back(wfc_play):
    played = wfc_play([step("a", retries=1)], {"a": [FAIL]}, then=[Retry()])
    assert (played.order, played.stops) == ("a a a a", ["failed", "failed"])


def test_a_pause_and_a_budget_hold_the_next_attempt(wfc_play):
    table = {"a": [after(5, FAIL), OK]}
    assert wfc_play([step("a", retries=1)], table, then=[(1, PauseRun()), Resume()]).stops[1:] == [
        "requested",
        "completed",
    ]
    assert wfc_play([step("a", retries=1)], table, limits={"max_turns": 1}).stops == ["budget"]


def test_a_timeout_counts_all_turns_and_no_wait_for_a_person(wfc_play):
    table = {"a": [after(6, ASK), after(6)], "b": [after(100)]}
    nodes = [parallel("p", "allSettled", step("a", timeout=10), B)]
    played = wfc_play(nodes, table, then=[(50, Reply("go"))])
    assert played.node("a").error == "it ran past its timeout of 10 s" and played.node("a").ended == pytest.approx(
        54, 0.01
    )


def test_a_steps_own_timeout_replaces_the_runs(wfc_play):
    assert wfc_play([step("a", timeout=60)], {"a": [after(30)]}, limits={"turn_timeout": 5}).stops == ["completed"]


def test_a_command_gets_values_bare(wfc_play):
    played = wfc_play([A, command("c", "make", env={"X": "{{a.output}}"}, stdin="<{{a.output}}>")])
    turn = played.turns[-1]
    assert (turn.program.command, turn.program.env, turn.text) == ("make", {"X": "out-a"}, "<out-a>")


def test_a_command_that_fails_and_continues_has_its_code_and_output(wfc_play):
    nodes = [command("c", onFailure="continue", retries=1), step("z", "{{c.exitCode}} {{c.output}}")]
    played = wfc_play(nodes, {"c": [exits(1, "first"), exits(2, "second")]})
    assert played.sent("z") == ["2 [second]"] and played.view.summary.outcome == "completed"


@pytest.mark.parametrize(("ending", "code"), [(HANG, 124), (FAIL, 126), (Faulted("killed", exit_code=137), 137)])
def test_a_command_that_never_ends_is_not_run_again_and_leaves_a_caveat(wfc_play, ending, code):
    played = wfc_play([command("c", onFailure="continue", timeout=5), step("z", "{{c.exitCode}}")], {"c": [ending]})
    assert (played.order, played.sent("z"), len(played.view.summary.caveats)) == ("c z", [str(code)], 1)


def test_a_command_takes_no_reply(wfc_play):
    played = wfc_play([command("c")], {"c": [after(5)]}, then=[(1, Reply("again"))])
    assert played.order == "c" and played.refused


SWITCH = switch("s", "review.result.verdict", {"yes": [A]}, default=[B])


@pytest.mark.parametrize(("verdict", "statuses"), [("yes", "completed skipped"), ("no", "skipped completed")])
def test_switch(wfc_play, verdict, statuses):
    played = wfc_play([REVIEW, SWITCH, Z], {"review": [says(verdict)]})
    assert played.statuses("a b z") == f"{statuses} completed" and played.node("s").case == verdict


def test_a_switch_fails_is_cancelled_and_is_retried_with_its_case(wfc_play):
    table = {"review": [says("yes")], "a": [FAIL, HANG, OK]}
    played = wfc_play([REVIEW, SWITCH], table, then=[Retry("a"), (1, Cancel()), Retry()])
    assert (played.stops, played.order) == (["failed", "running", "aborted", "completed"], "review a a a")
    assert [node.error for node in played.view.earlier_attempts if node.id == "s"] == ["'a': cannot", None]


def test_a_loop_that_gives_up_inside_a_switch_aborts_the_run(wfc_play):
    loop = repeat("r", watch("w", idleTimeoutSec=1), times=1, until="w.output == 'never'")
    assert wfc_play([switch("s", "true", {"true": [loop], "false": []})]).stops == ["aborted"]
