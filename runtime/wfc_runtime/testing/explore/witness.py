"""Turns a way through a recipe into a scenario that takes it."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec
import yaml
from msgspec.structs import replace

from wfc_compiler import ir
from wfc_runtime.config import Limits
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.testing.explore.space import Way
from wfc_runtime.testing.scenarios.scenario import DEFAULT_POLL, DEFAULT_TURN, Expect, Scenario, ScriptedControl

Scripts = defaultdict[str | None, list[Any]]  # Turns and polls by node, and under None the controls.


class _Cue(NamedTuple):
    what: str
    node: str
    move: Any = None
    iteration: "tuple[_Cue, ...]" = ()
    times: int = 0


def witness(program: LoadedPlan, way: Way, description: str, expect: Expect) -> Scenario:
    take = _Take(program, 0)
    take.play(_cues(program, way))
    scripts: dict[type, dict[str, Any]] = {ir.Step: {}, ir.Watch: {}}
    for node in program.nodes.values():
        if script := take.scripts.get(node.id):
            script[-1] = replace(script[-1], times=1)  # The last repeats anyway.
            if script not in ([DEFAULT_TURN], [DEFAULT_POLL]):
                scripts[type(node)][node.id] = tuple(script)
    limits: dict[str, float] = {}
    if take.widest > Limits().max_parallel:
        limits["max_parallel"] = take.widest
    if (longest := max((t.duration for s in scripts[ir.Step].values() for t in s), default=0)) >= Limits().turn_timeout:
        limits["turn_timeout"] = longest + 1
    return Scenario(
        description=description,
        inputs=way.point.inputs,
        files={path: content for step in way.steps() for path, content in step.stale_files.items()},
        limits=limits,
        steps=scripts[ir.Step],
        watches=scripts[ir.Watch],
        controls=tuple(take.scripts[None]),
        expect=expect,
    )


def _cues(program: LoadedPlan, way: Way) -> list[_Cue]:
    cues: list[_Cue] = []
    for step in way.steps():
        for what, node, times in step.beats:
            if what == "repeat":
                place = program.places[node]
                rounds = [n for n, cue in enumerate(cues) if cue.what == "again" and cue.node in (node, *place.loops)]
                iteration = tuple(cue for cue in cues[max(rounds, default=0) :] if cue.node in place.body)
                cues.append(_Cue(what, node, iteration=iteration, times=times))
            else:
                cues.append(_Cue(what, node, what == "end" and step.move and replace(step.move, writes=step.writes)))
    return cues


class _Take:
    """Gives each turn and poll the duration that makes them end in the order of the cues."""

    def __init__(self, program: LoadedPlan, now: float) -> None:
        self._program, self.now = program, now
        self.scripts: Scripts = defaultdict(list)
        self.widest = 0
        self._started: dict[str, float] = {}
        self._just_started: set[str] = set()

    def play(self, cues: Iterable[_Cue]) -> None:
        program = self._program
        for cue in cues:
            if cue.what == "start":
                self._started[cue.node] = self.now
                self._just_started.add(cue.node)
                self.widest = max(self.widest, len(self._started))
            elif cue.what == "end":
                started = self._started.pop(cue.node)
                # Work that ends as it starts comes before all that waits for the next second.
                self.now = max(self.now + (cue.node not in self._just_started), started + cue.move.duration)
                self._just_started.clear()
                self._add(cue.node, replace(cue.move, duration=self.now - started))
            elif cue.what == "join":
                for node in [node for node in self._started if cue.node in program.ancestors(node)]:
                    move = DEFAULT_TURN if isinstance(program.nodes[node], ir.Step) else DEFAULT_POLL
                    self._add(node, replace(move, duration=self.now + 1 - self._started.pop(node)))
            elif cue.what == "waive":
                self._add(None, ScriptedControl("resume", cue.node, complete_loop=True))
            elif cue.what == "repeat":
                self._repeat(cue)

    def _repeat(self, cue: _Cue) -> None:
        # Timed afresh, since the first iteration may have had to wait for other branches.
        again = _Take(self._program, 0)
        again.play(cue.iteration)
        self.now += again.now * cue.times
        for node, script in again.scripts.items():
            for item in (
                [replace(script[0], times=script[0].times * cue.times)] if len(script) == 1 else script * cue.times
            ):
                self._add(node, item)

    def _add(self, node: str | None, item: Any) -> None:
        script = self.scripts[node]
        if script and repr(replace(script[-1], times=item.times)) == repr(item):  # To `==`, true is 1.
            script[-1] = replace(item, times=script[-1].times + item.times)
        else:
            script.append(item)


class _OneLine(dict[str, Any]):
    pass


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


_Dumper.add_representer(_OneLine, lambda dumper, data: dumper.represent_mapping("tag:yaml.org,2002:map", data, True))
# PyYAML would leave `1e3` and `0o7` bare, and YAML 1.2 reads those as numbers.
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?\.?\d"), list("-+.0123456789"))


def scenario_data(recipe: str, scenario: Scenario) -> dict[str, Any]:
    return {"recipe": recipe, **msgspec.json.decode(msgspec.json.encode(scenario))}


def dump_scenario(data: dict[str, Any]) -> str:
    """YAML with one turn, poll or control a line."""
    laid_out = {key: _OneLine(value) if isinstance(value, dict) else value for key, value in data.items()}
    for key in data.keys() & {"steps", "watches"}:
        laid_out[key] = {node: [*map(_OneLine, script)] for node, script in data[key].items()}
    if "controls" in data:
        laid_out["controls"] = [*map(_OneLine, data["controls"])]
    return yaml.dump(laid_out, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**31)
