import asyncio
import re

import pytest

from tests.support.recipes import parallel, repeat, sequence, step, stop_file
from tests.support.script import ASK, ERROR, FAIL, HANG, OK, SILENT, after, writing
from wfc_runtime.core.events import Permit, Reply, Resume, Retry
from wfc_runtime.messages import Access, Answer, Faulted, Finished, Suspended, Usage

A, B = step("a"), step("b")
AGREED = Finished("AGREED")
UNTIL_AGREED = step("a", completion={"containsText": "AGREED"})


@pytest.mark.parametrize(
    "node, result, stop, signal",
    [
        (A, OK, "completed", "success"),
        (A, SILENT, "completed", None),
        (A, Finished("x", "info", "so far"), "completed", None),
        (A, ASK, "need_input", "need_input"),
        (A, ERROR, "failed", "error"),
        (UNTIL_AGREED, OK, "need_input", "success"),
        (UNTIL_AGREED, ERROR, "failed", "error"),
        (UNTIL_AGREED, AGREED, "completed", None),
        (UNTIL_AGREED, Finished("AGREED", "error"), "completed", "error"),
        (step("a", completion={"completionSignal": "need_input"}), ASK, "completed", "need_input"),
    ],
)
def test_how_a_turn_ends_its_step(play, node, result, stop, signal):
    played = play([node], {"a": [result]})
    assert (played.stops, played.node("a").signal) == ([stop], signal)
    assert (played.node("a").error is not None) == (stop == "failed")


def test_the_last_signal_of_a_turn_counts(play):
    async def changes_its_mind(context):
        for severity in ("error", "success", "info"):
            await context.signal(severity, f"now {severity}")
        return SILENT

    played = play([A], {"a": [changes_its_mind]})
    assert played.node("a").signal == "success"
    assert [line.text for line in played.log if line.kind == "note"][-1] == "info: now info"


def test_a_step_that_asked_waits_until_it_signals_in_the_same_session(play):
    async def asks(context):
        await context.keep_session("s1")
        return ASK

    played = play([A, step("b", "{{a.output}}")], {"a": [asks, SILENT, OK]}, [Reply("one"), Reply("two")])
    assert played.stops == ["need_input", "need_input", "completed"]
    assert [(t.text, t.session, t.again) for t in played.turns[1:3]] == [("one", "s1", False), ("two", "s1", False)]
    assert played.sent("b") == ["[done]"]


def test_each_iteration_has_a_new_session(play):
    async def opens(context):
        await context.keep_session("s")
        return OK

    assert [t.session for t in play([repeat("r", A, times=2)], {"a": [opens]}).turns] == [None, None]


def test_steering_earns_a_turn_and_is_reported_if_it_goes_unread(play):
    assert play([A], {"a": [after(5)]}, [(1, Reply("x")), (1, Reply("y"))]).sent("a") == ["work", "x", "y"]
    failed = play([A], {"a": [after(5, ERROR)]}, [(1, Reply("too late"))])
    assert failed.view.summary.caveats == ["a reply to 'a' went unread: too late"]


def test_faults_are_continued_three_times_with_back_off(play):
    assert play([A], {"a": [Faulted("503")] * 3 + [OK]}).stops == ["completed"]
    played = play([A], {"a": [Faulted("503")] * 4 + [OK]}, [Retry()])
    assert played.stops == ["failed", "completed"] and played.order == "a a a a a" and 13 < played.seconds < 14


def test_a_signal_outlasts_an_interruption_and_the_text_is_not_sent_as_new(play):
    async def signals_then_hangs(context):
        await context.keep_session("s1")
        await context.signal("warning", "Which one?")
        await asyncio.sleep(99)

    played = play([A], {"a": [signals_then_hangs, SILENT]}, [(1, "interrupt"), Resume()])
    assert played.stops == ["running", "interrupted", "need_input"]
    assert (played.turns[1].session, played.turns[1].again, played.view.summary.turns) == ("s1", True, 1)


