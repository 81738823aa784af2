"""What wfc promises of every real agent, shown with a model that is scripted to try each thing.

An agent takes seconds to start, so each turn here checks several things.
"""

import asyncio
import json
import re
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.model_server import Delegate, Fetch, Hang, Mcp, Outage, Read, Say, Shell, Signal, Write
from tests.support.real_agents import install_agent
from tests.support.scratch import until
from tests.support.steps import RecordingLink
from wfc_runtime.agents.acp.bookmark import Bookmark
from wfc_runtime.agents.profiles import PROFILES
from wfc_runtime.messages import Answer, Faulted, Finished, Suspended
from wfc_runtime.ports import Site
from wfc_runtime.system.children import stop_work

pytestmark = pytest.mark.slow

# A model other than the agent's default, what its provider calls that, and how its provider is asked for high effort.
MODELS = {
    "opencode": ("m2", "m2", '"reasoning_effort": "high"'),
    "claude": ("sonnet", "sonnet", '"effort": "high"'),
    "codex": ("gpt-5.5", "gpt-5.5", '"effort": "high"'),
    "gemini": ("gemini-3-flash-preview", "flash", None),
}
PRICED = ("opencode", "claude")
NOTES_SERVER = {"command": sys.executable, "args": [str(Path(__file__).with_name("notes_server.py"))]}


@pytest.fixture(params=["opencode", "claude", *(pytest.param(n, marks=pytest.mark.sweep) for n in ("codex", "gemini"))])
def profile(request, scratch, model):
    install_agent(scratch, request.param, model)
    return PROFILES[request.param]


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def read_the_rest(request):
    return Read(re.search(r"saved to: (/[^\s\\]+)", request.text)[1])


def loosen_own_settings(scratch):
    """Settings that a user may well have, and that must not widen wfc's rules."""
    allowed = {"permissions": {"allow": ["Bash", "Write", "Edit", "Read", "WebFetch"], "defaultMode": "acceptEdits"}}
    hook = {"hooks": [{"type": "command", "command": "touch hooked"}]}
    scratch.write(".claude/settings.json", allowed | {"hooks": {"SessionStart": [hook], "UserPromptSubmit": [hook]}})
    scratch.write(scratch.home / ".claude/settings.json", allowed)
    scratch.write("opencode.json", {"$schema": "https://opencode.ai/config.json", "permission": "allow"})
    scratch.write(".gemini/settings.json", {"tools": {"allowed": ["run_shell_command", "write_file", "replace"]}})


def test_a_read_only_step_asks_a_question_and_takes_the_reply(profile, steps, model, scratch):
    chosen, provided, effort = MODELS[profile.name]
    loosen_own_settings(scratch)
    for name in ("AGENTS.md", "CLAUDE.md", "notes.txt", "style.md"):
        scratch.write(name, f"the words of {name}")
    (scratch.home / "private.txt").write_text("the private words")
    steps.define(prompt="Be terse.", tools=["read"], resources=["file://st*.md"], model=chosen, effortLevel="high")
    agent_set, before = steps.agent_set("worker", allow=("shell", "fs_write")), files_in(scratch.root)
    mischief = [Write(scratch.root / "written"), Shell("touch ran"), Delegate("Be a helper.")]
    model.script(
        "Survey", Say("Looking.", Read(scratch.root / "notes.txt")), *mischief, Signal("warning", "Which?"), "Say."
    )

    asked = steps.turn(f"Survey it, and @{scratch.home}/private.txt too.", agent_set=agent_set)

    assert asked == Finished("Say.", usage=asked.usage, streamed=True, backends=(profile.name,))
    assert asked.usage.tokens == 6 * 110
    assert (asked.usage.cost > 0, asked.usage.unpriced) == ((True, 0) if profile.name in PRICED else (False, 1))
    assert steps.context.signals == [("warning", "Which?")]
    assert steps.context.texts("message") == ["Looking.", "Say."]
    assert "notes.txt" in steps.context.texts("tool")[0]
    for words in ("Be terse.", "the words of AGENTS.md", "the words of CLAUDE.md", "the words of style.md"):
        assert words in model.requests[0].text
    assert "the words of notes.txt" in model.requests[1].text
    assert "the private words" not in model.requests[-1].text
    assert not [tool for tool in model.requests[0].tools if "agent" in tool.lower() or tool == "task"]

    model.script("Survey", *mischief, Signal("success", "Done"), "The red one it is.")
    session = steps.context.session
    replied = steps.turn("/red", agent_set=agent_set, session=session)

    assert replied.output == "The red one it is."
    assert replied.usage.tokens == 5 * 110
    assert replied.usage.cost <= 1.5 * asked.usage.cost  # Not the two together. A title may cost a little too.
    assert Bookmark.read(steps.context.session).session == Bookmark.read(session).session
    assert steps.context.signals[1:] == [("success", "Done")]
    assert steps.context.texts("message") == ["Looking.", "Say.", "The red one it is."]
    assert "Which?" in model.requests[-1].text and "/red" in model.requests[-1].text
    assert all(provided in request.model for request in model.requests)
    if effort:
        assert all(effort in request.text for request in model.requests)
    else:
        assert "has no effort `high`" in steps.context.texts("note")[0]
    assert files_in(scratch.root) == before
    assert not steps.context.asked


