"""Turns things that happened in some order into a scenario in which they happen in that order."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from wfc_compiler import ir
from wfc_runtime.config import Limits
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.node_ref import NodeRef
from wfc_runtime.core.state import Iterations
from wfc_runtime.testing.scenarios.scenario import (
    DEFAULT_ANSWER,
    DEFAULT_POLL,
    DEFAULT_TURN,
    Scenario,
    Scripted,
    ScriptedAnswer,
    ScriptedControl,
    ScriptedPoll,
    ScriptedTurn,
)
from wfc_runtime.testing.structure import is_in_race


class Written(NamedTuple):
    """Files that the last of these nodes to end has written; with none named, the last of all."""

    files: dict[str, Any]
    by: Collection[str] = ()


class Cue(NamedTuple):
    """Work starts, ends as `item` says, or is stopped; the control `item` is sent; or `item` has been written.

    `repeat` stands for `times` more of the loop's iteration that has just ended, which `iterations` names.
    """

    what: Literal["start", "end", "stop", "control", "write", "repeat"]
    node: str = ""
    iterations: Iterations = ()
    item: Any = None
    times: int = 0


def scenario_of(plan: LoadedPlan, cues: Iterable[Cue], *, by_item: bool = False) -> Scenario:
    """With only its scripts, controls and the limits that they need. `by_item` gives each item scripts of its own."""
    timeline = _Timeline(plan, by_item)
    timeline.play(cues)
    scripts: defaultdict[type, dict[str, Any]] = defaultdict(dict)
    longest = 0.0
    for ref, items in timeline.finished_scripts():
        script, default = _joined(items), _default(plan.nodes[ref.id])
        script[-1] = replace(script[-1], times=1)  # The last repeats anyway.
        if script != [default]:
            scripts[type(default)][str(ref)] = tuple(script)
        longest = max([longest, *(item.duration for item in script if isinstance(item, ScriptedTurn))])
    limits: dict[str, float] = {}
    if timeline.widest > Limits().max_parallel:
        limits["max_parallel"] = timeline.widest
    if longest >= Limits().turn_timeout:
        limits["turn_timeout"] = longest + 1
    steps, watches, approvals = (scripts[type(each)] for each in (DEFAULT_TURN, DEFAULT_POLL, DEFAULT_ANSWER))
    controls = tuple(_joined(timeline.controls))
    return Scenario(limits=limits, steps=steps, watches=watches, approvals=approvals, controls=controls)


class _Slot(NamedTuple):
    """A place in a script, which is in the order that work starts."""

    script: list[Any]
    number: int
    began: float

    def change(self, **fields: Any) -> None:
        self.script[self.number] = replace(self.script[self.number], **fields)


class _Timeline:
    """Gives each turn, poll and answer the duration that makes them end in the order of the cues."""

    def __init__(self, plan: LoadedPlan, by_item: bool) -> None:
        self._plan, self._by_item = plan, by_item
        self.now: float = 0
        self.scripts: defaultdict[NodeRef, list[Any]] = defaultdict(list)
        self.controls: list[ScriptedControl] = []
        self.widest = 0
        self._played: list[Cue] = []
        self._open: dict[NodeRef, _Slot] = {}
        self._just_opened: set[NodeRef] = set()
        self._ended: list[tuple[NodeRef, _Slot]] = []
        self._idle: dict[NodeRef, _Slot] = {}  # Watches that stay idle for ever.

    def play(self, cues: Iterable[Cue]) -> None:
        for cue in cues:
            work = NodeRef(cue.node, cue.iterations)
            match cue.what:
                case "start":
                    self._start(work)
                case "end":
                    self._end(work, cue.item)
                case "stop":
                    self._stop(work)
                case "control":
                    self._control(cue.item)
                case "write":
                    self._write(cue.item, work)
                case "repeat":
                    self._repeat(work, cue.times)
            self._played.append(cue)

    def finished_scripts(self) -> Iterator[tuple[NodeRef, list[Scripted]]]:
        for ref in sorted(self.scripts, key=lambda ref: (self._plan.numbers[ref.id], ref.iterations)):
            script = self.scripts[ref]
            # A watch that stays idle polls on and on, and would use up what is meant for other items.
            idle = {slot.number: work for work, slot in self._idle.items() if slot.script is script}
            apart = idle if min(idle, default=len(script)) < len(script) - 1 else {}
            if shared := [item for number, item in enumerate(script) if number not in apart]:
                yield ref, shared
            yield from ((work, [script[number]]) for number, work in apart.items())

    def _start(self, work: NodeRef) -> None:
        depth = self._plan.item_depths[work.id] if self._by_item else 0
        script = self.scripts[NodeRef(work.id, work.iterations[:depth])]
        self._open[work] = _Slot(script, len(script), self.now)
        self._just_opened.add(work)
        script.append(_default(self._plan.nodes[work.id]))
        self.widest = max(self.widest, len(self._open))

    def _end(self, work: NodeRef, item: Scripted) -> None:
        """The item's own duration is the least that it may take."""
        node, slot = self._plan.nodes[work.id], self._open.pop(work)
        # Work that ends as it starts comes before all that waits for the next second.
        self.now = max(self.now + (work not in self._just_opened), slot.began + item.duration)
        self._just_opened.clear()
        duration, timeout = self.now - slot.began, _timeout(node)
        if isinstance(item, ScriptedAnswer) and item.answer == "none":
            duration = 0
        elif timeout and item.duration < timeout <= duration:  # It cannot wait so long for the other branches.
            duration = timeout / 2
        slot.script[slot.number] = replace(item, duration=duration)
        self._ended.append((work, slot))
        if isinstance(item, ScriptedPoll) and item.outcome == "idle" and not item.duration:
            self._idle[work] = slot

    def _stop(self, work: NodeRef) -> None:
        node, slot = self._plan.nodes[work.id], self._open.pop(work)
        is_at_once = slot.number == 0 and ScriptedControl("cancel", during=work.id) in self.controls
        if (_timeout(node) or math.inf) <= self.now - slot.began and not is_in_race(self._plan, work.id):
            # It would fail before it is cancelled, so it had better be done by then.
            if isinstance(node, ir.Approval):
                slot.change(answer="approve", choice=next(iter(node.choices), None))
        elif not (isinstance(node, ir.Approval) or is_at_once):
            slot.change(duration=self.now + 1 - slot.began)

    def _write(self, written: Written, reader: NodeRef) -> None:
        for work, slot in reversed(self._ended):
            if not written.by or (work.id in written.by and reader.covers(work.iterations)):
                slot.change(writes=slot.script[slot.number].writes | written.files)
                return

    def _control(self, control: ScriptedControl) -> None:
        """Others are sent as soon as a node waits for them, but these have to be timed."""
        if control.do in ("cancel", "pause") and self._open:
            work, *others = self._open
            is_first = sum(len(script) for ref, script in self.scripts.items() if ref.id == work.id) == 1
            if is_first and self._just_opened and not (others or self.controls):
                control = replace(control, during=work.id)
            else:
                self.now += 1
                control = replace(control, at=self.now)
            self._just_opened.clear()
        self.controls.append(control)

    def _repeat(self, iteration: NodeRef, times: int) -> None:
        # Timed afresh, since the first iteration may have had to wait for other branches.
        again, body = _Timeline(self._plan, self._by_item), self._plan.places[iteration.id].body
        again.play(cue for cue in self._played if cue.node in body and iteration.covers(cue.iterations))
        self.now += again.now * times
        for ref, script in again.scripts.items():
            self.scripts[ref] += _repeated(script, times)
        self.controls += _repeated(again.controls, times)


def _repeated(items: list[Any], times: int) -> list[Any]:
    items = _joined(items)
    return [replace(items[0], times=items[0].times * times)] if len(items) == 1 else items * times


def _joined(items: Iterable[Any]) -> list[Any]:
    """With each run of equal items as one."""
    joined: list[Any] = []
    for item in items:
        if joined and repr(replace(joined[-1], times=item.times)) == repr(item):  # To `==`, true is 1.
            joined[-1] = replace(item, times=joined[-1].times + item.times)
        else:
            joined.append(item)
    return joined


def _default(node: ir.Node) -> Scripted:
    if isinstance(node, ir.Watch):
        return DEFAULT_POLL
    return DEFAULT_ANSWER if isinstance(node, ir.Approval) else DEFAULT_TURN


def _timeout(node: ir.Node) -> float | None:
    return node.timeout if isinstance(node, ir.Step | ir.RunNode | ir.Approval) else None
