from typing import get_args

import pytest

from tests.front_doors.stage import loop, step
from wfc.presentation import highlights, offers, patches, transcript, wording
from wfc_compiler.errors import Refusal
from wfc_runtime.core.state import Line, PauseReason
from wfc_runtime.service.node_view import IterationView

pytestmark = pytest.mark.anyio


def offer(stage, run, kind):
    return next(each for each in offers.offers_for(stage.runs.view(run)) if each.kind == kind)


@pytest.mark.parametrize(
    ("steps", "kinds", "centre"),
    [
        ([step("a"), step("b")], [], "b"),
        ([step("a", "flaky"), step("b")], ["retry", "retry"], "a"),
        ([step("a"), step("b", "asker", "Which?")], ["cancel", "reply"], "b"),
        ([step("a", "guarded")], ["cancel", "allow", "once", "always", "deny", "steer"], "a"),
        ([loop("l", step("a"))], ["cancel", "extend", "complete"], "l"),
    ],
)
def test_what_is_offered_and_shown(stage, steps, kinds, centre):
    view = stage.runs.view(stage.run(*steps))
    assert [each.kind for each in offers.offers_for(view)] == kinds
    assert highlights.centre(view).id == centre


async def test_an_answer_to_one_question_cannot_answer_the_next(stage):
    run = stage.run(step("a", "asker", "Which?"))
    first = offer(stage, run, "reply").key
    with pytest.raises(Refusal, match="write a message"):
        await offers.accept(stage.runs, run, offers.Acceptance(first, text=" \n"), "here")
    await offers.accept(stage.runs, run, offers.Acceptance(first, text="Which?"), "here")
    assert stage.reaches(run, "paused").pauses[0].message == "Which?"
    with pytest.raises(Refusal, match="moved on"):
        await offers.accept(stage.runs, run, offers.Acceptance(first, text="again"), "here")


async def test_a_spent_budget_is_offered_doubled(stage):
    run = stage.run(step("a"), step("b"), limits={"max_turns": 1})
    resume = offer(stage, run, "resume")
    assert resume.label == "Resume with max_turns 2"
    await offers.accept(stage.runs, run, offers.Acceptance(resume.key), "here")
    assert stage.reaches(run, "completed").summary.steps == 2


def test_every_pause_has_a_title_and_every_offer_a_last_word():
    assert set(wording.PAUSE_TITLES) == set(get_args(PauseReason))
    assert set(offers.DONE) == set(get_args(offers.Kind))


def test_pieces_of_a_message_are_joined_and_cannot_pass_for_headings():
    said = [("message", "one\n"), ("message", "a prompt\n"), ("tool", "ls"), ("tool", "\x1b[2J")]
    lines = [Line(number, 0, "a", (), kind, text) for number, (kind, text) in enumerate(said)]
    assert transcript.as_text(lines) == "a message\n    one\n    a prompt\na tool\n    ls\na tool\n    \\x1b[2J\n"


def test_a_patch_is_numbered_and_its_headers_are_told_from_its_lines():
    patch = "--- a/q.sql\n+++ b/q.sql\n@@ -7,2 +7 @@\n--- a comment\n kept\r\n\\ No newline at end of file\n--- a/z\n"
    assert [(line.kind, line.old, line.new) for line in patches.patch_lines(patch)] == [
        ("header", None, None),
        ("header", None, None),
        ("hunk", None, None),
        ("removed", 7, None),
        ("same", 8, 7),
        ("note", None, None),
        ("header", None, None),
    ]


def test_of_very_many_items_those_that_failed_are_shown():
    statuses = ["completed"] * 5 + ["failed"] + ["pending"] * 5
    items = [IterationView(number, status) for number, status in enumerate(statuses, 1)]
    assert [each.number for each in highlights.notable(items, 3)] == [1, 2, 6]