def test_a_reply_that_never_reached_the_session_is_sent_after_an_interruption(play):
    async def asks(context):
        await context.keep_session("s1")
        return ASK

    played = play([A], {"a": [asks, HANG, OK]}, [Reply("this"), (1, "interrupt"), Resume()])
    assert (played.turns[-1].text, played.turns[-1].again) == ("this", False)


def test_a_turn_that_times_out_pauses_and_its_processes_go(play):
    played = play([A], {"a": [HANG, OK]}, [Resume()], limits={"turn_timeout": 60})
    assert played.stops == ["timeout", "completed"] and not played.processes


def test_a_quota_with_a_reset_time_resumes_by_itself(play):
    played = play([A], {"a": [Suspended("provider", "quota", until=500), OK]}, [(100, Permit("allow"))])
    assert played.stops == ["provider", "completed"] and played.seconds == 500


@pytest.mark.parametrize("always", [False, True])
def test_an_answer_reaches_the_step_that_asked_or_every_step(play, always):
    make = Access("shell", "make")
    table = {"a": [Suspended("permission", "may I?", make), OK]}
    played = play([A, B], table, [Resume(), Permit("allow", always=always)])
    assert played.stops == ["permission", "permission", "completed"]
    assert played.turns[1].answered == Answer(make, True) == played.turns[1].answers[0]
    assert played.turns[2].answers == (Answer(make, True),) * always and played.turns[2].answered is None


def test_an_agent_that_raises_fails_its_step(play):
    async def raises(context):
        raise KeyError("oops")

    assert play([A], {"a": [raises]}).node("a").error == "KeyError: 'oops'"


def test_a_failure_climbs_the_tree_and_skips_the_rest(play):
    played = play([repeat("r", sequence("s", A, B)), step("z")], {"a": [FAIL]})
    assert played.statuses("r s a b z") == "failed failed failed skipped skipped"


def test_templates_are_filled_in_one_pass(play, tmp_path):
    first = step("a", artifacts={"doc": "{{dir}}/../d.md"})
    prompt = "{{ previous.output }} {{steps.a.output}} {{artifacts.doc}} {{dir}} {{other}} ${{ x }}"
    played = play([first, sequence("s"), step("b", prompt)], {"a": [Finished("{{dir}}")]}, inputs={"dir": "x/y"})
    assert played.sent("b") == ["[{{dir}}] [{{dir}}] " + f"{tmp_path}/x/d.md" + " x/y {{other}} ${{ x }}"]


def test_each_prompt_has_its_own_nonce(play):
    played = play([A, step("b", "{{a.output}}"), step("c", "{{a.output}}")])
    assert len({re.search(r"output_(\w+)", turn.text)[1] for turn in played.turns[1:]}) == 2


def test_the_latest_artifact_wins_and_a_missing_file_is_a_caveat(play, tmp_path):
    nodes = [step("a", artifacts={"x": "1", "y": "1"}), step("b", artifacts={"x": "{{a.output}}"})]
    played = play(nodes, {"a": [writing("1", "", Finished(" two\n"))]})
    assert played.view.artifacts == {"x": f"{tmp_path}/two", "y": f"{tmp_path}/1"}
    assert (played.view.summary.missing_artifacts, played.view.summary.outcome) == (["x"], "completed with caveats")


def test_a_completion_may_read_its_own_artifact_but_not_a_stale_one(play, tmp_path):
    (tmp_path / "v.json").write_text('{"ok": true}')
    node = step("a", artifacts={"v": "v.json"}, completion=stop_file("{{artifacts.v}}"))
    played = play([node], {"a": [OK, writing("v.json", {"ok": True})]}, [Reply("write it")])
    assert played.stops == ["need_input", "completed"] and set(played.turns[0].deliverables) == {f"{tmp_path}/v.json"}


