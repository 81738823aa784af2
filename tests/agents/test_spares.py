"""An agent is ready before its step starts, sees what a fresh one would, and is gone when the run rests."""

import contextlib
import json
import re
import signal

import psutil
import pytest

from tests.support.confinement import add_sandbox, git, start_repository
from tests.support.fake_backend import error
from tests.support.model_server import Hang, Mcp, Outage, Read, Shell, Signal, Write
from tests.support.real_agents import install_agent
from tests.support.recipes import approval, command, for_each, parallel, recipe, repeat, step, switch
from tests.support.scratch import until
from wfc_runtime.agents.profiles import PROFILES

BOTH = pytest.mark.parametrize("backend", ["opencode", "claude"])
MOSTLY_CLAUDE = pytest.mark.parametrize("backend", ["claude", pytest.param("opencode", marks=pytest.mark.sweep)])


class Stage:
    """A run on a real agent, whose model can look at wfc's agent processes before it answers."""

    def __init__(self, scratch, model, backend):
        install_agent(scratch, backend, model)
        self.scratch, self._starts = scratch, scratch.home / "starts"
        self._starts.touch()
        program = scratch.bin / PROFILES[backend].command[0]
        real = program.rename(scratch.home / program.name)
        program.write_text(f'#!/bin/sh\npwd >> "{self._starts}"\nexec "{real}" "$@"\n')
        program.chmod(0o755)

    def starts(self):
        """The folder of each agent process that has been started."""
        return self._starts.read_text().splitlines()

    def after_start(self, number, move):
        """A move that first waits for so many processes to have been started."""
        return lambda request: until(lambda: len(self.starts()) >= number, 60) and move

    def start(self, *nodes, options=()):
        name = self.scratch.write("a.wfc.json", recipe(*nodes))
        self.wfc = self.scratch.start("run", name, "--json", "--allow-all", *options)

    def agents(self):
        found = set()
        for child in psutil.Process(self.wfc.pid).children():
            with contextlib.suppress(psutil.Error):
                found |= {child} if any(word.endswith("acp") for word in child.cmdline()) else set()
        return found

    def seeing(self, seen, count, move):
        """A move that first waits for so many agents, and notes them."""

        def play(request):
            seen.append(until(lambda: len(agents := self.agents()) == count and agents, 60))
            return move

        return play

    def finish(self):
        return self.scratch.collect(self.wfc, 400)


def coder(name, agent="wf-coder"):
    return step(name, f"Do {name}.", agent)


@pytest.mark.slow
@BOTH
def test_a_step_on_a_spare_has_its_own_session_and_tools_and_the_files_as_they_were_left(backend, scratch, model):
    stage, seen = Stage(scratch, model, backend), []
    scratch.write(".kiro/agents/reader.json", {"tools": ["read"]})
    scratch.write(".kiro/steering/style.md", "OLD-RULE")
    late = scratch.root / "late.txt"
    edits = Write(late, "MADE-LATE"), Shell("echo NEW-RULE > .kiro/steering/style.md")
    model.script("Do first", stage.seeing(seen, 2, edits[0]), edits[1], Signal("info", "from the first"), "One.")
    model.script("Do second", Read(late), Signal("info", "from the second"), stage.seeing(seen, 1, "Two."))
    stage.start(coder("first"), coder("second", "reader"))

    assert stage.finish().returncode == 0 and not model.unplayed()
    assert seen[1] < seen[0] and not any(agent.is_running() for agent in seen[0])
    opening, after_read = model.requests[4:6]
    assert "NEW-RULE" in opening.text and "OLD-RULE" not in opening.text and "Do first" not in opening.text
    assert not {"bash", "write"} & {tool.lower() for tool in opening.tools}
    assert "MADE-LATE" in after_read.text
    logs = scratch.wfc("logs", scratch.json("list")["runs"][0]["id"], "second").stdout
    assert "from the second" in logs and "from the first" not in logs


