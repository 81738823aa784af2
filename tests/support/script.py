"""An actor for the rig that follows a table, and a way to play one through a run."""

import asyncio
import json
import re
from collections import Counter

from tests.support.recipes import recipe
from tests.support.rig import Rig
from wfc_runtime.messages import Failed, Finished, Polled
from wfc_runtime.testing.scenarios.clock import run_virtually

OK, SILENT = Finished("done", "success"), Finished("done")
ASK, ERROR = Finished("?", "warning", "Which one?"), Finished("no", "error", "it broke")
FAIL = Failed("cannot")


def after(seconds, result=OK):
    async def act(context):
        await asyncio.sleep(seconds)
        return result

    return act


HANG = after(3600)


def writing(name, document, result=OK):
    async def act(context):
        with open(f"{context.site.workspace}/{name}", "w", encoding="utf-8") as file:
            file.write(document if isinstance(document, str) else json.dumps(document))
        return result

    return act


class Script:
    """`table` gives each node's results in order, the last repeating. A result may be a function of the link."""

    def __init__(self, table):
        self.table, self.calls, self.order, self.polls = table, Counter(), [], []

    async def turn(self, turn, context):
        result = self._next(turn.node, Finished(f"out-{turn.node}", "success"))
        return await result(context) if callable(result) else result

    async def poll(self, poll):
        self.polls.append((asyncio.get_running_loop().time(), poll))
        result = self._next(poll.node, Polled("idle", None))
        return await result(None) if callable(result) else result

    def _next(self, node, default):
        results = self.table.get(node, [default])
        self.calls[node] += 1
        self.order.append(node)
        return results[min(self.calls[node], len(results)) - 1]


class Play:
    """A finished play: `view` has the whole history, and `stops` the pause reasons or status at each rest."""

    def __init__(self, runs, folder, nodes, table=None, then=(), inputs=None, limits=None, dialect=None, **fields):
        self.script, self.stops, self.pauses, self.refused = Script(table or {}), [], [], []
        data = recipe(*nodes, inputs=dict.fromkeys(inputs or {}, "text"), **fields)
        run_virtually(self._play(runs, folder, data, then, inputs, {"dialect": dialect, **(limits or {})}))
        self.order = " ".join(self.script.order)

    async def _play(self, runs, folder, data, then, inputs, options):
        """Each of `then` is a control, sent once the run rests, or `(seconds, control)`, which may be "interrupt".

        `("wait", seconds)` lets time pass, even if nothing drives the run.
        """
        with Rig(runs, folder, self.script) as rig:
            await rig.start(data, inputs, **options)
            for seconds, control in (each if isinstance(each, tuple) else (None, each) for each in then):
                if seconds == "wait":
                    await asyncio.sleep(control)
                    continue
                self._note(await rig.rest(seconds))
                if control == "interrupt":
                    await rig.interrupt()
                elif not await rig.send(control):
                    self.refused.append(control)
            self._note(await rig.rest())
            self.view, self.turns, self.processes, self.refusals = rig.history(), rig.turns, rig.processes, rig.refusals
            self.seconds, self.log, self.flags = asyncio.get_running_loop().time(), runs.log(rig.id), runs.flags

    def _note(self, view):
        self.pauses.append(view.pauses)
        self.stops.append(" ".join(pause.reason for pause in view.pauses) if view.status == "paused" else view.status)

    def node(self, name):
        return [node for node in self.view.nodes if node.id == name][-1]

    def statuses(self, names):
        return " ".join(self.node(name).status for name in names.split())

    def logged(self, kind, node=None):
        return [line.text for line in self.log if (line.kind, line.node) == (kind, node)]

    def sent(self, name):
        """The texts of a step's turns, with each frame shown as [output]."""
        frame = r'(?s)<prior_step_output_([0-9a-f]+) id="[^\n]*">\n(.*?)\n</prior_step_output_\1>'
        return [re.sub(frame, r"[\2]", turn.text) for turn in self.turns if turn.node == name]
