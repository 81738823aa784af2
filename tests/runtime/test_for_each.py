import json

import pytest

from tests.support.recipes import for_each, repeat, step, watch
from tests.support.script import ASK, FAIL, HANG, OK, after
from wfc_runtime.core.events import Cancel, PauseRun, Reply, Resume, Retry
from wfc_runtime.core.region import Region
from wfc_runtime.messages import Finished, Polled

A, B = step("a", "{{item}}"), step("b", "{{a.output}}")
ITEMS = ["x", "y", "z"]
PLAN = step("plan", result={"files": {"type": "array", "items": "string"}})


def plans(*files):
    return {"plan": [Finished("", result={"files": files})]}


def items(played):
    return " ".join(item.status for item in played.node("each").by_iteration)


def test_items_run_in_order_one_at_a_time(wfc_play):
    played = wfc_play([for_each("each", ITEMS, step("a", "{{each.iteration}} {{item}}"), B)])
    assert (played.order, played.sent("a")) == ("a b a b a b", ["1 x", "2 y", "3 z"])
    assert [item.item for item in played.node("each").by_iteration] == ITEMS


def test_items_that_a_step_wrote_are_framed(wfc_play):
    assert wfc_play([PLAN, for_each("each", "plan.result.files", A)], plans("p", "q")).sent("a") == ["[p]", "[q]"]


@pytest.mark.parametrize(("count", "status"), [(0, "completed"), (6, "failed")])
def test_no_items_and_too_many(wfc_play, count, status):
    played = wfc_play([PLAN, for_each("each", "plan.result.files", A)], plans(*"f" * count))
    assert (played.order, played.stops) == ("plan", [status])


def test_items_at_once_keep_their_own_values(wfc_play):
    table = {"a": [after(9, Finished("of x")), after(1, Finished("of y")), after(1, Finished("of z"))]}
    assert wfc_play([for_each("each", ITEMS, A, B, concurrency=2)], table).sent("b") == ["[of y]", "[of z]", "[of x]"]


def test_each_item_has_its_own_cursor_latch_and_artifacts(wfc_play):
    inner = repeat("r", watch("w"), until="w.terminal")
    body = step("a", artifacts={"doc": "{{item}}.md"}), inner, step("b", "{{artifacts.doc}}")
    polls = [Polled("terminal-state", 1), Polled("new-activity", 2), Polled("terminal-state", 3)]
    played = wfc_play([for_each("each", ["x", "y"], *body, concurrency=2)], {"w": polls})
    assert [poll.cursor for _, poll in played.script.polls] == [None, None, 2]
    assert [text[-4:] for text in played.sent("b")] == ["x.md", "y.md"]


def test_a_failure_stops_the_others_and_a_retry_repeats_no_finished_work(wfc_play):
    table = {"a": [OK, after(1, FAIL), HANG, OK]}
    nodes = [for_each("each", [*ITEMS, "w"], A, concurrency=2)]
    failed = wfc_play(nodes, table)
    assert items(failed) == "completed failed aborted skipped"
    assert failed.node("each").error == "item 2 (y): 'a': cannot"
    retried = wfc_play(nodes, table, then=[Retry()])
    assert retried.sent("a") == list("xyzyzw") and items(retried) == " ".join(["completed"] * 4)


def test_a_failed_item_can_be_a_caveat_and_be_read_afterwards(wfc_play):
    loop = for_each("each", ITEMS, A, onItemFailure="continue")
    played = wfc_play([loop, step("z", "{{each.completed}} {{each.failed}} {{each.items}}")], {"a": [OK, FAIL, OK]})
    assert played.view.summary.caveats == ["'each' went on past a failure of item 2 (y): 'a': cannot (each#2)"]
    assert played.sent("z")[0][:5] == "2 1 [" and json.loads(played.sent("z")[0][5:-1])[:2] == [
        {"item": "x", "status": "completed", "error": "", "output": "done"},
        {"item": "y", "status": "failed", "error": "'a': cannot", "output": ""},
    ]


def test_an_item_whose_loop_gives_up_has_failed(wfc_play):
    loop = repeat("r", A, times=1, until="a.output == 'never'")
    assert wfc_play([for_each("each", ITEMS, loop)]).stops == ["failed"]


def test_a_reply_has_to_say_which_item_it_is_for(wfc_play):
    controls = [Reply("?", "a"), Reply("two", "a#2"), Reply("one")]
    played = wfc_play([for_each("each", ["x", "y"], A, concurrency=2)], {"a": [ASK, ASK, OK]}, then=controls)
    assert played.refusals == ["say which node with --node: 'a#1', 'a#2'"]
    assert [(turn.iterations, turn.text) for turn in played.turns[2:]] == [((2,), "two"), ((1,), "one")]


def test_a_pause_and_a_cancel_between_items_lose_none(wfc_play):
    controls = [(1, PauseRun()), Cancel(), Retry(), (1, PauseRun()), Resume()]
    played = wfc_play([for_each("each", ITEMS, A)], {"a": [after(5)]}, then=controls)
    assert played.sent("a") == ITEMS and played.stops[1:] == [
        "requested",
        "aborted",
        "running",
        "requested",
        "completed",
    ]


def test_loops_nest(wfc_play):
    inner = for_each("inner", [1, 2], step("a", "{{item}}{{n}}"), name="n", concurrency=2)
    played = wfc_play([repeat("r", for_each("each", ["x", "y"], inner), times=2, at_cap="continue")])
    assert played.sent("a") == ["x1", "x2", "y1", "y2"] * 2 and played.turns[-1].iterations == (2, 2, 2)


def test_items_that_wait_for_room_cost_nothing_and_start_in_order(wfc_play, monkeypatch):
    fired, fire = [], Region.fire
    monkeypatch.setattr(Region, "fire", lambda region, trigger: fired.append(trigger) or fire(region, trigger))
    each = for_each("each", list(range(100)), step("a"), maxItems=100, concurrency=100)
    played = wfc_play([each], limits={"max_parallel": 2})
    assert [turn.iterations for turn in played.turns] == [(number,) for number in range(1, 101)]
    assert len(fired) < 6 * 100
