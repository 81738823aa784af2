"""An agent is ready before its step starts, sees what a fresh one would, and is gone when the run rests."""

import contextlib
import signal

import psutil
import pytest

from tests.support.model_server import Glob, Hang, Outage, Shell, Signal, Write
from tests.support.real_agents import install_agent
from tests.support.recipes import parallel, recipe, repeat, sequence, step, watch
from tests.support.scratch import until
from wfc_compiler.analysis.pipeline import analyse_data
from wfc_compiler.machine.plan import make_plan
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.lookahead import next_steps

BOTH = pytest.mark.parametrize("backend", ["opencode", "claude"])


def named(name, **fields):
    return step(name, agent=name, **fields)


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ([named("a")], []),
        ([sequence("s", named("a")), sequence("t", named("b"), named("c"))], ["b"]),
        ([named("a"), named("program"), {"type": "run", "id": "r", "command": "true"}, named("b")], ["b"]),
        ([named("a"), watch("w"), named("b")], []),
        ([named("a"), parallel("p", "all", named("b"), named("c")), named("d")], ["b", "c"]),
        ([parallel("p", "all", named("a"), named("b")), named("c")], ["c"]),
        ([repeat("r", named("b"), named("a")), named("c")], ["b", "c"]),
        ([named("a"), named("b", when='a.output == "x"'), named("c"), named("d")], ["b", "c"]),
        ([{"type": "try", "id": "t", "steps": [named("a")], "finally": [named("b")]}, named("c")], ["b"]),
    ],
)
def test_the_steps_that_may_follow(nodes, expected):
    plan = LoadedPlan(make_plan(analyse_data(recipe(*nodes), dialect="wfc").recipe))
    assert [each.id for each in next_steps(plan, "a", {"program"})] == expected


class Stage:
    """A run on a real agent, whose model can look at wfc's agent processes before it answers."""

    def __init__(self, scratch, model, backend):
        install_agent(scratch, backend, model)
        self.scratch = scratch

    def start(self, *nodes, options=()):
        name = self.scratch.write("a.workflow.json", recipe(*nodes))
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
        return self.scratch.collect(self.wfc, 180)


def coder(name, agent="wf-coder"):
    return step(name, f"Do {name}.", agent)


@pytest.mark.slow
@BOTH
def test_a_step_on_a_spare_has_its_own_session_and_tools_and_the_files_as_they_were_left(backend, scratch, model):
    stage, seen = Stage(scratch, model, backend), []
    scratch.write(".kiro/agents/reader.json", {"tools": ["read"]})
    scratch.write(".kiro/steering/style.md", "OLD-RULE")
    edits = Write(scratch.root / "made-late.txt"), Shell("echo NEW-RULE > .kiro/steering/style.md")
    model.script("Do first", stage.seeing(seen, 2, edits[0]), edits[1], Signal("info", "from the first"), "One.")
    model.script("Do second", Glob("*.txt"), Signal("info", "from the second"), stage.seeing(seen, 1, "Two."))
    stage.start(coder("first"), coder("second", "reader"))

    assert stage.finish().returncode == 0 and not model.unplayed()
    assert seen[1] < seen[0] and not any(agent.is_running() for agent in seen[0])
    opening, after_glob = model.requests[4:6]
    assert "NEW-RULE" in opening.text and "OLD-RULE" not in opening.text and "Do first" not in opening.text
    assert not {"bash", "write"} & {tool.lower() for tool in opening.tools}
    assert "made-late.txt" in after_glob.text
    logs = scratch.wfc("logs", scratch.json("list")["runs"][0]["id"], "second").stdout
    assert "from the second" in logs and "from the first" not in logs


@pytest.mark.slow
@BOTH
def test_a_spare_is_dropped_if_what_it_read_has_changed(backend, scratch, model):
    stage, seen = Stage(scratch, model, backend), []
    name = {"opencode": "AGENTS.md", "claude": "CLAUDE.md"}[backend]
    model.script("Do first", stage.seeing(seen, 2, Shell(f"echo NEW-RULE > {name}")), "One.")
    model.script("Do second", stage.seeing(seen, 1, "Two."))
    stage.start(coder("first"), coder("second"))

    assert stage.finish().returncode == 0
    assert not seen[0] & seen[1] and "NEW-RULE" in model.requests[-1].text


@pytest.mark.slow
@BOTH
def test_a_queued_reply_goes_to_the_same_process(backend, scratch, model):
    stage, seen = Stage(scratch, model, backend), []

    def reply(request):
        scratch.wfc("reply", scratch.json("list")["runs"][0]["id"], "In red.")
        return Signal("info")

    model.script("Do first", reply, stage.seeing(seen, 1, "One."), Signal("success"), stage.seeing(seen, 1, "Red."))
    stage.start(coder("first"))

    assert '"Red."' in stage.finish().stdout
    assert seen[0] == seen[1] and "In red." in model.requests[-1].text
    assert scratch.json("status", scratch.json("list")["runs"][0]["id"])["summary"]["usage"]["tokens"] == 4 * 110


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["question", "wait", "kill"])
def test_no_spare_outlives(ending, scratch, model):
    stage, seen = Stage(scratch, model, "claude"), []
    last = {"question": Signal("warning"), "wait": Outage(429, "Try again in 4 minutes"), "kill": Hang()}[ending]
    model.script("Do first", stage.seeing(seen, 2, last), "Which?")
    stage.start(coder("first"), coder("second"))
    until(lambda: seen, 90)
    if ending == "kill":
        stage.wfc.send_signal(signal.SIGKILL)

    until(lambda: not any(map(is_alive, seen[0])), 60)
    assert (stage.wfc.poll() is None) if ending == "wait" else stage.finish().returncode != 0
    assert not any("Do second" in request.text for request in model.requests)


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
