"""The real coding agents, through the `wfc` command, as an ordinary user."""

import json

import pytest

from tests.sandbox import command_lines
from tests.sandbox.stubborn import Stubborn
from tests.support.confinement import git, start_repository
from tests.support.model_server import Mcp, Shell, Signal
from tests.support.real_agents import install_agent
from tests.support.real_agents import model as model
from tests.support.recipes import recipe, step
from tests.support.scratch import until

pytestmark = pytest.mark.slow


@pytest.fixture(params=["opencode", "claude", *(pytest.param(n, marks=pytest.mark.sweep) for n in ("codex", "gemini"))])
def agent(request, user, model):
    install_agent(user, request.param, model)
    return request.param


def run_line(line):
    def move(request):
        if "run_shell_command" in request.tools and line.endswith(" &"):  # Gemini hangs up on a line's other jobs.
            return Shell(line.removesuffix(" &"), {"is_background": True})
        return Mcp("run_command", {"command": line}) if "run_command" in request.tools else Shell(line)

    return move


def last_result(request):
    """All the text since the model last spoke."""
    entries = next(request.body[key] for key in ("messages", "input", "contents") if key in request.body)
    own = [n for n, each in enumerate(entries) if each.get("role") in ("assistant", "model") or "arguments" in each]
    return "\n".join(strings_in(entries[own[-1] + 1 :]))


def strings_in(value):
    if isinstance(value, str):
        return [value.replace("\\n", "\n")]
    if isinstance(value, dict):  # A call's id holds every digit sooner or later.
        value = [part for key, part in value.items() if not key.endswith("id")]
    return [text for part in value for text in strings_in(part)] if isinstance(value, list) else []


def test_a_round_of_coding_needs_no_rule_and_no_pause(agent, user, model):
    user.write("a.workflow.json", recipe(step("code", "Do the round.", "wf-coder")))
    command_lines.set_up(user)
    if agent == "codex":  # The project's Node may be too old for it.
        command = [str((user.bin / name).resolve()) for name in ("node", "codex-acp")]
        user.write(user.home / ".config/wfc/wfc.toml", f"[backends.codex]\ncommand = {json.dumps(command)}")
    if agent == "gemini":  # After 30 calls it asks another model whether it is looping, which no script can answer.
        settings = json.loads((file := user.home / ".gemini/settings.json").read_text())
        user.write(file, settings | {"model": settings["model"] | {"disableLoopDetection": True}})
    model.script("Do the round", *(run_line(line) for line, _ in command_lines.LINES), Signal("success"), "Done.")

    done = user.collect(user.start("run", "a.workflow.json", "--json"), 900)

    run = json.loads(done.stdout)
    assert (run["status"], run["summary"]["blocked"]) == ("completed", []), done.stderr[-2000:]
    results = zip(command_lines.LINES, map(last_result, model.requests[1:]), strict=False)
    assert [(line, result) for (line, expected), result in results if expected not in result] == []
    assert len(command_lines.LINES) >= 60 and not model.unplayed()
    assert git(user, "log", "-1", "--format=%s") == "Add the notes" and git(user, "status", "--porcelain") == ""


def test_each_line_goes_where_its_rules_send_it(agent, user, model, serve):
    host = serve().host
    user.write(user.home / "notes", "the private words")
    user.write("a.workflow.json", recipe(step("code", "Do the task.", "wf-coder")))
    user.write("wfc.toml", '[permissions]\nallow = ["shell:sh peek.sh*"]\ndeny = ["shell:touch denied"]')
    user.write("peek.sh", 'cat ~/notes > "$1"')
    start_repository(user)
    user.env |= {"SERVICE_TOKEN": "the private words", "NO_PROXY": "127.0.0.1,127.0.0.2,localhost"}
    fetch, request = run_line(f"curl -s http://{host} > fetched"), Mcp("request_access", {"host": host})
    lines = ["bash peek.sh confined; env > variables", "sh peek.sh allowed", "sh peek.sh mixed; id", "touch denied"]
    model.script("Do the task", *map(run_line, [*lines, "cat ~/notes"]), fetch, request)

    paused = user.json("run", "a.workflow.json")

    assert [pause["reason"] for pause in paused["pauses"]] == ["permission"] and host in paused["pauses"][0]["message"]
    files = {name: (user.root / name).read_text() for name in ("confined", "allowed", "mixed", "variables", "fetched")}
    assert [name for name, text in files.items() if "words" in text or "dummy" in text] == ["allowed"]
    assert not (user.root / "denied").exists() and "is hidden from the sandbox" in model.requests[-1].text

    outside = "cat ~/notes > granted"
    model.script("Do the task", request, fetch, Mcp("request_access", {"command": outside}))
    assert user.json("allow", paused["id"])["status"] == "paused"
    model.script(
        "Do the task", Mcp("request_access", {"command": outside}), run_line(outside), Signal("success"), "Done."
    )
    run = user.json("allow", paused["id"], "--once")

    assert run["status"] == "completed" and (user.root / "fetched").read_text() == "the host's words"
    assert (user.root / "granted").read_text() == "the private words"
    assert [each["rule"] for each in run["summary"]["blocked"]] == [f"fs_read:{user.home}/notes", f"net:{host}"]


def test_a_bundled_reviewer_has_a_shell_that_writes_only_its_report(agent, user, model):
    review = step("review", "Judge it.", "wf-design-reviewer", artifacts={"report": "out/review.md"})
    user.write("a.workflow.json", recipe(review))
    start_repository(user)
    lines = ["echo changed > README.md; touch stray", "git log --format=%s | tr a-z A-Z > out/review.md"]
    model.script("Judge it", *map(run_line, lines), Signal("success"), "Judged.")

    run = user.json("run", "a.workflow.json")

    log = user.wfc("logs", run["id"]).stdout
    assert run["status"] == "completed" and lines[0] in log and "Read-only file system" in log
    assert git(user, "status", "--porcelain", "-uall") == "?? out/review.md"
    assert (user.root / "out/review.md").read_text() == "FIRST\n"


def test_a_crash_and_a_cancel_end_what_its_commands_started(agent, user, model):
    stubborn = Stubborn(user)
    user.write("a.workflow.json", recipe(step("code", "Serve it.", "wf-coder")))
    start_repository(user)
    model.script("Serve it", *[run_line(f"{stubborn.line}; sleep 300")] * 2)
    running = user.start("run", "a.workflow.json")
    first = stubborn.wait()
    running.kill()
    running.wait()

    resumed = user.start("resume", stubborn.run_id())
    until(lambda: not model.unplayed(), 120)
    assert set(stubborn.wait()).isdisjoint(first)
    assert user.json("cancel", stubborn.run_id())["status"] == "aborted"

    user.collect(resumed)
    stubborn.assert_gone()


def test_with_no_sandbox_it_asks(agent, user, model):
    (user.bin / "bwrap").unlink()
    user.write("a.workflow.json", recipe(step("code", "Do the task.", "wf-coder")))
    user.write("wfc.toml", '[permissions]\ndeny = ["shell:git push *"]')  # Or Codex would use its own sandbox.
    start_repository(user)
    model.script("Do the task", run_line("touch ran"))

    assert user.json("run", "a.workflow.json")["pauses"][0]["reason"] == "permission"
    assert not (user.root / "ran").exists()