@pytest.mark.slow
@pytest.mark.parametrize(
    "backend", ["claude", *(pytest.param(name, marks=pytest.mark.sweep) for name in ("opencode", "gemini", "codex"))]
)
def test_the_model_is_sent_the_same_request_with_a_spare_and_without(backend, scratch, model):
    stage = Stage(scratch, model, backend)
    add_sandbox(scratch)
    for name in ("CLAUDE.md", "GEMINI.md"):
        scratch.write(name, "@./style.md")
    scratch.write("style.md", "OLD-RULE")
    scratch.write(".kiro/steering/style.md", "#[[file:style.md]]")
    start_repository(scratch)
    lines = "sleep 2", "echo NEW-RULE > style.md; mkdir -p late; echo > late/a.txt"
    wait, edit = (Mcp("run_command", {"command": line}) if backend == "codex" else Shell(line) for line in lines)

    def second_steps_opening(max_parallel, starts_before_the_edit):
        model.script("Do first", stage.after_start(starts_before_the_edit, wait), edit, "One.")
        model.script("Do second", "Two.")
        stage.start(coder("first"), coder("second"), options=("--max-parallel", max_parallel))
        run = json.loads(stage.finish().stdout)
        git(scratch, "stash", "--include-untracked")
        request = {key: value for key, value in model.requests[-1].body.items() if not key.endswith("metadata")}
        ids = "|".join((run["id"], r"wfc-\w{8}/", r"cch=\w+", r"\w{8}(-\w{4}){3}-\w{12}"))
        lines = re.sub(ids, "", json.dumps(request, indent=1)).replace("\\n", "\n").splitlines()
        # Claude's description of its shell has this line on some starts and not on others, spare or no spare.
        return [line for line in lines if "Avoid using this tool to run" not in line]

    with_spare = second_steps_opening(2, 2)
    assert len(stage.starts()) == 2 and "NEW-RULE" in str(with_spare) and "OLD-RULE" not in str(with_spare)
    assert with_spare == second_steps_opening(1, 3)


@pytest.mark.slow
@MOSTLY_CLAUDE
def test_each_step_finds_a_spare_past_programs_and_choices_and_in_loops(backend, scratch, model):
    stage, order = Stage(scratch, model, backend), ["first", "chosen", "round", "round", "item", "item"]
    for number, name in enumerate(order, 1):
        model.script(f"Do {name}.", stage.after_start(min(number + 1, len(order)), "go"))
    stage.start(
        coder("first"),
        command("between", "sleep 1"),
        switch("choice", "first.output", {"go": [coder("chosen")]}, default=[approval("other")]),
        repeat("rounds", coder("round"), times=2, at_cap="continue"),
        for_each("items", '["a", "b"]', coder("item")),
    )

    assert stage.finish().returncode == 0 and not model.unplayed()
    assert len(stage.starts()) == len(model.requests) == len(order)


@pytest.mark.slow
@MOSTLY_CLAUDE
def test_a_spare_starts_in_the_isolated_copy_that_its_step_will_work_in(backend, scratch, model):
    stage = Stage(scratch, model, backend)
    scratch.write(".kiro/steering/style.md", "#[[file:style.md]]")
    start_repository(scratch)
    model.script("Do first", stage.after_start(2, Shell("echo COPY-RULE > style.md")), "One.")
    model.script("Do second", stage.after_start(3, Shell("echo MERGED-RULE > style.md")), "Two.")
    model.script("Do last", "Three.")
    stage.start(for_each("items", '["a"]', coder("first"), coder("second"), isolate=True), coder("last"))

    assert stage.finish().returncode == 0
    first, second, last = stage.starts()
    assert first == second != last == str(scratch.root)
    assert "COPY-RULE" in model.requests[2].text and "MERGED-RULE" in model.requests[4].text


@pytest.mark.slow
@MOSTLY_CLAUDE
def test_a_spare_is_dropped_if_what_it_read_has_changed(backend, scratch, model):
    stage, seen = Stage(scratch, model, backend), []
    name = {"opencode": "AGENTS.md", "claude": "CLAUDE.md"}[backend]
    model.script("Do first", stage.seeing(seen, 2, Shell(f"echo NEW-RULE > {name}")), "One.")
    model.script("Do second", stage.seeing(seen, 1, "Two."))
    stage.start(coder("first"), coder("second"))

    assert stage.finish().returncode == 0
    assert not seen[0] & seen[1] and "NEW-RULE" in model.requests[-1].text


