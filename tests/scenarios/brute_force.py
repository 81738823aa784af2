"""Every order of every result, put to the core with real counters. It shares no code with the explorer."""

import heapq
import itertools

import msgspec

from wfc_compiler import ir
from wfc_runtime.core.apply import apply
from wfc_runtime.core.events import Done, FileChecked, Reply, Resume, Stopped, Tick
from wfc_runtime.core.pauses import pauses_of
from wfc_runtime.core.run import Run
from wfc_runtime.core.state import RunState, Settings, Verdict
from wfc_runtime.messages import Failed, Finished, Polled

LIVE = ("running", "completed")  # No one reads the result of any other node.
FILES = [FileChecked(Verdict("", None, matched), changed, 1) for matched, changed in ((True, 1), (False, 1), (True, 0))]


class BruteForce:
    """`shortest` has the fewest turns, polls and controls for each ending and wait."""

    def __init__(self, program):
        self.program = program
        self.shortest, self.unresolved, self.unmet = {}, set(), set()
        texts = ("", "OK") if b"OK" in msgspec.json.encode(program.recipe) else ("",)
        severities = (
            "success",
            "error",
            "warning",
            *([None] if b'"signal"' in msgspec.json.encode(program.recipe) else []),
        )
        results = {
            "running": [Finished(text, severity) for text in texts for severity in severities],
            "polling": [Polled(found, None, text) for found in ("new-activity", "terminal-state") for text in texts],
        }
        order, seen = itertools.count(), set()
        start = Run(program, Settings(("/w",), since=1), RunState())
        queue = [(0, next(order), *self.after(start, frozenset(), Tick(), 0))]
        while queue:
            length, _, run, met = heapq.heappop(queue)
            if (key := (met, _whole_state(run))) not in seen:
                seen.add(key)
                self.look(run, met, length)
                for cost, event, seconds in _events(run, results):
                    heapq.heappush(queue, (length + cost, next(order), *self.after(run, met, event, seconds)))

    def after(self, old, met, event, seconds):
        run, met = old.copy(), set(met)

        def observe(region, left, trigger):
            if trigger in ("matched", "complete") and isinstance(region.current.node, ir.Repeat):
                met.add(left.node)
            if trigger == "failed" and region.execution.missing:
                self.unresolved.add((left.node, region.execution.missing))

        run.schedule.observer = observe
        apply(run, event, run.state.clock + seconds)
        return run, frozenset(met)

    def look(self, run, met, length):
        program, phases = self.program, {r.at.node: r.at.phase for r in run.regions()}
        for step in (node for node, phase in phases.items() if phase == "running"):
            loops = (n.id for n in program.nodes.values() if isinstance(n, ir.Repeat) and n.until and n.id not in met)
            self.unmet.update((loop, step) for loop in loops if _before(program, loop, step))
        if {"running", "polling", "checking", "stopping"}.isdisjoint(phases.values()):
            status = run.state.status
            facts = {
                "completed": [None],
                "paused": [(pause.node, pause.reason) for pause in pauses_of(run)],
                "running": [node for node, phase in phases.items() if phase == "idle"],
            }.get(status, _culprits(run.root))
            for fact in facts:
                self.shortest.setdefault((status, fact), length)


def _events(run, results):
    regions = [region for region in run.regions() if region.at.node]
    for region in regions:  # These take no time.
        if instant := {"checking": FILES, "stopping": [Stopped()]}.get(region.at.phase):
            return [(0, Done(region.at.node, region.execution.serial, result), 0) for result in instant]
    events = []
    for region in regions:
        node, phase, serial = region.at.node, region.at.phase, region.execution.serial
        if phase in results:
            events += [(1, Done(node, serial, result), 0) for result in (*results[phase], Failed("broken"))]
        if phase == "polling":
            events.append((1, Done(node, serial, Polled("idle", None)), region.current.node.idle_timeout or 0))
        if phase == "waiting":
            events.append((1, Reply("go on", node), 0))
        if phase in ("capped", "stale"):
            events.append((1, Resume(node, complete_loop=True), 0))
        if phase == "stale":
            events.append((1, Resume(node), 0))
    return events


def _whole_state(run):
    executions = sorted(
        (e.node, e.status, getattr(e, "count", 0), e.status in LIVE and (getattr(e, "signal", None), e.output))
        for e in run.executions.values()
    )
    latched = sorted(kept.node for kept in run.node_states.values() if kept.latched)
    return repr(([region.state for region in run.regions()], executions, latched, sorted(run.artifacts().items())))


def _culprits(region):
    if region.at.phase not in ("failed", "exhausted"):
        return []
    if isinstance(region.current.node, ir.Parallel):
        return [node for branch in region.branches for node in _culprits(branch)]
    return [region.at.node]


def _before(program, first, second):
    above, other = program.ancestors(first), program.ancestors(second)
    common = next((node for node in above if node in other), None)
    ordered = common != first and not isinstance(program.nodes.get(common), ir.Parallel)
    return ordered and program.numbers[first] < program.numbers[second]
