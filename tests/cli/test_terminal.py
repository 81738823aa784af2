"""`wfc run` on a real pseudo-terminal."""

import contextlib
import os
import pty
import re
import signal
import subprocess
import sys
import time

import msgspec

from tests.support.recipes import approval, command, parallel, recipe, repeat, step
from tests.support.repositories import Repo
from tests.support.scratch import until
from wfc.cli import launch_form
from wfc_compiler import ir
from wfc_compiler.machine.plan import make_plan
from wfc_runtime.agents.agent_set import AgentSet
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.service.launch import Options, Target
from wfc_runtime.workspace.project import Project


class Screen:
    def __init__(self, stage, *arguments, stdout=None):
        self.keyboard, terminal = pty.openpty()
        os.set_blocking(self.keyboard, False)
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "wfc", *arguments],
            cwd=stage.root,
            env=stage.env | {"TERM": "xterm", "COLUMNS": "100", "LINES": "30"},
            stdin=terminal,
            stdout=stdout or terminal,
            stderr=terminal,
        )
        os.close(terminal)
        stage.started.append(self.process)
        self.raw = b""

    def shows(self, pattern):
        def look():
            with contextlib.suppress(OSError):
                self.raw += os.read(self.keyboard, 65536)
            return re.search(pattern, re.sub(r"\x1b\[[\d;?]*\w", "", self.raw.decode(errors="replace")))

        return until(look)

    def answer(self, pattern, text):
        self.shows(pattern)
        os.write(self.keyboard, f"{text}\n".encode())


def test_a_form_a_live_tree_and_a_question_answered_while_a_sibling_runs(stage):
    del stage.env["WFC_TRUST"]
    sibling = repeat("r", step("b", "await gate"), times=1, at_cap="continue")
    nodes = step("first", "await start"), parallel("p", "all", step("a", "ask {{question}}"), sibling)
    screen = Screen(stage, "run", stage.recipe(*nodes, inputs={"question": "prompt"}))
    screen.answer(r"question \(prompt\):", "Which file?")
    screen.answer("Do you trust this folder", "y")
    screen.shows(r"first +running +scripted +\d\.\ds[^$]*r +pending +up to 1 times")
    stage.write("start", "")
    screen.answer(r"a asks:\s+│ Which file\?[^>]*> ", "touch gate")
    screen.shows(r"completed  3 steps, 4 turns[^$]*r +completed +iteration 1 of 1")
    assert screen.process.wait(30) == 0


def test_a_question_can_be_left_for_later(stage):
    screen = Screen(stage, "run", stage.recipe(step("a", "ask Well?")))
    screen.answer(r"leave it paused\)\s+> ", "")
    screen.shows("wfc reply")
    assert screen.process.wait(30) == 3


def test_permission_is_asked_for_in_place_and_can_cover_the_run(stage):
    settings = (stage.root / "wfc.toml").read_text()
    stage.write("wfc.toml", settings + '[[permissions.rules]]\ncapability = "shell"\neffect = "ask"\n')
    screen = Screen(stage, "run", stage.recipe(step("a"), step("b")))
    screen.answer(r"a asks for permission:\s+│ shell:[^>]*> ", "a")
    screen.shows("completed  2 steps")
    assert screen.process.wait(30) == 0


def test_an_approval_shows_the_files_that_changed(stage):
    Repo(stage.root, {})
    nodes = command("edit", command="echo hi > notes.txt"), approval("ok")
    screen = Screen(stage, "run", stage.write("r.wfc.json", recipe(*nodes)))
    screen.answer(r"ok needs your approval:[^>]*added +notes.txt[^>]*wfc diff[^>]*> ", "y")
    assert screen.shows(r"completed  \d") and screen.process.wait(30) == 0


def test_ctrl_c_at_the_form_is_a_refusal(stage):
    for name in ("opencode", "gemini"):  # Never started: the question comes first.
        stage.link(name, (stage.bin / "true").resolve())
    screen = Screen(stage, "run", "investigate", "--question", "Why?")
    screen.shows("Which coding agent")
    screen.process.send_signal(signal.SIGINT)
    screen.shows("\nerror: interrupted; no run was started")
    assert screen.process.wait(30) == 2


def test_the_coding_agent_can_be_chosen_by_number_or_name(monkeypatch):
    answers = iter(["3", "2", " OpenCode "])
    monkeypatch.setattr("typer.prompt", lambda *question, **settings: next(answers))
    assert [launch_form._choose_backend(["opencode", "gemini"]) for _ in range(2)] == ["gemini", "opencode"]


def test_the_form_skips_a_default_and_asks_again_for_a_wrong_value(stage):
    inputs = {"size": {"type": "integer"}, "unit": {"type": "string", "default": "kg"}}
    screen = Screen(stage, "run", stage.write("r.wfc.json", recipe(step("a", "say {{size}}{{unit}}"), inputs=inputs)))
    screen.answer(r"size \(integer\):", "many")
    screen.answer(r"must be an? [^$]*size \(integer\):", "7")
    screen.shows("7kg")
    assert screen.process.wait(30) == 0


def test_a_recipes_help_lists_its_inputs(stage):
    inputs = {"files": {"type": "array", "description": "What to read"}, "model": {"type": "string", "default": "m"}}
    shown = stage.wfc("run", stage.write("r.wfc.json", recipe(step("a"), inputs=inputs)), "--help").stdout
    assert re.search(
        r"--files JSON +What to read \[array; required]\s+--input model=VALUE +\[string; default: m]", shown
    )


def test_the_form_stays_out_of_the_result(stage):
    file = stage.recipe(step("a", "say {{word}}"), inputs={"word": "prompt"})
    screen = Screen(stage, "run", file, "--json", stdout=subprocess.PIPE)
    screen.answer(r"word \(prompt\):", "hello")
    assert screen.process.communicate(timeout=30)[0].startswith(b"{")


def test_commands_given_at_the_form_become_rules_and_the_wait_is_not_the_runs_time(monkeypatch, tmp_path):
    answered = []
    monkeypatch.setattr("wfc_runtime.service.launch.why_it_will_ask", lambda agents, recipe: "It will ask.")
    monkeypatch.setattr(launch_form, "at_terminal", lambda: True)
    monkeypatch.setattr("typer.prompt", lambda *question, **settings: answered.append(time.time()) or "make test, ls")
    record = launch_form.prepare_with_questions(
        Target(LoadedPlan(make_plan(ir.Recipe("r", ())))), Project(tmp_path), Options()
    )
    assert [rule.match for rule in msgspec.json.decode(record.agents, type=AgentSet).rules] == [("make test",), ("ls",)]
    assert record.created == record.run.state.clock >= answered[0]
