from tests.support.recipes import approval, for_each, step, try_
from wfc_runtime.core.events import Approve, Cancel, Reply, Resume, Retry

Z = step("z")
YES, NO = Approve(True), Approve(False, comment="not today")


def test_only_an_approval_lets_it_go_on(wfc_play):
    played = wfc_play([step("a"), approval("ok", "Ship {{a.output}}?"), Z], then=[Reply("yes"), Resume(), YES])
    assert played.stops == ["approval"] * 3 + ["completed"] and played.pauses[0][0].message == "Ship out-a?"
    assert "wfc approve" in played.refusals[0]


def test_a_rejection_fails_it_and_a_retry_asks_again(wfc_play):
    played = wfc_play([approval("ok"), Z], then=[NO, Retry(), YES])
    assert played.stops == ["approval", "failed", "approval", "completed"]
    assert played.view.earlier_attempts[0].error == "rejected: not today"


def test_a_choice_must_be_one_of_those_offered(wfc_play):
    nodes = [approval("ok", choices=["staging", "live"]), step("z", "{{ok.choice}} {{ok.comment}}")]
    played = wfc_play(nodes, then=[YES, Approve(True, choice="prod"), Approve(True, choice="live", comment="go")])
    assert len(played.refusals) == 2 and played.sent("z") == ["live go"]


def test_it_fails_at_its_timeout(wfc_play):
    played = wfc_play([try_("t", approval("ok", timeout=60), handler=[Z])])
    assert (played.order, round(played.seconds)) == ("z", 60) and "60 s" in played.node("ok").error


def test_an_answer_that_comes_late_to_a_stopped_run_approves_nothing(wfc_play):
    played = wfc_play([approval("ok", timeout=60), Z], then=[(1, "interrupt"), ("wait", 100), YES])
    assert (played.order, played.stops[-1]) == ("", "failed")


def test_an_approval_sent_twice_does_not_pass_the_next_item(wfc_play):
    nodes = [for_each("each", ["x", "y"], approval("ok"), Z)]
    again = Approve(True, question=wfc_play(nodes).pauses[0][0].question)
    played = wfc_play(nodes, then=[again, again, Cancel()])
    assert (played.order, played.stops[-1]) == ("z", "aborted")