def test_an_output_that_is_not_captured_is_not_kept(play):
    assert play([step("a", captureOutput=False)]).node("a").output is None


def test_the_model_and_effort_come_from_the_step_and_then_the_recipe(play):
    played = play([A, step("b", modelId="m2"), step("c", modelId="auto", effortLevel="low")], modelId="m1")
    assert [(turn.model, turn.effort) for turn in played.turns] == [("m1", None), ("m2", None), ("m1", "low")]


def test_a_top_level_step_may_set_its_status_and_replace_what_follows(play):
    async def takes_over(context):
        await context.replace_remaining([step("new", "{{a.output}}")])
        await context.set_status("completed", "enough")
        return SILENT

    played = play([UNTIL_AGREED, B], {"a": [takes_over]})
    assert played.order == "a new" and [turn.vetted for turn in played.turns] == [True, False]
    nested = play([parallel("p", "all", A)], {"a": [takes_over]})
    assert nested.node("a").error == "only a top-level step may update its workflow"


def test_any_text_is_stored_exactly_or_with_only_lone_surrogates_replaced(play):
    assert play([A], {"a": [Finished("a\0é\ud800😀")]}).node("a").output == "a\0é?😀"


def test_an_answer_to_one_request_cannot_answer_another(play):
    stale = Permit("allow", access=Access("shell", "ls"))
    assert play([A], {"a": [Suspended("permission", "may I?", Access("shell", "rm x"))]}, [stale]).refused == [stale]


def test_faults_are_counted_for_each_turn_noted_and_paid_for(play):
    faults = [Faulted("503", Usage(tokens=1))] * 3
    played = play([A], {"a": [*faults, ASK, *faults, OK]}, [Reply("x")])
    assert (played.stops, played.view.summary.usage.tokens) == (["need_input", "completed"], 6)
    assert "try 3 at this turn went wrong: 503" in [line.text for line in played.log]


def test_an_output_that_was_streamed_is_shown_once(play):
    async def streams(context):
        context.log("message", "one\n")
        context.log("message", "two")
        return Finished("one\ntwo", streamed=True)

    played = play([A], {"a": [streams]})
    assert played.node("a").output == "one\ntwo"
    assert [line.kind for line in played.log if line.kind != "status"] == ["prompt", "message", "message"]


def test_a_completion_may_read_its_own_output(play):
    table = {"a": [writing("v.json", {"ok": True}, Finished("v.json"))]}
    assert play([step("a", completion=stop_file("{{a.output}}"))], table).stops == ["completed"]


def test_the_frames_of_a_prompt_share_a_nonce_and_name_their_steps_as_written(play):
    text = play([step("é"), A, step("b", "{{é.output}} {{a.output}}")]).turns[-1].text
    assert len(set(re.findall(r"output_(\w+)", text))) == 1 and re.findall(r'id="(.*)"', text) == ["é", "a"]


def test_an_unread_reply_is_reported_once_and_no_longer_queued(play):
    played = play([A], {"a": [after(5, ERROR), OK]}, [(1, Reply("too late"))])
    assert played.node("a").queued == () and len(played.view.summary.caveats) == 1


def test_only_the_turn_after_a_request_is_told_its_answer(play):
    table = {"a": [Suspended("permission", "may I?", Access("shell", "make")), ASK, OK]}
    played = play([A], table, [Permit("allow"), Reply("x")])
    assert [turn.answered is not None for turn in played.turns] == [False, True, False]


def test_a_step_may_write_its_artifacts(play, tmp_path):
    assert play([step("a", artifacts={"doc": "d.md"})]).turns[0].deliverables == (f"{tmp_path}/d.md",)


def test_reading_a_loser_says_how_it_ended(play):
    played = play([parallel("p", "any", A, B), step("z", "{{b.output}}")], {"b": [HANG]})
    assert played.node("z").error == "{{b.output}} has no value: 'b' was aborted, not completed"