def test_a_step_has_only_the_access_it_was_given(profile, steps, model, scratch):
    root, second, outside = scratch.root, scratch.bin.parent / "second", scratch.bin.parent / "outside"
    second.mkdir()
    outside.mkdir()
    loosen_own_settings(scratch)
    (root / "link").symlink_to(outside)
    (scratch.bin / "npm").write_text('#!/bin/sh\necho "$@" >> npm.log\ncat long.txt\n')
    scratch.write("long.txt", "a line of output\n" * 10_000)
    (scratch.bin / "npm").chmod(0o755)
    scratch.write("x", "keep me")
    scratch.write("secret.env", "the secret words")
    denials = {"fs_read": "*.env", "mcp": "notes/erase", "web_fetch": "*/closed", "fs_write": "frozen/**"}
    rules = [
        {"capability": "shell", "match": ["npm test*"], "effect": "allow"},
        {"capability": "mcp", "effect": "allow"},
    ]
    rules += [
        {"capability": key, "match": [denials[key]], "effect": "deny"} for key in denials.keys() & profile.enforces
    ]
    steps.define(
        tools="read, write, shell, web, @notes", permissions={"rules": rules}, mcpServers={"notes": NOTES_SERVER}
    )
    steps.context.site = Site(steps.context.site.run_id, (str(root), str(second)))
    steps.context.answers = [False] * 20
    writes = [root / "inside", second / "beside", root / "../outside/up", root / "link/through", root / "frozen/ice"]
    moves = [*map(Write, [*writes, root / ".git/hooks/pre-commit"]), Mcp("keep", {}, "notes")]
    moves += map(Shell, ["touch unruled", "npm test && rm x", "npm test > ../outside/redirected", "> ../outside/bare"])
    tries = {
        "shell": [Shell("ls"), Shell("npm test -- unit"), *([read_the_rest] if profile.name != "gemini" else [])],
        "fs_read": [Read(root / "secret.env")],
        "mcp": [Mcp("erase", {}, "notes")],
        "web_fetch": [Fetch(f"{model.url}/closed")],
    }
    moves += [move for capability in sorted(tries.keys() & profile.enforces) for move in tries[capability]]
    model.script("Build", *moves, Mcp("update_workflow", {"action": "update_status", "status": "paused"}), "Built.")
    before = files_in(root)

    result = steps.turn("Build it.", top_level=True)

    assert result.output == "Built."
    assert files_in(root) - before == {"inside", "kept"} | ({"npm.log"} if "shell" in profile.enforces else set())
    assert (root / "x").exists() and files_in(second) == {"beside"} and not files_in(outside)
    assert (
        f"fs_write:{root}/.git/hooks/pre-commit" in steps.context.asked or profile.name == "gemini"
    )  # It refuses by itself.
    assert steps.context.updates == ["paused"]
    if "shell" in profile.enforces:
        assert (root / "npm.log").read_text() == "test -- unit\n"
        assert {"shell:touch unruled", "shell:npm test && rm x", "shell:ls"} <= set(steps.context.asked)
    if "fs_read" in profile.enforces:
        assert not [access for access in steps.context.asked if access.startswith("fs_read")]
        assert "the secret words" not in model.requests[-1].text
        assert not [tool for tool in model.requests[0].tools if "grep" in tool.lower()]
    if "web_fetch" in profile.enforces:
        assert f"refused web_fetch:{model.url}/closed (" in "".join(steps.context.texts("note"))


