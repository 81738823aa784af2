"""What a turn came to on the real agents, where each of them has a way to make one thing look like another."""

import time

import pytest

from tests.support.model_server import Ending, Outage, Read, Say, Shell, Signal, Write
from tests.support.real_agents import install_agent
from wfc_runtime.agents.acp.process import AgentProcess
from wfc_runtime.messages import Faulted, Suspended
from wfc_runtime.ports import Site

pytestmark = pytest.mark.slow

FULL_CONTEXT = {"usage": {"prompt_tokens": 199_000, "completion_tokens": 10, "total_tokens": 199_010}}


@pytest.fixture
def take_turn(steps, scratch, model):
    def take_turn(backend, *moves):
        if not (scratch.root / ".kiro").exists():
            install_agent(scratch, backend, model)
            steps.define(tools=["read", "write", "shell"])
        model.scripts.clear()
        model.script("", *moves)
        return steps.turn("Do it.", agent_set=steps.agent_set("worker", allow_all=True))

    return take_turn


def gemini_reply(text, reason):
    content = {"role": "model", "parts": [{"text": text}] if text else []}
    return Ending(text, {"candidates": [{"content": content, "finishReason": reason}]})


@pytest.mark.parametrize("backend", ["opencode", "claude", "gemini", pytest.param("codex", marks=pytest.mark.sweep)])
def test_the_log_has_results_and_edits_and_no_secret(backend, take_turn, steps, scratch):
    scratch.env["DEPLOY_TOKEN"] = "tok-0123456789"
    scratch.write("notes.txt", "one\ntwo\n")
    scratch.write("report.txt", "3 failed with tok-0123456789")
    notes = scratch.root / "notes.txt"
    moves = Shell("cat report.txt; exit 3"), Read(notes), Write(notes, "one\nthree\n"), Signal("success")

    assert take_turn(backend, *moves, "API Error: is handled now.").output == "API Error: is handled now."
    heading, output = steps.context.texts("result")[0].split("\n", 1)
    assert (
        heading == ("ok" if backend == "gemini" else "exit code 3") + ": cat report.txt; exit 3"
    )  # Gemini reports no code.
    assert "3 failed with [hidden]" in output and "tok-0123456789" not in repr(steps.context.logged)
    (edit,) = steps.context.texts("edit")
    assert f"+++ {notes}\n" in edit and "\n+three" in edit and ("\n-two" in edit or backend == "codex")
    assert not steps.context.texts("stderr")


def test_claude_waits_for_a_slow_command(take_turn, steps, model):
    steps.context.site = Site(steps.context.site.run_id, steps.context.site.roots, turn_timeout=7200)
    slow = Shell("sleep 3; echo $((6 * 7)) passed", {"timeout": 1000})

    assert take_turn("claude", slow, Shell(slow.command), "All pass.").output == "All pass."
    (bash,) = (tool for tool in model.requests[0].body["tools"] if tool["name"] == "Bash")
    assert "run_in_background" not in bash["input_schema"]["properties"]
    assert "7200000" in str(bash) and "1800000" in str(bash)
    timed_out, passed = steps.context.texts("result")
    assert "timed out" in timed_out and "background" not in timed_out and "42 passed" in passed


def test_claudes_stop_hook_is_a_note_and_not_the_answer(take_turn, steps, scratch):
    hook = {"type": "command", "command": """echo '{"systemMessage": "Remember to commit"}'"""}
    scratch.write(scratch.home / ".claude/settings.json", {"hooks": {"Stop": [{"hooks": [hook]}]}})

    assert take_turn("claude", "SHIP IT").output == "SHIP IT"
    assert any("Remember to commit" in note for note in steps.context.texts("note"))


def test_claude_is_throttled(take_turn):
    result = take_turn("claude", Outage(429, "Slow down"))
    assert isinstance(result, Suspended) and "throttled" in result.message and result.until


def test_opencode_keeps_an_answer_that_it_compacts_unless_the_work_goes_on(take_turn, scratch):
    answer = Ending("SHIP IT", FULL_CONTEXT)

    assert take_turn("opencode", answer, "Nothing is left to do.").output == "SHIP IT"
    assert take_turn("opencode", Signal("success"), answer, Signal("success"), "As I said.").output == "SHIP IT"
    assert take_turn("opencode", answer, Write(scratch.root / "more"), "Now it is done.").output == "Now it is done."


def test_opencode_does_not_sit_through_a_long_wait(take_turn, model):
    result = take_turn("opencode", Outage(429, "Slow down", {"retry-after": "7200"}))

    assert isinstance(result, Suspended) and "Slow down" in result.message
    assert result.until == pytest.approx(time.time() + 7200, abs=60)
    assert take_turn("opencode", Outage(429, "Slow down", {"retry-after": "3"}), "Done.").output == "Done."


def test_opencode_runs_an_allowed_call_even_if_the_answer_over_acp_is_lost(take_turn, scratch, monkeypatch):
    send = AgentProcess.send

    async def lose_answers(process, message):
        if "outcome" not in (message.get("result") or {}):
            await send(process, message)

    monkeypatch.setattr(AgentProcess, "send", lose_answers)

    assert take_turn("opencode", Shell("touch ran"), "Done.").output == "Done."
    assert (scratch.root / "ran").exists()


def test_gemini_has_no_answer_after_replies_that_it_rejected(take_turn, scratch):
    scratch.write("a.txt", "x")
    opening = "I'll start by reading the file."
    malformed, blocked = gemini_reply(opening, "MALFORMED_FUNCTION_CALL"), gemini_reply("", "SAFETY")

    assert isinstance(take_turn("gemini", *[malformed] * 4), Faulted)
    assert isinstance(take_turn("gemini", Say(opening, Read(scratch.root / "a.txt")), *[blocked] * 4), Faulted)
    assert take_turn("gemini", Read(scratch.root / "a.txt"), malformed, "The answer.").output == "The answer."
