import os

import pytest

from tests.support.recipes import parallel, repeat, step, stop_file
from tests.support.script import ASK, FAIL, OK, SILENT, after, writing
from wfc_runtime.core.events import Cancel, Resume, Retry
from wfc_runtime.messages import Finished

A, B, Z = step("a"), step("b"), step("z")
NEVER = {"containsText": "never"}
APPROVES = writing("verdict.json", {"ok": True})


@pytest.mark.parametrize(
    "at_cap, stop, order, outcome",
    [
        ("abort", "aborted", "a a", "aborted"),
        ("continue", "completed", "a a z", "completed with caveats"),
        ("pause", "max_iterations", "a a", "paused"),
    ],
)
def test_the_cap(play, at_cap, stop, order, outcome):
    played = play([repeat("r", A, times=2, at_cap=at_cap, stopCondition=NEVER), Z])
    assert (played.stops, played.order, played.view.summary.outcome) == ([stop], order, outcome)
    assert (played.view.summary.capped_loops, played.view.summary.iterations) == (["r"], {"r": 2})


def test_a_loop_with_no_condition_is_meant_to_reach_its_cap(play):
    assert play([repeat("r", A, at_cap="continue")]).view.summary.outcome == "completed"


def test_a_capped_loop_is_extended_or_completed_by_hand(play):
    controls = [Resume(), Resume(extend=2), Resume(complete_loop=True)]
    played = play([repeat("r", A, times=1, at_cap="pause", stopCondition=NEVER), Z], then=controls)
    assert played.stops == ["max_iterations"] * 3 + ["completed"] and played.order == "a a a z"
    assert played.view.summary.caveats == ["the loop 'r' was completed by hand, not by its condition"]


@pytest.mark.parametrize("stop", [{"stopWhen": "{{a.output}} contains OK"}, {"stopCondition": {"containsText": "OK"}}])
def test_a_match_is_exact_and_comes_before_the_cap(play, stop):
    played = play(
        [repeat("r", A, times=2, **stop), step("z", "{{a.output}}")], {"a": [Finished("ok"), Finished("OK!")]}
    )
    assert played.sent("z") == ["[OK!]"] and played.view.summary.outcome == "completed"


def test_latest_means_last_declared(play):
    by_text = repeat("r", parallel("p", "all", A, B), times=1, stopCondition={"containsText": "out-b"})
    assert play([by_text], {"a": [after(5)]}).stops == ["completed"]
    by_signal = repeat("r", A, B, stopCondition={"completionSignal": "success"})
    assert play([by_signal], {"b": [SILENT, OK]}).order == "a b a b"


def test_an_iteration_clears_the_outputs_of_the_one_before(play):
    loop = repeat("r", parallel("p", "any", A, B), step("z", "{{a.output}}"), at_cap="continue")
    played = play([loop], {"a": [OK, after(9)], "b": [after(5)]})
    assert played.order == "a b z a b" and "has no value" in played.node("z").error


def test_an_inner_loop_counts_afresh(play):
    played = play([repeat("outer", repeat("inner", A, times=2, at_cap="continue"), times=2, at_cap="continue")])
    assert [node.iterations for node in played.view.nodes if node.id == "a"] == [(1, 1), (1, 2), (2, 1), (2, 2)]


@pytest.mark.parametrize(
    "document, key, value, matches",
    [
        ('\ufeff{"a": [{"b": 1.0}]}', "$.a.0.b", 1, True),
        ('{"a": [1]}', "a.00", 1, False),
        ('{"a": [1]}', "a.-1", 1, False),
        ('{"a": 1}', "a", True, False),
        ('{"a": [{"b": false}]}', "a", [[{"b": 0}]], False),
        ('{"a": {"b": 1, "c": 2}}', "a", {"b": 1}, False),
        ('{"a": [1, 2]}', "a", [[1]], False),
        ('{"a": null}', "a", None, True),
        ("{}", "a", None, False),
        ('{"a": "y"}', "a", ["x", "y"], True),
        ('{"a": "text"}', "a.0", "t", False),
        ('{"a": "\\ud800"}', "a", "x", False),
        ("[1]", "$", [[1]], True),
        ('{"a": 1', "a", 1, False),
        ('{"a": 1, "b": NaN}', "a", 1, False),
        pytest.param("[" * 100_000, "a", 1, False, id="deep"),
    ],
)
def test_a_stop_file_compares_as_json_does(play, document, key, value, matches):
    played = play([repeat("r", A, times=1, stopCondition=stop_file("v", key, value))], {"a": [writing("v", document)]})
    assert played.stops == ["completed" if matches else "aborted"]
    assert played.view.summary.verdicts["r"].matched == matches


