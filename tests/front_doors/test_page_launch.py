"""Starting a run from the page, in real Chromium."""

import pytest
from playwright.sync_api import expect

from tests.front_doors.browser import button, status
from tests.front_doors.stage import recipe, step

pytestmark = pytest.mark.slow


def test_a_run_is_started_with_a_form_made_from_its_inputs(stage, page):
    greet = recipe(step("say", prompt="Hello, {{action}}"), inputs={"action": "Whom to greet"})
    stage.scratch.write(".kiro/workflows/greet.workflow.json", greet)
    page.goto("")
    page.get_by_role("link", name="Start a run").click()
    page.get_by_label("Whom to greet").fill("wörld\nand all")
    page.get_by_label("Label").fill("From the page")
    button(page, "Start the run").dblclick()
    expect(status(page)).to_have_text("Completed")
    expect(page.locator("h1")).to_have_text("From the page")
    expect(page.locator(".output")).to_have_text("Hello, wörld\nand all")
    assert len(stage.runs.listing()) == 1


def test_a_refusal_is_shown_beside_what_was_typed(stage, page):
    stage.scratch.write(".kiro/workflows/broken.workflow.json", "{")
    page.goto("new")
    expect(page.locator(".refusal")).to_contain_text("not valid (line 1)")
    page.get_by_role("link", name="investigate").click()
    page.get_by_label("question").fill("Why?")
    button(page, "Start the run").click()
    expect(page.locator("output")).to_contain_text("no coding agent is installed")
    page.evaluate("page.dataset.version = 'old'")  # So that the next poll patches the page.
    expect(page.locator("#page")).not_to_have_attribute("data-version", "old")
    expect(page.locator("output")).to_contain_text("no coding agent is installed")
    expect(page.get_by_label("question")).to_have_value("Why?")
    assert not stage.runs.listing()
