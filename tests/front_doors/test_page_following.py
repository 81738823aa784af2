"""The page shows what is happening and what happened, in real Chromium."""

import base64

import pytest
from playwright.sync_api import expect

from tests.front_doors.browser import button, status
from tests.front_doors.priced import run_priced
from tests.front_doors.stage import loop, parallel, step
from wfc import Result
from wfc_runtime.core.events import Retry

pytestmark = pytest.mark.slow

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def test_what_runs_in_a_large_run_is_named_and_in_view(stage, page):
    def branch(number):
        steps = [step(f"s{number}-{each}", "slow" if (number, each) == (5, 4) else "quick") for each in range(5)]
        return {"type": "sequence", "id": f"branch{number}", "steps": steps}

    run = stage.start(parallel("all", *map(branch, range(6))))
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 844})
        page.goto(f"runs/{run}")
        expect(page.locator("#working a")).to_contain_text(["s5-4"])
        expect(page.locator(".canvas .leaf")).to_have_count(5)
        expect(page.locator("#panel h2")).to_have_text("s5-4")
        expect(page.get_by_text("warming up")).to_be_in_viewport()
        page.locator(".canvas").scroll_into_view_if_needed()
        expect(page.locator(".canvas [aria-current=true]")).to_be_in_viewport(ratio=1)
        overflow = "[document.documentElement, diagram].map(each => each.scrollWidth - each.clientWidth)"
        assert page.evaluate(overflow) == [0, 0]
    page.locator("#views a").last.focus()
    for _ in range(5):  # Past Changes, the log, its prompt and its two links.
        page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    expect(page.get_by_label("Guidance for the next turn")).to_be_focused()
    page.get_by_role("link", name="Unfold all").click()
    expect(page.locator(".canvas .leaf")).to_have_count(30)


