"""What a run changed, and going back, on the page in real Chromium."""

from playwright.sync_api import expect

from tests.front_doors.browser import button
from tests.front_doors.stage import step


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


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
    notes.write_text("a person's own edit\n")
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
