"""A control on the page means what its person saw, in real Chromium."""

import pytest
from playwright.sync_api import expect

from tests.front_doors.browser import button, status
from tests.front_doors.recipes import run_recipe
from tests.front_doors.stage import loop, parallel, recipe, step

pytestmark = pytest.mark.slow

QUESTIONS = step("first", "asker", "Deploy to staging?"), step("second", "asker", "Delete the backups?")


def unsent(page):
    return page.get_by_label("Unsent messages")


def test_a_draft_stays_with_a_question_that_is_answered_elsewhere(stage, page):
    run = stage.run(*QUESTIONS)
    page.goto(f"runs/{run}")
    page.get_by_label("Your answer").press_sequentially("yes, go")
    stage.scratch.wfc("reply", run, "no")
    expect(page.locator("#notices")).to_contain_text("Delete the backups?")
    page.keyboard.type(" ahead")
    page.keyboard.press("Control+Enter")
    expect(unsent(page)).to_contain_text("The question from first was answered elsewhere.")
    expect(unsent(page).get_by_role("textbox")).to_have_value("yes, go ahead")
    expect(page.get_by_label("Your answer")).to_have_value("")
    assert [pause.node for pause in stage.runs.view(run).pauses] == ["second"]
    button(page, "Discard").click()
    page.reload()
    expect(page.locator("#notices")).to_contain_text("Delete the backups?")
    expect(unsent(page)).to_be_empty()


def test_a_draft_outlasts_a_reload_and_goes_once_it_is_sent(stage, page):
    page.goto(f"runs/{stage.run(*QUESTIONS)}")
    page.get_by_label("Your answer").fill("yes")
    page.reload()
    expect(page.get_by_label("Your answer")).to_have_value("yes")
    button(page, "Send answer").click()
    expect(page.locator("#notices")).to_contain_text("Delete the backups?")
    expect(page.get_by_label("Your answer")).to_have_value("")
    expect(unsent(page)).to_be_empty()


def test_no_key_is_lost_when_the_step_ends_in_the_middle_of_a_message(stage, page):
    page.goto(f"runs/{stage.start(step('work', 'slow'), step('ask', 'asker', 'Now what?'))}")
    page.get_by_label("Guidance for the next turn").press_sequentially("before ")
    stage.scratch.write("go", "")
    typed = "before "
    while not page.get_by_label("Your answer").count():
        page.keyboard.type("and on ", delay=10)
        typed += "and on "
    expect(unsent(page)).to_contain_text("work has stopped working.")
    expect(unsent(page).get_by_role("textbox")).to_have_value(typed)


def click_again_once(page, target, changed):
    """A slow double click: the second falls just as the page comes to hold `changed`."""
    expect(target).to_be_enabled()
    box = target.bounding_box()
    page.mouse.click(box["x"] + 10, box["y"] + 10)
    page.evaluate(
        """([x, y, changed]) => new Promise((done) => new MutationObserver((_, observer) => {
            if (!document.querySelector(changed)) return;
            observer.disconnect();
            done(document.elementFromPoint(x, y).click());
        }).observe(document.body, { childList: true, subtree: true }))""",
        [box["x"] + 10, box["y"] + 10, changed],
    )


@pytest.mark.parametrize("slowly", [False, True])
def test_a_double_click_grants_one_request(stage, page, slowly):
    run = stage.run(parallel("both", step("deploy", "guarded"), step("drop", "dropper")))
    page.goto(f"runs/{run}")
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request))
    allow = button(page, "Allow").first
    if slowly:
        click_again_once(page, allow, "#notices > :only-child")
    else:
        allow.dblclick()
    expect(button(page, "Allow")).to_have_count(1)
    expect(button(page, "Allow")).to_be_enabled()
    assert len(posts) == 1
    assert [pause.node for pause in stage.reaches(run, "paused").pauses] == ["drop"]


def test_a_second_click_on_pause_does_not_undo_it(stage, page):
    run = stage.start(step("work", "slow"), step("after"))
    page.goto(f"runs/{run}")
    box = button(page, "Pause").bounding_box()
    for _ in range(2):
        page.mouse.click(box["x"] + 10, box["y"] + 10)
        expect(button(page, "Keep going")).to_be_enabled()
    stage.scratch.write("go", "")
    expect(status(page)).to_have_text("Paused")


def test_extend_does_not_lift_a_requested_pause(stage, page):
    run = stage.start(parallel("both", step("work", "slow"), loop("rounds", step("a"), cap=1)))
    page.goto(f"runs/{run}")
    expect(button(page, "Extend")).to_be_visible()
    button(page, "Pause").click()
    expect(status(page)).to_have_text("Pausing")
    button(page, "Extend").click()
    expect(button(page, "Extend")).to_have_count(0)
    stage.scratch.write("go", "")
    expect(page.locator("#notices").get_by_role("button")).to_have_text(["Resume"])
    assert stage.runs.view(run).summary.steps == 2


@pytest.mark.parametrize(
    ("node", "command", "press"),
    [
        (step("a", "asker", "Which?"), ["reply", "this"], "Send answer"),
        (step("a", "guarded"), ["allow", "--once"], "Allow"),
        ({"type": "approval", "id": "a", "message": "Go on?"}, ["approve"], "Approve"),
    ],
    ids=["answer", "allow", "approve"],
)
def test_a_press_for_one_iteration_does_not_reach_the_next(stage, page, node, command, press):
    run = run_recipe(stage, recipe(loop("rounds", node)))
    page.goto(f"runs/{run}")
    page.route("**/*", lambda route: route.continue_() if route.request.method == "POST" else route.fulfill(status=304))
    stage.scratch.wfc(command[0], run, *command[1:])
    for box in page.locator("#notices textarea").all():
        box.fill("meant for the first")
    button(page, press).click()
    expect(page.locator("#toast")).to_contain_text("moved on")
    assert [str(pause.ref) for pause in stage.runs.view(run).pauses] == ["a#2"]
