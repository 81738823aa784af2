"""The page, in real Chromium."""

import pytest
from playwright.sync_api import expect

from tests.front_doors.browser import button, status
from tests.front_doors.stage import HOSTILE, loop, step
from wfc import Result
from wfc.web.app import TABS


def test_a_new_run_appears_and_its_question_is_answered_by_keyboard(stage, page):
    page.goto("")
    expect(page.get_by_text("No runs yet")).to_be_visible()
    stage.run(step("ask", "asker", "Which database?"), label="Pick one")
    page.get_by_role("link", name="Pick one").press("Enter")
    expect(page.locator(".notice")).to_contain_text("Which database?")
    for _ in range(3):  # Past Cancel and the step's name.
        page.keyboard.press("Tab")
    page.keyboard.type("staging\nplease")
    page.keyboard.press("Control+Enter")
    expect(status(page)).to_have_text("Completed")
    expect(page.locator(".output")).to_have_text("heard staging\nplease")


def test_a_failure_is_retried(stage, page):
    page.goto(f"runs/{stage.run(step('build'), step('check', 'flaky'))}")
    expect(page.locator(".notice.failed")).to_contain_text("not fixed yet")
    stage.scratch.write("fixed", "")
    button(page, "Retry").click()
    expect(status(page)).to_have_text("Completed")
    expect(page.locator(".notice")).to_have_count(0)


@pytest.mark.slow
def test_updates_arrive_without_disturbing_a_message_being_written(stage, page):
    page.goto(f"runs/{stage.start(step('work', 'slow'), step('after', prompt='all done'))}")
    expect(page.locator(".transcript")).to_contain_text("warming up")
    page.locator("#prompt summary").click()
    button(page, "Pause").click()
    expect(status(page)).to_have_text("Pausing")
    box = page.get_by_label("Guidance for the next turn")
    box.fill("mind the")
    expect(button(page, "Keep going")).to_be_enabled()
    button(page, "Keep going").evaluate("button => button.click()")  # Which leaves the focus in the box.
    expect(status(page)).to_have_text("Running")
    page.keyboard.type(" gap")
    expect(box).to_have_value("mind the gap")
    expect(page.locator("#prompt")).to_have_attribute("open", "")
    button(page, "Send").click()
    expect(page.get_by_text("Queued for the next turn")).to_be_visible()
    expect(box).to_have_value("")
    stage.scratch.write("go", "")
    expect(status(page)).to_have_text("Completed")
    expect(page.locator(".output")).to_have_text("mind the gap")
    page.locator(".canvas").get_by_role("link", name="after").click()
    expect(page.locator(".output")).to_have_text("all done")


@pytest.mark.slow
def test_permission_extend_and_a_confirmed_cancel_on_a_narrow_screen(stage, page):
    branches = {"type": "parallel", "id": "both", "joinPolicy": "all", "branches": [step("a"), step("b"), step("c")]}
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"runs/{stage.run(step('deploy', 'guarded'), loop('again', branches, cap=1))}")
    expect(page.locator(".subject")).to_have_text("shell touch deployed")
    assert page.evaluate(
        "[document.documentElement, document.querySelector('.canvas')].map(e => e.scrollWidth - e.clientWidth)"
    ) == [0, 0]
    button(page, "Allow").click()
    page.get_by_label("More iterations").fill("2")
    assert (stage.root / "deployed").exists()
    button(page, "Extend").click()
    expect(page.locator(".notice")).to_contain_text("all of its 3 iterations")
    button(page, "Cancel").click()
    button(page, "Keep it").click()
    expect(status(page)).to_have_text("Paused")
    button(page, "Cancel").click()
    page.get_by_role("alertdialog").get_by_role("button", name="Cancel").click()
    expect(status(page)).to_have_text("Aborted")


def test_hostile_text_stays_inert(stage, page):
    stage.scratch.write("report.html", HOSTILE)
    first = step(HOSTILE, prompt=HOSTILE, artifacts={HOSTILE: "report.html"})
    agents = {"rude": lambda turn: Result(HOSTILE, "need_input", HOSTILE)}
    run = stage.run(first, step("ask", "rude"), agents=agents, label=HOSTILE)
    page.goto("")

    def check():
        text = page.locator("main").inner_text()
        assert "<script>window.hacked = 1</script>" in text
        assert "\u202e" not in text
        assert page.locator("main script, main img").count() == 0
        assert page.evaluate("window.hacked") is None

    check()
    page.locator(f"#run-{run} a").click()
    page.locator(".canvas a").first.click()
    expect(page.locator(".output")).to_contain_text("<img src=x")
    for tab in TABS:
        page.locator("#views").get_by_role("link", name=tab).click()
        expect(page.locator(f"#tab-{tab}")).to_be_visible()
        check()
    page.goto(page.get_by_role("link", name="Open as text").get_attribute("href"))
    assert page.evaluate("[document.contentType, window.hacked]") == ["text/plain", None]


def test_runs_are_searched_and_a_lost_server_is_noticed(stage, page, site):
    for label in ("Apples", "Pears"):
        stage.run(step("a"), label=label)
    page.goto("")
    page.get_by_label("Search runs").press_sequentially("pea")
    expect(page.locator(".runs strong")).to_have_text(["Pears"])
    expect(page.get_by_label("Search runs")).to_be_focused()
    site.should_exit = True
    expect(page.get_by_role("alert")).to_contain_text("lost its server")
    expect(page.get_by_role("alert")).to_be_visible()
