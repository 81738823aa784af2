"""Turns things that happened in some order into a scenario in which they happen in that order."""

from collections import defaultdict
from collections.abc import Collection, Iterable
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
)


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


def scenario_of(program: LoadedPlan, cues: Iterable[Cue]) -> Scenario:
    """With only its scripts, controls and the limits that they need."""
    timeline = _Timeline(program)
    timeline.play(cues)
    scripts: defaultdict[type, dict[str, Any]] = defaultdict(dict)
    longest = 0.0
    for name, node, items in timeline.finished_scripts():
        script = _joined(items)
        script[-1] = replace(script[-1], times=1)  # The last repeats anyway.
        if script != [_default(node)] or name != node.id:
            scripts[type(_default(node))][name] = tuple(script)
        longest = max([longest, *(item.duration for item in script if not isinstance(item, ScriptedAnswer))])
    limits: dict[str, float] = {}
    if timeline.widest > Limits().max_parallel:
        limits["max_parallel"] = timeline.widest
    if longest >= Limits().turn_timeout:
        limits["turn_timeout"] = longest + 1
    steps, watches, approvals = (scripts[type(each)] for each in (DEFAULT_TURN, DEFAULT_POLL, DEFAULT_ANSWER))
    controls = tuple(_joined(timeline.controls))
    return Scenario(limits=limits, steps=steps, watches=watches, approvals=approvals, controls=controls)


class _Begun(NamedTuple):
    at: float
    slot: int  # In its node's script, which is in the order that work starts.


class _Timeline:
    """Gives each turn, poll and answer the duration that makes them end in the order of the cues."""

    def __init__(self, program: LoadedPlan) -> None:
        self._program = program
        self.now: float = 0
        self.scripts: defaultdict[str, list[Any]] = defaultdict(list)
        self.controls: list[ScriptedControl] = []
        self.widest = 0
        self._played: list[Cue] = []
        self._begun: dict[tuple[str, Iterations], _Begun] = {}
        self._ended: list[tuple[str, Iterations, int]] = []  # With their slots.
        self._just_begun: set[tuple[str, Iterations]] = set()
        self._idle: dict[NodeRef, int] = {}  # Watches that stay idle for ever, and their slots.

    def play(self, cues: Iterable[Cue]) -> None:
        for cue in cues:
            if cue.what == "start":
                self._start(cue)
            elif cue.what == "end":
                self._end(cue)
            elif cue.what == "stop":
                self._stop(cue)
            elif cue.what == "control":
                self._control(cue.item)
            elif cue.what == "write":
                self._write(cue.item, cue.iterations)
            else:
                self._repeat(cue)
            self._played.append(cue)

    def finished_scripts(self) -> Iterable[tuple[str, ir.Node, list[Scripted]]]:
        for node in self._program.nodes.values():
            script = self.scripts.get(node.id, [])
            # Such a watch polls on and on, and would use up what is meant for other items.
            idle = {ref: slot for ref, slot in self._idle.items() if ref.id == node.id}
            apart = idle if any(slot < len(script) - 1 for slot in idle.values()) else {}
            if shared := [item for slot, item in enumerate(script) if slot not in apart.values()]:
                yield node.id, node, shared
            yield from ((str(ref), node, [script[slot]]) for ref, slot in apart.items())

    def _start(self, cue: Cue) -> None:
        script = self.scripts[cue.node]
        self._begun[cue.node, cue.iterations] = _Begun(self.now, len(script))
        self._just_begun.add((cue.node, cue.iterations))
        script.append(_default(self._program.nodes[cue.node]))
        self.widest = max(self.widest, len(self._begun))

    def _end(self, cue: Cue) -> None:
        """The item's own duration is the least that it may take."""
        node, item = self._program.nodes[cue.node], cue.item
        began, slot = self._begun.pop((cue.node, cue.iterations))
        # Work that ends as it starts comes before all that waits for the next second.
        self.now = max(self.now + ((cue.node, cue.iterations) not in self._just_begun), began + item.duration)
        self._just_begun.clear()
        duration, timeout = self.now - began, _timeout(node)
        if isinstance(item, ScriptedAnswer) and item.answer == "none":
            duration = 0
        elif timeout and item.duration < timeout <= duration:  # It cannot wait so long for the other branches.
            duration = timeout / 2
        self.scripts[cue.node][slot] = replace(item, duration=duration)
        self._ended.append((cue.node, cue.iterations, slot))
        if isinstance(node, ir.Watch) and isinstance(item, ScriptedPoll) and item.outcome == "idle":
            self._idle |= {} if node.idle_timeout else {NodeRef(cue.node, cue.iterations): slot}

    def _stop(self, cue: Cue) -> None:
        began, slot = self._begun.pop((cue.node, cue.iterations))
        script = self.scripts[cue.node]
        is_cancelled_at_once = slot == 0 and any(
            (each.do, each.during) == ("cancel", cue.node) for each in self.controls
        )
        if not (isinstance(script[slot], ScriptedAnswer) or is_cancelled_at_once):
            script[slot] = replace(script[slot], duration=self.now + 1 - began)

    def _write(self, written: Written, within: Iterations) -> None:
        for node, iterations, slot in reversed(self._ended):
            if not written.by or (node in written.by and iterations[: len(within)] == within):
                item = self.scripts[node][slot]
                self.scripts[node][slot] = replace(item, writes=item.writes | written.files)
                return

    def _control(self, control: ScriptedControl) -> None:
        """Others are sent as soon as a node waits for them, but these have to be timed."""
        if control.do in ("cancel", "pause") and self._begun:
            (node, _), begun = next(iter(self._begun.items()))
            if len(self._begun) == 1 and begun.slot == 0 and self._just_begun and not self.controls:
                control = replace(control, during=node)
            else:
                self.now += 1
                control = replace(control, at=self.now)
            self._just_begun.clear()
        self.controls.append(control)

    def _repeat(self, cue: Cue) -> None:
        # Timed afresh, since the first iteration may have had to wait for other branches.
        again, body, depth = _Timeline(self._program), self._program.places[cue.node].body, len(cue.iterations)
        again.play(each for each in self._played if each.node in body and each.iterations[:depth] == cue.iterations)
        self.now += again.now * cue.times
        for node, script in again.scripts.items():
            self.scripts[node] += _repeated(script, cue.times)
        self.controls += _repeated(again.controls, cue.times)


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
