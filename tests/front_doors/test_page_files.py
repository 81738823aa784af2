"""What a run changed, and going back, on the page in real Chromium."""

import pytest
from playwright.sync_api import expect

from tests.front_doors.browser import button, link, status
from tests.front_doors.recipes import RIVALS, THREE_STEPS, notes, run_recipe, write_recipe
from tests.front_doors.stage import step

pytestmark = pytest.mark.slow


def test_diffs_are_shown_for_the_run_and_for_each_step(stage, page):
    page.goto(f"runs/{stage.edit_files()}/files")
    headers = page.locator(".change header")
    expect(headers).to_contain_text(["Deleted gone.txt", "Renamed old.txt → new.txt", "Modified notes.txt"])
    expect(page.locator(".patch .added td")).to_have_text(["", "2", "+second"])
    expect(page.locator(".patch .removed")).to_contain_text("-short-lived")
    page.get_by_label("Changes of").select_option(label="write")
    expect(headers).to_have_text(["Modified notes.txt +1"])
    link(page, "Workflow").click()
    link(page, "Changes").click()
    expect(headers).to_contain_text(["gone.txt", "new.txt"])


def test_outside_git_the_tab_says_why_there_is_no_diff(stage, page):
    page.goto(f"runs/{stage.run(step('a'))}/files")
    expect(page.locator(".empty")).to_contain_text("git")


def test_undo_does_what_its_preview_showed_and_nothing_else(stage, page):
    page.goto(f"runs/{stage.edit_files()}/files")
    link(page, "Undo…").click()
    expect(page.locator(".output")).to_contain_text("gone.txt")
    notes = stage.root / "notes.txt"

    def edit_first(route):  # Any earlier, and the page might show the new preview before the press.
        notes.write_text("a person's own edit\n")
        route.continue_()

    page.route("**/back", edit_first, times=1)
    button(page, "Undo").click()
    expect(page.locator("#toast")).to_contain_text("changed since that preview")
    expect(page.locator(".output")).to_contain_text("Someone else has changed these too")
    expect(button(page, "Undo")).to_have_count(0)
    notes.write_text("first\nsecond\n")
    page.reload()
    button(page, "Undo").click()
    expect(page.locator("#toast")).to_have_text("The changes are undone.")
    assert notes.read_text() == "first\n" and (stage.root / "gone.txt").exists()
    link(page, "Files 3").click()
    link(page, "Redo…").click()
    button(page, "Redo").click()
    expect(page.locator("#toast")).to_have_text("The changes are put back.")
    assert notes.read_text() == "first\nsecond\n"


def test_a_rerun_does_what_its_preview_showed(stage, page):
    old = run_recipe(stage, THREE_STEPS)
    page.goto(f"runs/{old}")
    link(page, "Rerun…").click()
    expect(page.locator(".output")).to_contain_text("No step differs")
    expect(button(page, "Rerun")).to_have_count(0)
    page.goto(f"runs/{old}?node=three")
    link(page, "Rerun from here…").click()
    expect(page.locator(".output")).to_contain_text("Reuses 2 steps")
    write_recipe(stage, THREE_STEPS.replace("echo two", "echo 2"))
    button(page, "Rerun").click()
    expect(page.locator("#toast")).to_contain_text("changed since that preview")
    expect(page.locator(".output")).to_contain_text("Reuses 1 step")
    button(page, "Rerun").click()
    expect(link(page, f"A rerun of {old}")).to_be_visible()
    expect(status(page)).to_have_text("Completed")
    expect(page.locator("#box-one")).to_contain_text("reused")
    assert notes(stage) == ["first", "one", "2", "three"]


def test_a_rerun_that_would_lose_an_edit_is_offered_a_worktree(stage, page):
    old = run_recipe(stage, THREE_STEPS)
    stage.scratch.write("notes.txt", "mine\n")
    page.goto(f"runs/{old}/back?way=rerun&node=two")
    expect(page.locator(".output")).to_contain_text("Someone else has changed these too")
    expect(button(page, "Rerun")).to_have_count(0)
    link(page, "Rerun in a new worktree…").click()
    button(page, "Rerun").click()
    expect(link(page, f"A rerun of {old}")).to_be_visible()
    expect(status(page)).to_have_text("Completed")
    assert notes(stage) == ["mine"]


def test_a_conflict_is_settled_beside_the_copys_diff(stage, page):
    run = run_recipe(stage, RIVALS)
    page.goto("")
    expect(page.locator("main")).to_contain_text("Changes conflict at both: right conflicts in notes.txt")
    page.goto(f"runs/{run}")
    expect(page.locator("#notices .patch .added td:last-child")).to_have_text(["+right"])
    button(page, "Keep the copy's").click()
    expect(status(page)).to_have_text("Completed")
    assert notes(stage) == ["right"]


def test_a_worktrees_changes_are_applied(stage, page):
    run = run_recipe(stage, THREE_STEPS, "--worktree")
    assert f"wfc apply {run}" in stage.scratch.wfc("status", run).stdout
    page.goto(f"runs/{run}/files")
    link(page, "Apply…").click()
    expect(page.locator(".output")).to_contain_text(f"Into {stage.root}")
    assert notes(stage) == ["first"]
    button(page, "Apply").click()
    expect(page.locator("#toast")).to_have_text("The changes are applied.")
    assert notes(stage) == ["first", "one", "two", "three"]
