import json
import sys

import pytest

from wfc_runtime.messages import Access, Answer, Failed, Faulted, Finished, Suspended
from wfc_runtime.system import processes


@pytest.fixture
def run(steps):
    def run(command, text="", settings="", **fields):
        steps.scratch.write("wfc.toml", f"[agents.worker]\ncommand = {json.dumps(command)}\n{settings}")
        return steps.turn(text, **fields)

    return run


def signalling(content):
    return f"echo out; printf '%s' '{content}' > \"$WFC_SIGNAL\"; exit 3"


def test_the_prompt_goes_in_exactly_and_the_output_comes_back(run, steps):
    result = run("cat; echo trouble >&2", "  héllo $HOME\n\nthere\n\n")

    assert result == Finished("  héllo $HOME\n\nthere", "success", exit_code=0)
    assert steps.context.logged == [("stderr", "trouble\n")]


def test_a_program_need_not_read_a_large_prompt(run):
    assert run(["true"], "x" * 1_000_000) == Finished("", "success", exit_code=0)


def test_it_learns_where_it_stands(run, steps, scratch, monkeypatch):
    monkeypatch.setenv("WFC_EFFORT", "that of a run which started this one")
    line = 'echo "$WFC_RUN_ID|$WFC_NODE_ID|$WFC_ITERATIONS|${WFC_MODEL-none}|${WFC_EFFORT-none}|${WFC_DB-none}|$(pwd)"'
    expected = f"{steps.context.site.run_id}|a|2.1|big|none|none|{scratch.root}"
    assert run(line, iterations=(2, 1), model="big").output == expected


def test_a_failure_signals_an_error_unless_told_to_continue(run):
    line = "echo 2 failed; echo why >&2; exit 1"
    assert run(line) == Finished("2 failed", "error", f"`{line}` exited with code 1: why", exit_code=1)
    assert run(line, settings='on_failure = "continue"') == Finished("2 failed", exit_code=1)


def test_the_signal_file_replaces_the_exit_code(run, steps):
    asked = run(signalling('\ufeff{"severity": "warning", "message": "Sure?"}'))
    assert asked == Finished("out", "warning", "Sure?", exit_code=3)
    assert run(signalling('{"severity": "info", "message": "Halfway"}')) == Finished("out", exit_code=3)
    assert steps.context.signals == [("info", "Halfway")]
    assert run(signalling(r'{"severity": "success", "message": "Cut short \ud83d"}')).severity == "success"


@pytest.mark.parametrize("line", [*map(signalling, ("", "{", "[]", '{"severity": "fine"}')), 'mkdir "$WFC_SIGNAL"'])
def test_a_bad_signal_file_fails_the_step(run, line):
    result = run(line)
    assert isinstance(result, Failed) and "bad signal file" in result.message


@pytest.mark.parametrize("command", ["no-such-program", ["no-such-program"], "./wfc.toml", ["a\0b"]])
def test_a_program_that_cannot_start_fails_even_when_told_to_continue(run, command):
    result = run(command, settings='on_failure = "continue"')
    assert isinstance(result, Failed) and "could not start" in result.message


def test_death_by_a_signal_is_a_fault(run):
    assert isinstance(run("kill -9 $$"), Faulted)


def test_output_past_the_limit_fails_the_step(run, monkeypatch):
    monkeypatch.setattr(processes, "MAX_OUTPUT_BYTES", 1000)
    result = run([sys.executable, "-S", "-c", "print('x' * 2_000_000)"])
    assert isinstance(result, Failed) and "wrote more than" in result.message


def test_a_rule_can_hold_back_a_program_that_a_person_named(run, scratch):
    assert run("touch a", settings='[permissions]\ndeny = ["shell:rm *"]').severity == "success"
    assert isinstance(run("true && rm a", settings='[permissions]\ndeny = ["shell:rm *"]'), Failed)
    assert isinstance(run(["rm", "a"], settings='[permissions]\nask = ["shell:rm *"]'), Suspended)
    assert (scratch.root / "a").exists()


def test_a_program_that_a_model_brought_in_needs_permission(run):
    access = Access("shell", "echo hi", prefixes=("echo *",))
    assert run("echo hi", vetted=False).access == access
    assert run("echo hi", vetted=False, answers=(Answer(access, True),)).output == "hi"
    assert isinstance(run("echo hi", vetted=False, answers=(Answer(access, False),)), Failed)
    assert run("echo hi", vetted=False, settings='[permissions]\nallow = ["shell:echo *"]').output == "hi"