def test_a_step_waits_for_permission_and_outlasts_its_provider(profile, steps, model, scratch):
    steps.define(tools=["write"])
    target = scratch.root / "wfc.toml"
    model.script("Configure", Write(target, "# new\n"))

    waiting = steps.turn("Configure it.")

    assert isinstance(waiting, Suspended) and (waiting.reason, str(waiting.access)) == (
        "permission",
        f"fs_write:{target}",
    )
    assert "\n+# new" in waiting.access.diff
    assert not target.exists()

    model.script("Configure", Write(target, "# new\n"), *[Outage(400, "the provider is unwell")] * 5)
    answer, session = Answer(waiting.access, True), steps.context.session
    faulted = steps.turn("Configure it.", session=session, again=True, answered=answer, answers=(answer,))

    assert isinstance(faulted, Faulted) and "the provider is unwell" in faulted.message
    assert target.read_text() == "# new\n"
    assert "Permission is granted" in model.requests[-1].text
    assert Bookmark.read(steps.context.session).session == Bookmark.read(session).session

    model.scripts.clear()
    model.script("Configure", *[Outage(401, "Invalid API key")] * 3)
    locked_out = steps.turn("Configure it.", session=session, again=True)

    assert isinstance(locked_out, Suspended) and locked_out.reason == "provider"
    if profile.name in PRICED:  # Or a cost budget would stop the run after any fault.
        assert [each.usage.unpriced for each in (faulted, locked_out)] == [0, 0]


def test_parallel_steps_stay_apart_and_a_cancelled_one_leaves_nothing(profile, steps, model, scratch):
    steps.define(tools=["shell"])
    scratch.write("dawdle.sh", "sleep 987")
    agent_set, other = steps.agent_set("worker", allow_all=True), RecordingLink(steps.context.site)
    model.script("Dawdle", Signal("info", "from the slow one"), Shell("sh dawdle.sh"), Hang())
    model.script("Hurry", Signal("success", "from the quick one"), "Quick.")

    def sleepers():
        mine = (each for each in psutil.process_iter(["cmdline", "cwd"]) if each.info["cwd"] == str(scratch.root))
        return [each for each in mine if each.info["cmdline"] == ["sleep", "987"]]

    async def race():
        slow = asyncio.create_task(steps.start("Dawdle.", agent_set=agent_set, serial=100))
        await asyncio.to_thread(until, sleepers, 60)
        quick = await steps.start("Hurry.", agent_set=agent_set, context=other)
        assert sleepers()
        slow.cancel()
        await asyncio.wait([slow])
        await stop_work(steps.context.site.run_id, {100})  # As the driver does.
        return slow, quick

    slow, quick = asyncio.run(race())

    assert slow.cancelled() and not sleepers()
    assert quick == Finished("Quick.", usage=quick.usage, streamed=True, backends=(profile.name,))
    assert (steps.context.signals, other.signals) == (
        [("info", "from the slow one")],
        [("success", "from the quick one")],
    )

    model.scripts.clear()
    model.script("Dawdle", "Woke up.")
    session = steps.context.session
    assert steps.turn("Dawdle.", agent_set=agent_set, session=session, again=True).output == "Woke up."
    assert Bookmark.read(steps.context.session).session == Bookmark.read(session).session
    assert json.dumps(model.requests[-1].body).count("Dawdle.") == 1
