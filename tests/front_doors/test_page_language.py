"""The kinds of node that `.wfc` recipes add, on the page in real Chromium."""

import pytest
from playwright.sync_api import expect

from tests.front_doors.browser import button, link, status
from tests.front_doors.recipes import TICKETS, run_recipe
from tests.front_doors.stage import recipe, step

pytestmark = pytest.mark.slow


def test_the_item_that_gave_up_is_found_and_the_approval_is_answered_beside_its_diff(stage, page):
    page.goto(f"runs/{run_recipe(stage, TICKETS)}")
    approval = page.locator("#notices section").first
    expect(approval).to_contain_text("2 are done. Push?")
    expect(approval.locator(".patch .added td:last-child")).to_have_text(["+SHOP-1", "+SHOP-3"])
    expect(page.locator("#caveats")).to_contain_text("SHOP-2")
    expect(page.locator(".canvas .block")).to_have_text(["SHOP-3", "case main", "case staging", "finally"])
    expect(page.locator("#box-celebrate")).to_contain_text("only when each.failed == 0")
    page.locator("#box-each .chips .failed").first.click()
    expect(page.locator("#panel tr.current")).to_contain_text("#2 SHOP-2")
    expect(page.locator("#box-tests")).to_contain_text("exit 1")
    page.locator("#box-review a").click()
    expect(page.locator("#result")).to_contain_text('"notes": "it reads well"')
    page.get_by_label("Comment").fill("one is left")
    page.reload()
    button(page, "Approve: staging").click()
    expect(status(page)).to_have_text("Completed with caveats")
    page.locator("#box-stage a").click()
    expect(page.locator("#panel .output")).to_contain_text("one is left")
    expect(page.locator("#box-where > div > a")).to_contain_text("chose staging")
    link(page, "Summary").click()
    expect(page.locator("#items-each tbody tr")).to_contain_text(["SHOP-1", "SHOP-2", "SHOP-3"])


def test_an_approval_is_rejected_with_a_reason(stage, page):
    page.goto(f"runs/{run_recipe(stage, TICKETS)}")
    page.get_by_label("Comment").fill("not on a Friday")
    button(page, "Reject").click()
    expect(status(page)).to_have_text("Failed")
    expect(page.locator("#notices .failed").first).to_contain_text("rejected: not on a Friday")
    expect(page.locator("#box-report > .completed")).to_be_visible()


def test_a_cancel_can_skip_the_clean_up(stage, page):
    run = run_recipe(stage, TICKETS)
    page.goto(f"runs/{run}")
    button(page, "Cancel").click()
    button(page, "Cancel, and skip finally").click()
    expect(page.locator("#cancelled")).to_contain_text("on the page, at 20")
    assert stage.reaches(run, "aborted").nodes[-1].status == "skipped"


def test_the_launch_form_follows_the_inputs_types(stage, page):
    inputs = {
        "size": {"enum": ["small", "large"]},
        "count": {"type": "integer", "default": 3},
        "loud": {"type": "boolean", "default": False},
        "names": {"type": "array", "items": "string"},
    }
    say = step("say", prompt="{{size}} {{count}} {{loud}} {{names}}")
    stage.scratch.write(".kiro/workflows/typed.wfc.json", recipe(say, inputs=inputs))
    page.goto("new")
    page.locator("#field-size select").select_option("large")
    page.locator("#field-names textarea").fill("[1]")
    button(page, "Start the run").click()
    expect(page.locator("output")).to_contain_text("names")
    page.locator("#field-names textarea").fill('["a"]')
    button(page, "Start the run").click()
    expect(page.locator(".output")).to_have_text('large 3 false ["a"]')
