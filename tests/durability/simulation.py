"""One seed: a random recipe, outcomes, timings, controls and crashes, judged by the interpreter."""

import asyncio
import itertools
import json
import random
import re
from collections import Counter, defaultdict

from tests.durability.fate import Fate
from tests.durability.interpreter import Interpreter
from tests.support.random_recipes import random_recipe
from tests.support.rig import Rig
from wfc_runtime.core.events import Cancel, PauseRun, Permit, Reply, Resume, Retry
from wfc_runtime.core.state import FINAL
from wfc_runtime.messages import Access, Failed, Faulted, Finished, Polled, Suspended
from wfc_runtime.store.deletion import delete_runs

FRAME = re.compile(r'<prior_step_output_(\w+) id="\w+">\n(.*?)\n</prior_step_output_\1>', re.S)


class Actor:
    """Ends each turn and poll as its fate says, after random delays and troubles that must not change the outcome."""

    def __init__(self, fate, rng, folder):
        self.fate, self.rng, self.folder = fate, rng, folder
        self.sessions = defaultdict(set)  # What each has been sent.
        self.troubles = Counter()
        self.prompts = {}
        self.rig = None
        self.cursors = itertools.count()

    async def turn(self, turn, context):
        rng, key = self.rng, (turn.node, turn.iterations)
        await asyncio.sleep(rng.choice([0, 0.1, rng.random()]))
        session = turn.session or f"session {turn.serial}"
        await context.keep_session(session)
        if turn.text.startswith("n"):
            self.prompts[key] = FRAME.sub(r"\2", turn.text)
        self.sessions[session].add(turn.text)
        answers = sum(text.startswith("answer") for text in self.sessions[session])
        signal, output = self.fate.turn(*key, answers)
        await asyncio.sleep(rng.choice([0, 1, 5 * rng.random()]))
        if signal == "fault":
            return Faulted("it died")
        if trouble := self._trouble(key):
            return trouble
        (self.folder / f"{turn.node}.json").write_text(json.dumps({"ok": self.fate.verdict(*key)}))
        if signal and rng.random() < 0.5:
            await context.signal(signal, "a note")
            await asyncio.sleep(rng.random())
            return Finished(output)
        return Finished(output, signal)

    def _trouble(self, key):
        if self.rng.random() > 0.12 or self.troubles[key] == 3:
            return None
        self.troubles[key] += 1
        reset = asyncio.get_running_loop().time() + 4
        return self.rng.choice(
            [
                Faulted("throttled"),
                Suspended("provider", "log in again"),
                Suspended("provider", "out of quota", until=reset),
                Suspended("permission", "may I?", Access("shell", "make")),
            ]
        )

    async def poll(self, poll):
        await asyncio.sleep(self.rng.choice([0, self.rng.random()]))
        can_time_out = self.rig.program.nodes[poll.node].idle_timeout is not None
        ending = self.fate.watch(poll.node, poll.iterations, can_time_out)
        if ending == "idle" or (not can_time_out and self.rng.random() < 0.3):
            return Polled("idle", next(self.cursors))
        return (
            Failed("exit 2") if ending == "fail" else Polled(ending, next(self.cursors), f"{ending} {poll.iterations}")
        )


async def simulate(seed, runs, folder):
    """Returns a count of what happened, so that a test can tell that the seeds reach everything."""
    rng, fate = random.Random(seed), Fate(seed)
    # A retry clears a watch's latch, which the interpreter would have to guess at.
    retries = rng.random() < 0.4
    recipe = random_recipe(rng, latches=not retries)
    actor = Actor(fate, rng, folder)
    crashes = {rng.randint(1, 60): rng.choice(["before", "after"]) for _ in range(rng.choice([0, 0, 2, 6]))}
    with Rig(runs, folder, actor, crashes) as rig:
        actor.rig = rig
        await rig.start(recipe, max_parallel=rng.choice([1, 2, 8]), max_turns=rng.choice([None, None, 3]))
        await _operate(rig, rng, fate, retries)
        status = _judge(rig, recipe, fate, actor)
    delete_runs(runs.store, [rig.id])
    seen = Counter(type(control).__name__ for control in rig.accepted)
    return seen + Counter({"crash": sum(number <= rig.commits for number in crashes), status: 1})


async def _operate(rig, rng, fate, retries):
    """Play the person: deal with each pause, and meddle now and then."""
    meddling, cancelled = rng.choice([0, 2, 5]), False
    for number in range(2000):
        view = await rig.rest(rng.choice([None, 8 * rng.random()]) if not meddling else 3 * rng.random())
        detach = rng.random() < 0.2
        if view.status in FINAL and not rig.runs.is_driving(rig.id):
            assert not rig.processes, "a process outlived its run"
            if not cancelled and not (retries and meddling and view.status != "completed"):
                return
            nodes = [node.id for node in view.nodes if node.status in ("failed", "aborted")]
            if await rig.send(Retry(None if cancelled else rng.choice([None, *nodes])), detach):
                cancelled, meddling = False, max(meddling - 1, 0)
            cancelled &= view.status != "completed"
        elif meddling and rng.random() < 0.6:
            meddling -= 1
            action = rng.choice(["pause", "steer", "interrupt", *["cancel"] * retries])
            if action == "interrupt":
                await rig.interrupt()
            elif action == "cancel":
                cancelled |= await rig.send(Cancel())
            else:
                await rig.send(PauseRun() if action == "pause" else Reply(f"steer {number}"), detach)
        elif view.pauses:
            await rig.send(_way_on(rng.choice(view.pauses), view, fate, rig.program, number), detach)
        else:
            assert view.status != "paused", "paused for no reason"
    raise AssertionError("the run does not end")


def _way_on(pause, view, fate, program, number):
    match pause.reason:
        case "need_input":
            return Reply(f"answer {number}", pause.node, pause.turn)
        case "permission":
            return Permit("allow", pause.node)
        case "budget":
            return Resume(limits={"max_turns": view.summary.turns + 4})
        case "max_iterations":
            loop = next(node for node in view.nodes if node.id == pause.node)
            granted = program.nodes[loop.id].max_iterations + fate.extension(loop.id, loop.iterations)
            return Resume(loop.id, extend=1) if loop.cap < granted else Resume(loop.id, complete_loop=True)
    assert pause.reason != "stale_file", "a fresh file was called stale"
    return Resume()


def _judge(rig, recipe, fate, actor):
    view = rig.history()
    interpreter = Interpreter(recipe, fate, view.nodes)
    assert view.status == interpreter.outcome()
    assert {key: node.status for key, node in interpreter.actual.items()} == interpreter.statuses
    assert {key: interpreter.actual[key].output for key in interpreter.finished} == interpreter.finished
    assert {key: actor.prompts[key] for key in interpreter.prompts} == interpreter.prompts
    # A reply is read by its step, or else the summary says that it was not.
    heard = {line.text for line in rig.runs.log(rig.id) if line.kind == "reply"}
    unread = " ".join(f"{caveat};" for caveat in view.summary.caveats)
    for control in rig.accepted:
        assert not isinstance(control, Reply) or control.text in heard or f"{control.text};" in unread
    return view.status
