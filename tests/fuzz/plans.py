"""The plan loader's target. The bytes choose a plan, edits to it, and what befalls a run of it if it still loads."""

import contextlib
import functools
import json
import random

from tests.support.random_recipes import random_recipe
from tests.support.strategies import slots_of
from wfc_compiler.analysis.pipeline import analyse_data
from wfc_compiler.errors import Refusal
from wfc_compiler.machine.plan import make_plan
from wfc_compiler.machine.plan_file import dump_plan, load_plan
from wfc_runtime.core import events
from wfc_runtime.core.apply import apply
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.pauses import pauses_of
from wfc_runtime.core.run import Run
from wfc_runtime.core.state import RunState, Settings, Verdict
from wfc_runtime.messages import Failed, Faulted, Finished, Poll, Polled, Suspended, Turn

ODD_VALUES = [None, True, 0, -1, 2**70, 1.5, "", "\ud800", "{{n0.output}}", "held", [], {}, [[]], {"type": "previous"}]
RESULTS = {
    Turn: [
        *(Finished("YES", signal) for signal in ("success", None, "warning", "error")),
        *(Finished("no", "success"), Faulted("died"), Suspended("provider", "quota")),
    ],
    Poll: [Polled("new-activity", 1), Polled("idle", 1), Polled("terminal-state", 1), Failed("cannot")],
    events.CheckFile: [events.FileChecked(Verdict("f", "1", matched), at, 9) for matched in (0, 1) for at in (-1, 5)],
    events.Stop: [events.Stopped()],
}
CONTROLS = [
    *(events.Tick(), events.PauseRun(), events.Cancel(), events.Retry(), events.Reply("YES"), events.Adopted(True)),
    *(events.Resume(), events.Resume(extend=1), events.Resume(complete_loop=True), events.Permit("allow")),
]


@functools.cache
def sound_plan(seed):
    return dump_plan(make_plan(analyse_data(random_recipe(random.Random(seed))).require()))


def plan_file(data):
    numbers = iter(data)

    def pick(options):
        number = next(numbers, 0) if len(options) <= 256 else next(numbers, 0) * 256 + next(numbers, 0)
        return options[number % len(options)]

    plan = json.loads(sound_plan(pick(range(64))))
    for _ in range(pick([1, 2, 3])):
        edit_anything(plan, pick)
    for content in (data, json.dumps(plan).encode()):
        try:
            loaded = load_plan(content, "plan")
        except Refusal:
            continue
        drive(loaded, pick)


def edit_anything(plan, pick):
    slots = [*slots_of(plan)]
    (holder, key), (other, other_key) = pick(slots), pick(slots)
    if pick([False, False, True]):
        del holder[key]
    else:
        holder[key] = json.loads(json.dumps(pick([other[other_key], pick(ODD_VALUES)])))


def drive(plan, pick):
    run = Run(LoadedPlan(plan), Settings(roots=("/workspace",)), RunState())
    apply(run, events.Adopted(interrupted=False), 0)
    pending = []
    for now in range(0, 3000, 100):
        pending += [command for command in run.take_changes().commands if type(command) in RESULTS]
        if pending and pick(range(8)) < 7:
            work = pending.pop(pick(range(len(pending))))
            event = events.Done(work.node, work.serial, pick(RESULTS[type(work)]))
        else:
            event = pick(CONTROLS)
        with contextlib.suppress(Refusal):
            apply(run, event, now)
        pauses_of(run)
