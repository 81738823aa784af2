import inspect
import json
import shlex
import sys
from pathlib import Path

import psutil
import pytest

from tests.support import recipes
from wfc_compiler.errors import Refusal
from wfc_compiler.nodes import watch as watch_node
from wfc_runtime.messages import Failed, Polled, Suspended
from wfc_runtime.system import processes
from wfc_runtime.watches import handler_for

IDLE = '{"outcome": "idle", "cursor": null}'


def prints(text):
    return f"printf %s {shlex.quote(text)}"


def test_program_gets_its_cursor_config_and_roots_as_data(command_watch, scratch):
    own = {"pollIntervalSec": 10, "text": "$(touch ran) é", "deep": {"k": [1]}}
    watch = command_watch("cat > seen.json; " + prints('{"outcome": "idle", "cursor": {"n": 1}}'), **own)
    for cursor in (None, {"n": 1}):
        watch.poll()
        assert json.loads((scratch.root / "seen.json").read_bytes()) == {
            "cursor": cursor,
            "config": own,
            "workspacePath": str(scratch.root),
            "additionalDirectories": [str(scratch.home)],
        }
    assert not (scratch.root / "ran").exists()


def test_command_is_run_by_the_users_shell(command_watch, scratch, monkeypatch):
    monkeypatch.setenv("SHELL", str(scratch.bin / "bash"))
    result = command_watch("""printf '{"outcome": "new-activity", "cursor": 0, "payload": "%s"}' "$0" """).poll()
    assert result.payload == str(scratch.bin / "bash")


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        ('{"outcome": "idle", "cursor": [7], "payload": "unseen"}', Polled("idle", [7])),
        ('{"outcome": "new-activity", "cursor": 0, "payload": "é"}', Polled("new-activity", 0, "é")),
        ('{"outcome": "terminal-state", "cursor": null, "targetId": "T"}', Polled("terminal-state", None, "", "T")),
        (r'{"outcome": "new-activity", "cursor": 0, "payload": "cut \ud83d"}', Polled("new-activity", 0, "cut ?")),
        (r'{"outcome": "idle", "cursor": "\ud83d\ude00", "targetId": "\ud83d"}', Polled("idle", "😀", "", "?")),
        ('\ufeff{"outcome": "idle",\r\n "cursor": false, "payload": null, "extra": 1}\r\n', Polled("idle", False)),
    ],
)
def test_result(command_watch, printed, expected):
    assert command_watch(prints(printed)).poll() == expected


@pytest.mark.parametrize(
    ("printed", "cause"),
    [
        ("", "printed nothing"),
        ("Checking\x1b[2J " + IDLE, "Checking\\x1b[2J"),
        (IDLE + IDLE, "exactly one JSON object"),
        (r'{"outcome": "idle", "cursor": ["\ud83d"]}', "cursor that cannot be stored"),
        ('{"outcome": "idle", "cursor": NaN}', "cursor that cannot be stored"),
        ("[]", "Expected `object`"),
        ('{"outcome": "idle"}', "missing required field `cursor`"),
        ('{"outcome": "done", "cursor": 1}', "'done'"),
        ('{"outcome": "new-activity", "cursor": 1, "payload": {}}', "$.payload"),
        pytest.param('{"outcome": "idle", "cursor": ' + "[" * 50_000, "exactly one JSON object", id="deep"),
    ],
)
def test_bad_result_fails_the_watch(command_watch, printed, cause):
    result = command_watch(prints(printed)).poll()
    assert isinstance(result, Failed) and cause in result.message


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("echo no such ticket >&2; exit 2", "rejected its input (exit 2): no such ticket"),
        ("./plain.txt", "could not be executed"),
        ("no-such-program", "was not found"),
        ("echo \0", "could not start"),
    ],
)
def test_hopeless_command_fails_the_watch(command_watch, scratch, command, cause):
    scratch.write("plain.txt", "")
    result = command_watch(command).poll()
    assert isinstance(result, Failed) and cause in result.message


@pytest.mark.parametrize("ending", ["exit 1", "exit 125", "kill -9 $$"])
def test_other_endings_are_idle_with_the_old_cursor(command_watch, ending):
    watch = command_watch(prints('{"outcome": "new-activity", "cursor": 2}') + f"; echo busy >&2; {ending}")
    watch.cursor = 1
    assert watch.poll() == Polled("idle", 1)
    assert watch.logged[0] == ("stderr", "busy") and "counts as idle" in watch.logged[1][1]


def test_timeout_ends_the_whole_tree_and_is_idle(command_watch, scratch):
    watch = command_watch("sleep 60 & echo $! > child; wait", commandTimeoutSec=0.5)
    watch.cursor = "old"
    assert watch.poll() == Polled("idle", "old")
    child = int((scratch.root / "child").read_text())
    assert not psutil.pid_exists(child) or psutil.Process(child).status() == psutil.STATUS_ZOMBIE


def test_runaway_output_fails_the_watch(command_watch, monkeypatch):
    monkeypatch.setattr(processes, "MAX_OUTPUT_BYTES", 1000)
    assert "wrote more than" in command_watch("while :; do echo more; done").poll().message


@pytest.mark.parametrize("verdict", [Failed("denied"), Suspended("permission", "asked")])
def test_every_spawn_needs_admission(command_watch, scratch, verdict):
    command = "echo x >> polls; " + prints(IDLE)
    watch = command_watch(command)
    watch.poll()
    watch.verdict = verdict
    assert watch.poll() is verdict
    assert watch.admitted == [command, command] and (scratch.root / "polls").read_text() == "x\n"


@pytest.mark.parametrize("name", watch_node.HANDLERS)
def test_every_handler_that_compiles_can_poll(name):
    assert inspect.iscoroutinefunction(handler_for(name).poll)


def test_unknown_handler_is_refused_with_the_known_ones():
    with pytest.raises(Refusal, match=r"`gitlab`.*command, github-pr"):
        handler_for("gitlab")


def test_the_manuals_example(command_watch, scratch):
    manual = (Path(__file__).parents[2] / "docs/watches.md").read_text()
    scratch.write("inbox.py", manual.partition("```python\n")[2].partition("```")[0])
    watch = command_watch(shlex.join([sys.executable, "inbox.py"]), folder="inbox")
    for name in ("a.txt", "b.txt"):
        scratch.write(f"inbox/{name}", "")
        assert watch.poll().payload == name
    assert watch.quiet()


@pytest.mark.parametrize(("effect", "status"), [("deny", "failed"), ("ask", "paused")])
def test_a_rule_holds_back_the_command_of_a_real_run(scratch, effect, status):
    scratch.write("wfc.toml", f"[permissions]\n{effect} = ['shell:touch *']\n")
    run = scratch.json("run", scratch.write("r.workflow.json", recipes.recipe(recipes.watch("w", "touch ran"))))
    assert run["status"] == status and not (scratch.root / "ran").exists()