def test_a_stop_file_that_is_a_pipe_does_not_hang_the_run(play, tmp_path):
    os.mkfifo(tmp_path / "verdict.json")
    assert play([repeat("r", A, stopCondition=stop_file())]).stops == ["aborted"]


def test_a_stop_file_outside_the_roots_fails_the_loop(play, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path.parent)
    played = play([repeat("r", A, stopCondition=stop_file("link/v.json"))])
    assert played.stops == ["failed"] and "--add-dir" in played.node("r").error


def test_a_stop_file_from_before_the_run_is_stale(play, tmp_path):
    (tmp_path / "verdict.json").write_text('{"ok": true}')
    loop = repeat("r", A, stopCondition=stop_file())
    assert play([loop], then=[Resume(complete_loop=True)]).stops == ["stale_file", "completed"]
    assert play([loop], then=[Resume()] * 3).stops == ["stale_file"] * 3 + ["aborted"]
    assert play([loop], {"a": [OK, APPROVES]}, [Resume()]).stops == ["stale_file", "completed"]
    assert play([repeat("r", A, stopCondition=stop_file() | {"containsText": "out"})]).stops == ["completed"]


def test_a_stop_file_from_an_earlier_outer_iteration_is_stale_unless_written_again(play):
    loops = [repeat("outer", repeat("inner", A, stopCondition=stop_file()), times=20, at_cap="continue")]
    assert play(loops, {"a": [APPROVES, OK]}).stops == ["stale_file"]
    assert play(loops, {"a": [APPROVES]}).stops == ["completed"]


def test_a_retry_stays_in_its_iteration(play):
    played = play([repeat("r", A, B, times=2, at_cap="continue")], {"b": [OK, FAIL, OK]}, [Retry("a"), Retry("b")])
    assert played.refused == [Retry("a")] and played.order == "a b a b b"


def test_a_loop_that_gave_up_starts_again_with_no_trace(play):
    loop = repeat("r", step("a", artifacts={"x": "x"}), stopCondition={"containsText": "done"})
    played = play([repeat("outer", loop, times=1, at_cap="continue")], {"a": [*[Finished("")] * 3, FAIL]}, [Retry()])
    assert [(node.iterations, node.status) for node in played.view.nodes[2:]] == [((1, 1), "failed")]
    assert not played.view.artifacts and not played.view.summary.capped_loops


def test_a_stale_file_on_the_last_iteration_leads_to_the_cap(play, tmp_path):
    (tmp_path / "verdict.json").write_text('{"ok": true}')
    played = play([repeat("r", A, times=1, at_cap="continue", stopCondition=stop_file())], then=[Resume()])
    assert (played.stops, played.view.summary.capped_loops) == (["stale_file", "completed"], ["r"])


def test_a_loop_that_is_cancelled_before_it_could_start_again_still_runs_its_body(play):
    loop = repeat("r", A, times=1, stopWhen="{{a.output}} contains done")
    controls = [Retry(), Cancel(), Retry(), Resume(limits={"max_turns": None})]
    played = play([loop], {"a": [Finished("no"), OK]}, controls, limits={"max_turns": 1})
    assert played.stops == ["aborted", "budget", "aborted", "budget", "completed"]


def test_a_step_may_write_the_stop_files_of_the_loops_around_it(play, tmp_path):
    played = play([repeat("r", A, stopCondition=stop_file()), Z], {"a": [APPROVES]})
    assert [turn.deliverables for turn in played.turns] == [(f"{tmp_path}/verdict.json",), ()]


def test_the_signal_of_a_step_that_lost_a_race_stops_no_loop(play):
    loop = repeat("r", parallel("p", "any", A, B), times=2, stopCondition={"completionSignal": "need_input"})
    assert play([loop], {"a": [after(1)], "b": [ASK]}).stops == ["aborted"]


def test_until_may_read_its_own_loops_iteration(wfc_play):
    assert wfc_play([repeat("r", step("a"), until="r.iteration == 2")]).order == "a a"
