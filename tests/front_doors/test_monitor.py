"""The monitor at 80x24, under Textual's pilot and in tmux."""

import shlex
import subprocess
import sys

import pytest
from rich.text import Text
from textual.app import App

from tests.front_doors.recipes import RIVALS, THREE_STEPS, TICKETS, notes, run_recipe
from tests.front_doors.screen import monitor, shows
from tests.front_doors.stage import HOSTILE, loop, parallel, step
from tests.support.scratch import need, until
from wfc import Result
from wfc.monitor.transcript import Transcript
from wfc_runtime.core.state import Line

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


async def test_a_new_run_is_opened_and_its_question_answered(stage):
    async with monitor(stage) as pilot:
        await shows(pilot, "No runs yet")
        stage.run(step("plan", modelId="big", effortLevel="high"), step("ask", "asker", "Which one?"), label="Pick")
        await shows(pilot, "1 run 1 waiting for you", "paused Pick · Waiting for your answer at ask: Which one?")
        await pilot.press("enter")
        await shows(pilot, "plan completed echo big high", "Waiting for your answer · ask Which one?")
        await pilot.press("enter", *"pq", "enter")  # In the box, these are letters and not controls.
        await shows(pilot, "ask completed", "heard pq")
        await pilot.press("escape")
        await shows(pilot, "completed Pick")


async def test_a_running_step_is_followed_steered_paused_and_resumed(stage):
    run = stage.start(step("work", "slow"), step("after"))
    async with monitor(stage, run) as pilot:
        await shows(pilot, "work running", "warming up")
        await pilot.press("enter", *"hi", "enter")
        await shows(pilot, "(1 queued)")
        await pilot.press("p")
        await shows(pilot, "r Resume")
        stage.scratch.write("go", "")
        await shows(pilot, "paused on request")
        await pilot.press("r")
        await shows(pilot, "after completed")
        await pilot.press("home", "down")
        await shows(pilot, "nearly there output hi")


async def test_allow_extend_and_cancel_are_confirmed(stage):
    run = stage.run(step("deploy", "guarded"), loop("again", step("a"), cap=1))
    async with monitor(stage, run) as pilot:
        await pilot.press("a")
        await shows(pilot, "deploy asks for this. Allow?", "shell:touch deployed")
        await pilot.press("n", "ctrl+x")
        await shows(pilot, "Cancel this run?")
        await pilot.press("escape")
        assert stage.runs.view(run).pauses[0].reason == "permission"
        await pilot.press("a", "y")
        await shows(pilot, "The loop reached its cap")
        await pilot.press("e", "2", "enter")
        await shows(pilot, "all of its 3 iterations")
        await pilot.press("ctrl+x", "y")
        await shows(pilot, "t Retry")
    assert stage.runs.headline(run).status == "aborted"


async def test_a_draft_stays_with_a_question_that_is_answered_elsewhere(stage):
    run = stage.run(step("first", "asker", "Deploy?"), step("second", "asker", "Delete the backups?"))
    async with monitor(stage, run) as pilot:
        await pilot.press("enter", *"yes")
        stage.scratch.wfc("reply", run, "no")
        await shows(pilot, "Delete the backups?", "The question from first was answered elsewhere. Not sent", "yes")
        await pilot.press("enter")
        await shows(pilot, "the run has moved on")
        assert [pause.node for pause in stage.runs.view(run).pauses] == ["second"]
        await pilot.press("escape")
        await shows(pilot, "Answer second", "Press enter, type")


async def test_a_key_pressed_twice_denies_nothing(stage):
    run = stage.run(parallel("both", step("deploy", "guarded"), step("drop", "dropper")))
    async with monitor(stage, run) as pilot:
        await pilot.press("d", "d")
        await shows(pilot, "deploy asks for this. Deny?")
        assert len(stage.runs.view(run).pauses) == 2


async def test_a_long_question_shows_its_last_line(stage):
    question = "".join(f"Point {number} of the background.\n" for number in range(300)) + "So which one?"
    run = stage.run(step("ask", "long"), agents={"long": lambda turn: Result("", "need_input", question)})
    async with monitor(stage, run) as pilot:
        await pilot.press("home")
        await shows(pilot, "So which one?")


async def test_every_iteration_of_nested_loops_is_reached(stage):
    agents = {"count": lambda turn: f"round {turn.iterations}."}
    inner = loop("inner", step("a", "count"), at_cap="continue")
    run = stage.run(loop("outer", inner, at_cap="continue"), agents=agents)
    async with monitor(stage, run) as pilot:
        await pilot.press("end")
        for iterations in ((2, 2), (2, 1), (1, 2), (1, 1)):
            await shows(pilot, f"round {iterations}.")
            await pilot.press("[")
        await pilot.press("g", *"a#2.1", "enter")
        await shows(pilot, "round (2, 1).")


async def test_a_request_is_allowed_once(stage):
    run = stage.run(step("deploy", "guarded"))
    async with monitor(stage, run) as pilot:
        await pilot.press("a")
        await shows(pilot, "y Yes to this same command, in this step", "o Yes to this one call")
        await pilot.press("o")
        await shows(pilot, "deploy completed")


