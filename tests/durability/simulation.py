"""One seed: a random recipe, outcomes, timings, controls and crashes, judged by the interpreter."""

import asyncio
import itertools
import json
import random
import re
from collections import Counter, defaultdict
from typing import NamedTuple

from tests.durability.fate import Fate
from tests.durability.interpreter import Interpreter
from tests.support.random_language import random_wfc_recipe
from tests.support.random_recipes import random_recipe
from tests.support.rig import Rig
from wfc_runtime.core.events import Approve, Cancel, PauseRun, Permit, Reply, Resume, Retry
from wfc_runtime.core.log import SignalSent, StatusChanged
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
        retries = self.rig.runs.owner.drivers[self.rig.id].run.execution_of(turn).retries
        result = self.fate.result(*key, retries) if turn.result_type else None
        await asyncio.sleep(rng.choice([0, 0.1, rng.random()]))
        if turn.text.startswith("n"):
            self.prompts[key] = FRAME.sub(r"\2", turn.text)
        if turn.program:
            return await self._command(turn, *self.fate.command(*key, retries), result)
        session = turn.session or f"session {turn.serial}"
        await context.keep_session(session)
        self.sessions[session].add(turn.text)
        answers = sum("answer" in text for text in self.sessions[session])
        signal, output = self.fate.turn(*key, answers, retries)
        await asyncio.sleep(rng.choice([0, 1, 5 * rng.random()]))
        if signal == "fault":
            return await self._break_down(turn)
        if trouble := self._trouble(key):
            return trouble
        (self.folder / f"{turn.node}.json").write_text(json.dumps({"ok": self.fate.verdict(*key)}))
        if signal and rng.random() < 0.5:
            await context.signal(signal, "a note")
            await asyncio.sleep(rng.random())
            return Finished(output, result=result)
        return Finished(output, signal, "a note", result=result)

    async def _command(self, turn, code, output, result):
        await asyncio.sleep(self.rng.choice([0, 1, 5 * self.rng.random()]))
        if code == "fault":
            return await self._break_down(turn)
        if not turn.answers and self.rng.random() < 0.1:
            return Suspended("permission", "may I?", Access("shell", "make"))
        return Finished(output, "error", exit_code=code) if code else Finished(output, "success", result=result)

    async def _break_down(self, turn):
        if turn.timeout:
            await asyncio.sleep(2 * turn.timeout)
        return Faulted("it died", exit_code=137)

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


async def simulate(seed, runs, folder, dialect="kiro"):
    """Returns a count of what happened, so that a test can tell that the seeds reach everything."""
    rng, fate = random.Random(seed), Fate(seed)
    # A retry clears a watch's latch, which the interpreter would have to guess at.
    retries = rng.random() < 0.4
    recipe = random_wfc_recipe(rng) if dialect == "wfc" else random_recipe(rng, latches=not retries)
    actor = Actor(fate, rng, folder)
    crashes = {rng.randint(1, 60): rng.choice(["before", "after"]) for _ in range(rng.choice([0, 0, 2, 6]))}
    with Rig(runs, folder, actor, crashes) as rig:
        actor.rig = rig
        await rig.start(
            recipe, dialect=dialect, max_parallel=rng.choice([1, 2, 8]), max_turns=rng.choice([None, None, 3])
        )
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
                cancelled |= await rig.send(Cancel(now=rng.random() < 0.3))
            else:
                await rig.send(PauseRun() if action == "pause" else Reply(f"steer {number}", is_guidance=True), detach)
        elif view.pauses:
            await rig.send(_way_on(rng.choice(view.pauses), view, fate, rig.program, number), detach)
        else:
            assert view.status != "paused", "paused for no reason"
    raise AssertionError("the run does not end")


def _way_on(pause, view, fate, program, number):
    node = pause.ref and str(pause.ref)
    match pause.reason:
        case "need_input":
            return Reply(f"answer {number}", node, question=pause.question)
        case "permission":
            return Permit("allow", node)
        case "approval" if program.nodes[pause.node].timeout is None:
            choice = fate.approval(pause.node, pause.iterations)
            return Approve(choice is not None, node, choice if pause.choices else None)
        case "budget":
            return Resume(limits={"max_turns": view.summary.turns + 4})
        case "max_iterations":
            loop = next(each for each in view.nodes if each.ref == pause.ref)
            granted = program.nodes[loop.id].max_iterations + fate.extension(loop.id, loop.iterations)
            return Resume(node, extend=1) if loop.cap < granted else Resume(node, complete_loop=True)
    assert pause.reason != "stale_file", "a fresh file was called stale"
    return Resume()


class Actual(NamedTuple):
    status: str
    iteration: int | None = None
    error: str | None = None
    output: str | None = None


def _what_happened(view):
    """By id and iterations. A node that its `when` skipped has a time, and one that was never reached has none."""
    actual = {}
    for node in view.nodes:
        if node.started is not None:
            actual[node.id, node.iterations] = Actual(node.status, node.iteration, node.error, node.output)
        for item in node.by_iteration if node.type == "forEach" else ():
            if item.status != "skipped":
                actual[node.id, (*node.iterations, item.number)] = Actual(item.status)
    return actual


def _judge(rig, recipe, fate, actor):
    view, log = rig.history(), rig.runs.log(rig.id)
    actual = _what_happened(view)
    interpreter = Interpreter(recipe, fate, actual)
    assert view.status == interpreter.outcome()
    assert {key: node.status for key, node in actual.items()} == interpreter.statuses
    assert {key: actual[key].output for key in interpreter.finished} == interpreter.finished
    prompts = actor.prompts | {(node.id, node.iterations): node.message for node in view.nodes if node.message}
    assert {key: prompts[key] for key in interpreter.prompts} == interpreter.prompts
    # A reply is read by its step, or else the summary says that it was not.
    heard = {text for line in log if line.kind == "reply" for text in line.text.split("\n\n")}
    unread = " ".join(f"{caveat};" for caveat in view.summary.caveats)
    for control in rig.accepted:
        assert not isinstance(control, Reply) or control.text in heard or re.search(f"{control.text}[; ]", unread)
    _check_guidance(log)
    return view.status


def _check_guidance(log):
    """After a turn that ends with a question, a step pauses before it hears anything more."""
    asking = set()
    for line in log:
        key = line.node, line.iterations, line.attempt
        if line.event == SignalSent("warning"):
            asking.add(key)
        elif line.event == StatusChanged("paused"):
            asking.discard(key)
        assert not (line.kind == "reply" and key in asking), f"guidance answered a question from {key}"
