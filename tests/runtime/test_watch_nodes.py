import json

from tests.support.recipes import parallel, repeat, step, watch
from tests.support.script import FAIL, after
from wfc_runtime.core.events import PauseRun, Permit, Resume, Retry
from wfc_runtime.messages import Access, Answer, Finished, Polled, Suspended

IDLE, NEWS, END = Polled("idle", 1, "unseen"), Polled("new-activity", 2, "news"), Polled("terminal-state", 3)


def polls(played):
    return [(round(time), poll.cursor) for time, poll in played.script.polls]


def test_the_cursor_carries_across_polls_and_iterations(play):
    loop = repeat("r", watch("w"), step("b", "{{w.output}}"), stopWhen="w.terminal")
    played = play([loop], {"w": [IDLE, NEWS, END]})
    assert polls(played) == [(0, None), (60, 1), (60, 2)] and played.sent("b") == ["[news]", "[]"]


def test_only_top_level_strings_of_the_config_are_templates(play):
    config = {"top": "{{a.output}}", "deep": ["{{a.output}}"]}
    played = play([step("a"), watch("w", config=config)], {"a": [Finished(" $(x) ")], "w": [NEWS]})
    assert played.script.polls[0][1].config == {"command": "true", "top": " $(x) ", "deep": ["{{a.output}}"]}


def test_an_idle_timeout_fires_at_its_deadline_and_latches(play):
    played = play([repeat("r", watch("w", idleTimeoutSec=90), stopWhen="w.terminal")])
    assert (played.seconds, polls(played), played.stops) == (90, [(0, None), (60, None)], ["completed"])
    assert json.loads(played.node("w").output) == {"outcome": "idle-timeout", "idleTimeoutSec": 90}
    assert played.view.summary.timed_out_watches == ["w"] and played.view.summary.outcome == "completed with caveats"


def test_a_poll_in_flight_outlasts_the_deadline(play):
    assert play([watch("w", idleTimeoutSec=5)], {"w": [after(20, NEWS)]}).node("w").output == "news"
    assert play([watch("w", idleTimeoutSec=5)], {"w": [after(20, IDLE)]}).seconds == 20


def test_a_handler_can_back_off_and_label_the_run(play):
    played = play([watch("w")], {"w": [Polled("idle", None, target="PR 7", wait=300), NEWS]})
    assert (played.seconds, played.view.label) == (300, "PR 7")


def test_an_idle_watch_pauses_at_once_and_polls_when_resumed(play):
    played = play([watch("w")], {"w": [IDLE, NEWS]}, [(5, PauseRun()), Resume()])
    assert played.stops == ["running", "requested", "completed"] and polls(played) == [(0, None), (5, 1)]


def test_a_latch_is_read_from_another_branch(play):
    nodes = [parallel("p", "all", watch("w"), repeat("r", step("a"), times=9, stopWhen="w.terminal"))]
    assert play(nodes, {"w": [IDLE, END], "a": [after(25)]}).view.summary.iterations == {"r": 3}


def test_a_retried_watch_loses_its_cursor(play):
    assert polls(play([watch("w")], {"w": [IDLE, FAIL, NEWS]}, [Retry()])) == [(0, None), (60, 1), (60, None)]


def test_a_config_that_reads_a_loser_fails_the_watch(play):
    nodes = [parallel("p", "any", step("a"), step("b")), watch("w", config={"key": "{{b.output}}"})]
    assert "has no value" in play(nodes, {"b": [after(9)]}).node("w").error


def test_only_so_many_polls_run_at_once(play):
    names = [f"w{number}" for number in range(65)]
    played = play([parallel("p", "all", *map(watch, names))], {name: [after(1, NEWS)] for name in names})
    assert [time for time, _ in polls(played)] == [0] * 64 + [1]


def test_a_poll_is_given_the_answer_to_its_request(play):
    access = Access("shell", "true")
    played = play([watch("w")], {"w": [Suspended("permission", "may I?", access), NEWS]}, [Permit("allow")])
    assert [poll.answers for _, poll in played.script.polls] == [(), (Answer(access, True),)]


def test_a_back_off_that_comes_with_news_delays_nothing(play):
    played = play([watch("w"), step("a")], {"w": [Polled("new-activity", None, wait=300)]})
    assert (played.stops, played.seconds) == (["completed"], 0)