async def test_a_diff_is_read_and_undone_after_its_preview(stage):
    run = stage.edit_files()
    async with monitor(stage, run) as pilot:
        await pilot.press("question_mark")
        await shows(pilot, "u Undo", "U Redo")
        await pilot.press("escape", "D")
        await shows(pilot, "renamed old.txt → new.txt", "3 files changed")
        await pilot.press("escape", "end", "u")
        await shows(pilot, "Undo from tidy?", "gone.txt")
        assert not (stage.root / "gone.txt").exists()
        await pilot.press("y")
        await shows(pilot, "The changes are undone.")
    assert (stage.root / "gone.txt").exists() and "second" in (stage.root / "notes.txt").read_text()


async def test_an_approval_is_answered_beside_its_diff(stage):
    run = run_recipe(stage, TICKETS)
    async with monitor(stage, run) as pilot:
        await shows(pilot, "Waiting for your approval · ok", "a Approve", "d Reject", "verdict=fine")
        await pilot.press("up")
        await shows(pilot, "Result · review", '"notes": "it reads well"')
        await pilot.press("a")
        await shows(pilot, "2 are done. Push?", "modified notes.txt +2", "2 Approve: staging")
        await pilot.press("2")
        await shows(pilot, "A comment")
        await pilot.press(*"good", "enter")
        await shows(pilot, "completed with caveats", "Items of each", "each#2 failed SHOP-2")
    assert next(node.output for node in stage.runs.view(run).nodes if node.id == "stage") == "Staged, since good"


async def test_a_conflict_is_settled(stage):
    run = run_recipe(stage, RIVALS)
    async with monitor(stage, run) as pilot:
        await shows(pilot, "Changes conflict · both", "m Merge")
        await pilot.press("m")
        await shows(pilot, "right conflicts in notes.txt", "w Keep the workspace's")
        await pilot.press("end")
        await shows(pilot, "+right")
        await pilot.press("w")
        await shows(pilot, "both completed")
    assert notes(stage) == ["left"]


async def test_a_rerun_starts_after_its_preview_and_is_followed(stage):
    old = run_recipe(stage, THREE_STEPS)
    stage.scratch.wfc("trust")
    async with monitor(stage, old) as pilot:
        await pilot.press("end", "R")
        await shows(pilot, "Rerun from three?", "Reuses 2 steps", "notes.txt")
        await pilot.press("y")
        await shows(pilot, "reused", "three completed")
    assert len(stage.runs.listing()) == 2 and notes(stage) == ["first", "one", "two", "three"]


async def test_a_failure_is_retried_and_a_deleted_run_says_so(stage):
    run = stage.run(step("check", "flaky"))
    async with monitor(stage, run) as pilot:
        await shows(pilot, "Failed · check", "not fixed yet")
        stage.scratch.write("fixed", "")
        await pilot.press("t")
        await shows(pilot, "check completed")
        await stage.runs.delete(stage.reaches(run, "completed").id)
        await shows(pilot, "there is no run")
        await pilot.press("down", "l", "escape", "escape")
        await shows(pilot, "No runs yet")


async def test_hostile_text_stays_inert_and_a_long_log_is_at_hand(stage):
    long = "\n".join(f"line {number}." for number in range(2000))
    agents = {"rude": lambda turn: Result(long, "need_input", HOSTILE)}
    run = stage.run(step("[/]\x1b[2J", "rude"), agents=agents, label="[/] \x1b[2J")
    async with monitor(stage, run) as pilot:
        screen = await shows(pilot, "[bold red]x[/]", "\\x1b]0;t\\x07\\u202e", "line 1999.")
        assert "\x1b" not in screen
        await pilot.press("l", "home")
        await shows(pilot, "line 1.")
        await pilot.press("escape", "escape")
        await shows(pilot, "paused [/] \\x1b[2J")


async def test_a_log_opens_at_its_end_and_the_summary_that_replaces_it_at_its_top():
    lines = [Line(number, 0, "talk", (), "output", f"line {number}") for number in range(60)]
    async with App().run_test(size=(80, 24)) as pilot:
        await pilot.app.mount(pane := Transcript())
        pane.show_lines(lines[:50], has_earlier=False)
        await shows(pilot, "line 49")
        # The run ends before its last lines have been drawn.
        pane.show_lines(lines, has_earlier=False)
        pane.show_summary(Text("\n".join(f"fact {number}" for number in range(60))))
        await pilot.pause()
        await pilot.wait_for_scheduled_animations()
        assert pane.scroll_y == 0 < pane.max_scroll_y


def test_in_a_real_terminal(stage, programs):
    tmux = [need(programs["tmux"], ".ci/install-browser"), "-u", "-f", "/dev/null", "-S", "tmux.socket"]

    def call(*words):
        return subprocess.run([*tmux, *words], env=stage.scratch.env, capture_output=True, encoding="utf-8")

    run = stage.run(step("ask", "asker", "Which one?"))
    call("new-session", "-d", "-x80", "-y24", shlex.join([sys.executable, "-P", "-m", "wfc", "monitor", run]))
    try:
        until(lambda: "Which one?" in call("capture-pane", "-p").stdout)
        call("set-buffer", "fé\non two lines")
        call("send-keys", "Enter", "the ca", ";", "paste-buffer", "-p")
        until(lambda: "on two lines" in call("capture-pane", "-p").stdout)
        call("send-keys", "Enter")
        assert stage.reaches(run, "completed").nodes[0].output == "heard the café\non two lines"
        until(lambda: "heard the café" in call("capture-pane", "-p").stdout)
        call("send-keys", "q")
        until(lambda: call("has-session").returncode)
    finally:
        call("kill-server")


def test_without_a_terminal_it_is_refused(scratch):
    done = scratch.wfc("monitor")
    assert done.returncode == 2
    assert "needs a terminal" in done.stderr