@pytest.mark.slow
@MOSTLY_CLAUDE
def test_a_queued_reply_goes_to_the_same_process(backend, scratch, model):
    stage, seen = Stage(scratch, model, backend), []

    def reply(request):
        scratch.wfc("reply", scratch.json("list")["runs"][0]["id"], "In red.")
        return Signal("info")

    model.script("Do first", reply, stage.seeing(seen, 1, "One."), Signal("success"), stage.seeing(seen, 1, "Red."))
    stage.start(coder("first") | {"timeout": 600})

    assert '"Red."' in stage.finish().stdout
    assert seen[0] == seen[1] and "In red." in model.requests[-1].text
    assert scratch.json("status", scratch.json("list")["runs"][0]["id"])["summary"]["usage"]["tokens"] == 4 * 110


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["question", "wait", "kill"])
@MOSTLY_CLAUDE
def test_no_spare_outlives(backend, ending, scratch, model):
    stage, seen = Stage(scratch, model, backend), []
    throttle = Outage(429, "Try again in 4 minutes", {"retry-after": "240"})
    last = {"question": Signal("warning"), "wait": throttle, "kill": Hang()}[ending]
    model.script("Do first", stage.seeing(seen, 2, last), "Which?")
    stage.start(coder("first"), coder("second"))
    until(lambda: seen, 90)
    if ending == "kill":
        stage.wfc.send_signal(signal.SIGKILL)

    until(lambda: not any(map(is_alive, seen[0])), 60)
    assert (stage.wfc.poll() is None) if ending == "wait" else stage.finish().returncode != 0
    assert not any("Do second" in request.text for request in model.requests)


@pytest.mark.slow
def test_after_a_fallback_the_spare_is_of_the_back_end_that_stands_in(fake, scratch, model):
    stage = Stage(scratch, model, "claude")
    fake.configure("mine", 'fallback = "claude"')
    fake.script([error(-32003, "Quota exceeded")])
    model.script("Do first", stage.after_start(2, "One."))
    model.script("Do second", "Two.")
    stage.start(coder("first", "worker"), coder("second", "worker"), options=("--backend", "mine"))

    assert stage.finish().returncode == 0 and not model.unplayed()
    assert len(stage.starts()) == 2


@pytest.mark.slow
def test_spares_count_toward_max_parallel(scratch, model):
    stage, seen, counts = Stage(scratch, model, "claude"), [], []
    scratch.write("wfc.toml", "[limits]\nmax_parallel = 2")
    count = lambda request: counts.append(len(stage.agents())) or "Done."  # noqa: E731
    model.script("Do first", stage.seeing(seen, 2, Shell("sleep 1")), count)
    for name in "abc":
        model.script(f"Do {name}.", Shell("sleep 1"), count)
    stage.start(coder("first"), parallel("p", "all", *map(coder, "abc")))

    assert stage.finish().returncode == 0
    assert len(counts) == 4 and max(counts) == 2


@pytest.mark.slow
def test_a_failed_step_on_a_spare_takes_only_its_own_processes_with_it(scratch, model):
    stage, seen = Stage(scratch, model, "claude"), []
    model.script("Do first", stage.seeing(seen, 2, Shell("(sleep 871 >/dev/null 2>&1 &)")), "Serving.")
    model.script("Do second", Shell("(sleep 872 >/dev/null 2>&1 &)"), Signal("error"), "No.")
    stage.start(coder("first"), coder("second"))
    stage.finish()

    def left():
        processes = psutil.process_iter(["cmdline", "cwd"])
        return [each.info["cmdline"] for each in processes if each.info["cwd"] == str(scratch.root)]

    assert left() == [["sleep", "871"]]
    scratch.wfc("cancel", scratch.json("list")["runs"][0]["id"])
    assert left() == []


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
