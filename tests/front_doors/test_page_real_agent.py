"""A real coding agent's requests are answered through the page, in real Chromium."""

import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.front_doors.browser import button, status
from tests.front_doors.stage import recipe, step
from tests.support.model_server import Mcp, Shell, Signal, Write
from tests.support.real_agents import install_agent

pytestmark = pytest.mark.slow

NOTES_SERVER = {"command": sys.executable, "args": [str(Path(__file__).parents[1] / "agents/notes_server.py")]}


@pytest.mark.parametrize("backend", ["opencode", "claude"])
def test_a_command_an_edit_and_an_mcp_call_are_seen_and_allowed(stage, page, model, backend):
    scratch = stage.scratch
    install_agent(scratch, backend, model)
    scratch.write("wfc.toml", '[permissions]\nask = ["shell:ls *", "fs_write:plan.md", "mcp:notes/*"]')
    worker = {"name": "worker", "prompt": "Work.", "tools": ["read", "write", "shell", "@notes"]}
    scratch.write(".kiro/agents/worker.json", worker | {"mcpServers": {"notes": NOTES_SERVER}})
    calls = (
        Shell("ls no-such-file"),
        Write(scratch.root / "plan.md", "Ship it.\n"),
        Mcp("keep", {"why": "later"}, "notes"),
    )
    # A request ends the agent's turn, and the model makes its call again once that is answered.
    model.script("Get going", *(call for call in calls for _ in range(2)), Signal("success"), "Done.")
    paused = scratch.json("run", scratch.write("a.workflow.json", recipe(step("work", "worker", "Get going."))))

    page.goto(f"runs/{paused['id']}")
    notice = page.locator("#notices")
    expect(notice.locator(".subject")).to_have_text("shell ls no-such-file")
    button(page, "Allow once").click()
    expect(notice.locator(".patch .added").first).to_contain_text("+Ship it.", timeout=90_000)
    assert not (scratch.root / "plan.md").exists()
    button(page, "Allow").click()
    expect(notice).to_contain_text("notes/keep", timeout=90_000)
    expect(notice).to_contain_text('"why": "later"')
    button(page, "Allow all like it").click()
    expect(status(page)).to_have_text("Completed", timeout=90_000)

    assert (scratch.root / "plan.md").read_text() == "Ship it.\n" and (scratch.root / "kept").exists()
    expect(page.locator(".is-result", has_text="exit code 2")).to_contain_text("No such file")
    expect(page.locator(".is-edit .added").last).to_contain_text("+Ship it.")
    expect(page.locator(".is-debug")).to_have_count(0)