def test_nothing_spills_out_of_its_box_in_the_diagram(stage, page):
    def branch(name):
        return loop(f"the-service-called-{name}", step(f"build-the-{name}", "priced"), at_cap="continue")

    run = run_priced(stage, parallel("two", branch("a"), branch("b")), parallel("three", *map(branch, "cde")))
    for width in (390, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(f"runs/{run}")
        boxes = page.locator(".canvas li > div > a")
        assert boxes.evaluate_all("all => all.map((box) => box.scrollWidth - box.clientWidth)") == [0] * 12


def test_a_live_log_shows_its_end_and_the_time_moves(stage, page):
    run = stage.start(step("work", "chatty"))
    page.goto(f"runs/{run}")
    expect(page.locator("#transcript")).to_contain_text("line 2000 of the build")
    assert page.locator("[data-tail]").evaluate("log => log.scrollHeight - log.scrollTop - log.clientHeight") < 2
    for address, figure in ((f"runs/{run}", "#totals"), ("", ".runs .time")):
        page.goto(address)
        expect(page.locator(figure)).not_to_have_text(page.locator(figure).inner_text())


def test_a_long_question_shows_its_last_line(stage, page):
    question = "A point of background.\n" * 2000 + "So which one?"
    run = stage.run(step("ask", "long"), agents={"long": lambda turn: Result("", "need_input", question)})
    page.goto(f"runs/{run}")
    words = page.locator("#notices .words")
    assert "So which one?" in words.inner_text()
    assert words.evaluate("words => words.scrollHeight <= words.clientHeight")


def test_every_iteration_and_attempt_is_picked_directly(stage, page):
    nested = loop("outer", loop("inner", step("a", "priced"), cap=3, at_cap="continue"), at_cap="continue")
    page.goto(f"runs/{run_priced(stage, nested, failing={'a#1.2@1'}, then=[Retry()])}")
    expect(status(page)).to_have_text("Completed with caveats")
    expect(status(page).locator("use")).to_have_attribute("href", "#i-caveats")
    for picker, index, said in (("pick-outer", 0, "a#1.3@1"), ("pick-inner", 1, "a#1.2@2"), ("attempts", 0, "a#1.2@1")):
        page.locator(f"#{picker} select").select_option(index=index)
        expect(page.locator("#panel")).to_contain_text(f"said in {said}.")
    whole = page.request.get(page.get_by_role("link", name="As text").get_attribute("href")).text()
    assert whole.count("said in") == 1
    page.get_by_label("Iterations of outer").get_by_role("link", name="2").click()
    expect(page.locator("#panel table").first.locator("td:last-child")).to_have_text(["$1.00", "$0.75"])


def test_the_loser_of_an_any_is_not_offered_a_retry(stage, page):
    run = stage.run(parallel("race", step("loser", "slow"), step("winner"), join="any"), step("check", "flaky"))
    page.goto(f"runs/{run}?node=check")
    expect(button(page, "Retry this")).to_be_visible()
    page.goto(f"runs/{run}?node=loser")
    expect(page.locator("#panel .pill")).to_have_text("Aborted")
    expect(button(page, "Retry this")).to_have_count(0)


def test_the_timeline_marks_waits_and_sorts_by_time_and_cost(stage, page):
    run = run_priced(stage, step("free"), step("dear", "priced"), step("ask", "asker", "Which?"))
    page.goto(f"runs/{run}/timeline")
    expect(page.locator(".timeline .name")).to_have_text(["free", "dear", "ask"])
    expect(page.locator(".timeline a:has(.wait) .name")).to_have_text(["ask"])
    page.get_by_role("link", name="Costliest first").click()
    expect(page.locator(".timeline .name").first).to_have_text("dear")
    page.get_by_role("link", name="Longest first").click()
    longest = sorted(stage.runs.view(run).nodes, key=lambda node: -node.seconds)
    expect(page.locator(".timeline .name")).to_have_text([node.id for node in longest])


def test_the_list_puts_what_needs_a_person_first_and_keeps_its_place(stage, page):
    agents = {"quick": lambda turn: "done"}
    stage.run(step("ask", "asker", "Which one?"), label="Oldest")
    for number in range(16):
        stage.run(step("a", "quick"), name=f"r{number % 2}", agents=agents, inputs={"ticket": f"SHOP-{number}."})
    page.set_viewport_size({"width": 1280, "height": 400})
    page.goto("")
    expect(page.locator(".runs li").first).to_contain_text("Waiting for your answer at ask: Which one?")
    page.get_by_label("Recipe").select_option("r1")
    expect(page.locator(".runs li")).to_have_count(8)
    last = page.locator(".runs a").last
    last.scroll_into_view_if_needed()
    top = page.evaluate("scrollY")
    last.click()
    expect(status(page)).to_have_text("Completed")
    page.go_back()
    expect(last).to_be_focused()
    assert page.evaluate("scrollY") == top > 0
    expect(page.get_by_label("Recipe")).to_have_value("r1")
    page.get_by_label("Search runs").fill("shop-13.")
    expect(page.locator(".runs li")).to_have_count(1)


@pytest.mark.parametrize("name", ["chart.png", "chart.svg"])
def test_an_image_is_seen_and_downloaded_and_a_missing_artifact_is_called_missing(stage, page, name):
    svg = b'<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>'
    content = svg if name.endswith("svg") else base64.b64decode(PIXEL)
    run = stage.run(step("a", artifacts={"chart": stage.scratch.write(name, content), "notes": "never.md"}))
    page.goto(f"runs/{run}/artifacts")
    expect(page.locator(".picture")).to_have_js_property("naturalWidth", 1)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert (download.value.suggested_filename, download.value.path().read_bytes()) == (name, content)
    page.get_by_role("link", name="notes missing").click()
    expect(page.get_by_text("This file is missing")).to_be_visible()


def test_statistics_have_a_bar_for_each_run(stage, page):
    for failing in ((), {"a#@1"}, ()):
        run_priced(stage, step("a", "priced"), failing=failing)
    page.goto("")
    page.get_by_role("link", name="Statistics", exact=True).click()
    expect(page.get_by_label("Cost of each run").locator("a")).to_have_class(["completed", "failed", "completed"])
    expect(page.locator("tbody tr")).to_contain_text("1 of 3")
    page.locator(".chart .failed").first.click()
    expect(status(page)).to_have_text("Failed")
