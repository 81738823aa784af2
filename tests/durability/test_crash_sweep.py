"""Crashes before and after every commit of a run, recovers, and compares with the run that never crashed."""

import asyncio
import functools
import json
import random

import pytest

from tests.durability.copier import Copier
from tests.support.recipes import (
    approval,
    command,
    for_each,
    parallel,
    recipe,
    repeat,
    sequence,
    step,
    stop_file,
    switch,
    try_,
    watch,
)
from tests.support.rig import Rig
from wfc_runtime.core.events import Approve, Cancel, PauseRun, Permit, Reply, Resume, Retry
from wfc_runtime.core.state import FINAL
from wfc_runtime.engine.requests import Revise
from wfc_runtime.messages import Access, Failed, Faulted, Finished, Polled, Suspended
from wfc_runtime.testing.scenarios.clock import run_virtually

# Each step's id says how it behaves.
EVERY_NODE = recipe(
    sequence("s", step("asks", artifacts={"doc": "doc.md"}), step("plain", "{{asks.output}} {{artifacts.doc}}")),
    repeat("until-file", step("approves-second"), stopCondition=stop_file()),
    repeat("events", watch("w"), step("reads", "{{w.output}}"), stopWhen="w.terminal"),
    parallel("race", "any", step("hangs"), parallel("both", "all", step("faults"), watch("quiet", idleTimeoutSec=70))),
    step("talks", completion={"containsText": "answer"}),
)
EVERY_CONTROL = recipe(
    step("steered"),
    step("paused"),
    step("needs-access"),
    repeat("capped", step("body"), times=1, at_cap="pause"),
    parallel("settled", "allSettled", step("fails-until-retried"), step("other")),
    step("cancelled"),
    step("revised"),
    step("replaced"),
)
EVERY_CONSTRUCT = recipe(
    step("judges", result={"way": {"enum": ["left", "right"]}}, timeout=500),
    command("skipped", when='judges.result.way == "right"'),
    switch("way", "judges.result.way", {"left": [command("exits", onFailure="continue")], "right": []}),
    try_("guarded", step("fails-always", retries=1), handler=[step("mends", "{{guarded.error}}")]),
    for_each("each", ["x", "y", "z"], step("dislikes-y", "{{item}}"), concurrency=2, onItemFailure="continue"),
    repeat("again", step("recalls", "{{last.recalls.output ?? 'first'}}"), until="again.iteration == 2"),
    approval("ok", "{{each.failed}} failed", choices=["push", "hold"]),
    {"type": "include", "id": "inner", "path": "inner.wfc.json", "inputs": {"given": "{{ok.choice}}"}},
)
INCLUDED = recipe(step("echoes", "{{given}}"), inputs={"given": {"type": "string"}})
COPIES_AND_CONTROLS = recipe(
    for_each("each", ["x", "y"], step("paused"), isolate=True),
    parallel("race", "any", step("hangs"), step("wins")) | {"isolate": True},
    try_("tidy", parallel("both", "all", step("cancelled")) | {"isolate": True}, cleanup=[step("cleans")]),
    step("revised"),
)
RECIPES = {
    "every node": (EVERY_NODE, "kiro"),
    "every control": (EVERY_CONTROL, "kiro"),
    "every construct": (EVERY_CONSTRUCT, "wfc"),
    "copies and controls": (COPIES_AND_CONTROLS, "wfc"),
}
# Sent while the step of that name runs.
MEDDLING = {
    "steered": Reply("steer"),
    "paused": PauseRun(),
    "cancelled": Cancel(),
    "revised": Revise("r.json", json.dumps({"steps": [step("new", "{{previous.output}}")]})),
}


class Actor:
    """Acts on what it is given and on what is committed, never on how often it was called."""

    def __init__(self):
        self.rig, self.faulted = None, False

    async def turn(self, turn, context):
        if turn.program:
            await asyncio.sleep(1)
            return Finished("red", "error", exit_code=3)
        await context.keep_session(turn.session or turn.node)
        context.log("message", "thinking")
        while turn.node == "hangs" or (turn.node in MEDDLING and not meddled(self.rig, turn.node)):
            await asyncio.sleep(2)
        await asyncio.sleep(1)
        if turn.node == "faults" and not self.faulted:
            self.faulted = True
            return Faulted("503")
        if turn.node == "needs-access" and not turn.answers:
            return Suspended("permission", "may I?", Access("shell", "make"))
        if turn.node == "fails-until-retried" and Retry() not in self.rig.accepted:
            return Failed("no")
        if turn.node == "fails-always" or (turn.node, turn.text) == ("dislikes-y", "y"):
            return Failed("never")
        if turn.node == "approves-second":
            (self.rig.folder / "verdict.json").write_text(json.dumps({"ok": turn.iterations == (2,)}))
        await context.signal("warning" if (turn.node, turn.text) == ("asks", "work") else "success", "")
        await asyncio.sleep(1)
        said = " ".join(line for line in turn.text.splitlines() if "prior_step_output" not in line)
        return Finished(said, result={"way": "left"} if turn.result_type else None)

    async def poll(self, poll):
        await asyncio.sleep(1)
        count = (poll.cursor or 0) + 1
        outcome = "idle" if poll.node == "quiet" else ["idle", "new-activity", "terminal-state"][count - 1]
        return Polled(outcome, count, f"poll {count}")


def meddled(rig, node):
    kind = type(MEDDLING[node]).__name__.replace("Revise", "Revised")
    return any(type(control).__name__ == kind for control in rig.accepted)


def next_control(rig, view):
    if view.status in FINAL:
        return Retry()
    if view.status == "running":
        running = [node.id for node in view.nodes if node.status == "running" and node.id in MEDDLING]
        return next((MEDDLING[node] for node in running if not meddled(rig, node)), None)
    match view.pauses[-1].reason:
        case "need_input":
            return Reply("answer")
        case "permission":
            return Permit("allow")
        case "approval":
            return Approve(True, choice="push")
        case "conflict":
            return Resume(keep="copy")
        case "budget":
            return Resume(limits={"max_turns": None})
        case "max_iterations":
            return Resume(extend=1) if view.summary.iterations["capped"] == 1 else Resume(complete_loop=True)
    return Resume()


async def drive(runs, folder, data, dialect, crashes):
    actor, recorder = Actor(), functools.partial(Copier, random.Random(0)) if dialect == "wfc" else None
    with Rig(runs, folder, actor, crashes, recorder) as rig:
        actor.rig = rig
        await rig.start(data, dialect=dialect, max_turns=3 if data is EVERY_CONSTRUCT else None)
        while (view := await rig.rest(5)).status != "completed":
            assert asyncio.get_running_loop().time() < 2000, "the run does not end"
            if control := next_control(rig, view):
                await rig.send(control)
        view = rig.history()
        assert not rig.processes
    nodes = [(node.id, node.iterations, node.status, node.signal, node.output) for node in view.nodes]
    spans = runs.store.load(rig.id, timeline=True)[0].timeline.spans
    merges = [(span.node, span.iterations) for span in spans if span.kind == "merge"]
    return rig.commits, (nodes, merges, view.artifacts, view.summary.turns, view.summary.steps, view.summary.caveats)


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.slow
def test_a_crash_at_any_commit_changes_nothing(name, when, runs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "inner.wfc.json").write_text(json.dumps(INCLUDED))
    play = functools.partial(drive, runs, tmp_path, *RECIPES[name])
    commits, expected = run_virtually(play({}))
    assert commits > 30
    for number in range(1, commits + 1):
        assert run_virtually(play({number: when}))[1] == expected, f"{when} commit {number}"
