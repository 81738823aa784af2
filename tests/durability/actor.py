"""The agents, commands and watches of a simulated run."""

import asyncio
import itertools
import json
import re
from collections import Counter, defaultdict
from pathlib import Path

from msgspec.structs import replace

from wfc_runtime.messages import Access, Failed, Faulted, Finished, Polled, Suspended, Usage

FRAME = re.compile(r'<prior_step_output_(\w+) id="[\w/]+">\n(.*?)\n</prior_step_output_\1>', re.S)


def key_of(node, iterations):
    """Random recipes use no id twice, so the prefixes that includes add can be left off."""
    return node.rpartition("/")[2], iterations


def file_of(key):
    return "-".join(map(str, (key[0], *key[1]))) + ".txt"


class Actor:
    """Ends each turn and poll as its fate says, after random delays and troubles that must not change the outcome."""

    def __init__(self, fate, rng, folder):
        self.fate, self.rng, self.folder = fate, rng, folder
        self.sessions = defaultdict(set)  # What each has been sent.
        self.troubles = Counter()
        self.prompts = {}
        self.folders = {}  # Where each leaf last worked.
        self.writes_files = False  # Each turn leaves one of its own.
        self.stashes = False  # Steps put the other steps' stop files away, and back.
        self.rig = None
        self.cursors = itertools.count()

    async def turn(self, turn, context):
        rng, key = self.rng, key_of(turn.node, turn.iterations)
        retries = self.rig.runs.owner.drivers[self.rig.id].run.execution_of(turn).retries
        result = self.fate.result(*key, retries) if turn.result_type else None
        self.folders[key] = turn.folder  # Before any wait, or a turn cut short would keep an earlier attempt's.
        await asyncio.sleep(rng.choice([0, 0.1, rng.random()]))
        if turn.text.startswith("n"):
            self.prompts[key] = FRAME.sub(r"\2", turn.text)
        if self.writes_files:
            Path(turn.folder, file_of(key)).write_text(self.prompts[key])
        if turn.program:
            return await self._command(turn, *self.fate.command(*key, retries), result)
        session = turn.session or f"{self.rig.id} {turn.serial}"
        await context.keep_session(session)
        self.sessions[session].add(turn.text)
        answers = sum("answer" in text for text in self.sessions[session])
        signal, output = self.fate.turn(*key, answers, retries)
        await asyncio.sleep(rng.choice([0, 1, 5 * rng.random()]))
        if signal == "fault":
            return await self._break_down(turn)
        if trouble := self._trouble(key):
            return trouble
        self._handle_stop_files(key)
        finished = Finished(output, result=result, usage=Usage(100, 0.25))
        if signal and rng.random() < 0.5:
            await context.signal(signal, "a note")
            await asyncio.sleep(rng.random())
            return finished
        return replace(finished, severity=signal, message="a note")

    def _handle_stop_files(self, key):
        for path in (self.folder / file.path[0] for file in self.rig.plan.stop_files.values()):
            if path.stem == key[0]:
                if self.fate.gives_verdicts(key[0]):
                    path.write_text(json.dumps({"ok": self.fate.verdict(*key)}))
            elif path.exists() and self.rng.random() < 0.5:
                path.chmod(self.rng.choice([0o644, 0o664]))
                if self.stashes:
                    path.write_bytes(path.read_bytes())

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
        can_time_out = self.rig.plan.nodes[poll.node].idle_timeout is not None
        ending = self.fate.watch(*key_of(poll.node, poll.iterations), can_time_out)
        if ending == "idle" or (not can_time_out and self.rng.random() < 0.3):
            return Polled("idle", next(self.cursors))
        if ending == "fail":
            return Failed("exit 2")
        return Polled(ending, next(self.cursors), f"{ending} {poll.iterations}")
