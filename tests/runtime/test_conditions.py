"""What stop conditions and completions look at, where that is easy to get wrong."""

import pytest

from tests.support.recipes import parallel, repeat, sequence, step, stop_file, watch
from tests.support.script import ASK, ERROR, HANG, OK, SILENT, writing
from wfc_runtime.core.events import Reply
from wfc_runtime.messages import Finished, Polled

A, B = step("a"), step("b")
NEWS, END = Polled("new-activity", 1, "YES"), Polled("terminal-state", 2)


@pytest.mark.parametrize(("signal", "result"), [("error", ERROR), ("need_input", ASK)])
def test_a_completion_lets_any_signal_complete_its_step_and_stop_a_loop(play, signal, result):
    condition = {"completionSignal": signal}
    played = play([repeat("r", step("a", completion=condition), stopCondition=condition)], {"a": [result]})
    assert played.stops == ["completed"] and played.order == "a"
    assert (played.node("a").signal, played.node("a").error) == (signal, None)


def test_any_one_field_is_enough(play):
    condition = {"containsText": "YES", "completionSignal": "success", **stop_file()}
    for result in (Finished("YES"), OK, writing("verdict.json", {"ok": True}, SILENT)):
        assert play([repeat("r", A, stopCondition=condition)], {"a": [SILENT, result]}).order == "a a"


def test_the_latest_output_may_be_a_watchs_but_the_latest_signal_is_a_steps(play):
    for condition in ({"containsText": "YES"}, {"completionSignal": "success"}):
        assert play([repeat("r", A, watch("w"), stopCondition=condition)], {"w": [NEWS]}).order == "a w"


def test_the_loser_of_a_race_is_not_the_latest(play):
    loop = repeat("r", parallel("p", "any", A, B), stopCondition={"containsText": "out-a"})
    assert play([loop], {"b": [HANG]}).stops == ["completed"]


def test_a_stop_when_that_reads_a_loser_fails_the_loop(play):
    loop = repeat("r", parallel("p", "any", A, B), stopWhen="{{b.output}} contains X")
    played = play([loop], {"b": [HANG]})
    assert played.stops == ["failed"] and "{{b.output}} has no value" in played.node("r").error


def test_a_stop_when_may_read_an_input(play):
    loop = repeat("r", A, stopWhen="{{mode}} contains once")
    assert [play([loop], inputs={"mode": mode}).order for mode in ("just once", "Once")] == ["a", "a a a"]


def test_an_output_names_a_stop_file_without_its_blanks(play):
    loop = repeat("r", B, stopCondition=stop_file("{{a.output}}.json"))
    table = {"a": [Finished(" v\n")], "b": [writing("v.json", {"ok": True})]}
    assert play([A, loop], table).stops == ["completed"]


def test_a_completion_outside_the_roots_fails_its_step(play):
    played = play([A, step("b", completion=stop_file("{{a.output}}"))], {"a": [Finished("../v.json")]})
    assert played.stops == ["failed"] and "outside the workspace" in played.node("b").error


def test_a_step_that_keeps_no_output_is_still_completed_by_its_text(play):
    node = step("a", captureOutput=False, completion={"containsText": "YES"})
    played = play([node], {"a": [OK, Finished("YES")]}, [Reply("go on")])
    assert played.stops == ["need_input", "completed"] and played.node("a").output is None


def test_a_terminal_result_stays_latched_whatever_later_polls_say(play):
    inner = repeat("inner", watch("w"), times=2, at_cap="continue")
    played = play([repeat("r", sequence("s", inner), stopWhen="w.terminal")], {"w": [END, NEWS]})
    assert played.stops == ["completed"] and played.order == "w w"


def test_the_idle_clock_starts_again_in_each_iteration(play):
    played = play([repeat("r", watch("w", idleTimeoutSec=90), times=2, at_cap="continue")])
    assert played.seconds == 180
