"""Every order of every result, put to the core with real counters. It shares no code with the explorer."""

import heapq
import itertools

import msgspec
import pytest

from wfc_compiler import ir
from wfc_compiler.nodes.rows import Trigger
from wfc_runtime.config import Limits
from wfc_runtime.core.apply import apply
from wfc_runtime.core.events import Approve, Cancel, Done, FileChecked, Reply, Resume, Stopped, Tick
from wfc_runtime.core.pauses import pauses_of
from wfc_runtime.core.run import Run
from wfc_runtime.core.state import RunState, Settings, Verdict
from wfc_runtime.messages import Failed, Finished, Polled
from wfc_runtime.testing.scenarios.outcomes import outcomes_of

LIVE = ("running", "completed")  # No one reads the result of any other node.
FILES = [FileChecked(Verdict("", None, matched), changed, 1) for matched, changed in ((True, 1), (False, 1), (True, 0))]
KEPT = ("count", "retries", "item", "parts", "steps_status", "on", "total")
READ = ("signal", "output", "result", "exit_code", "choice")
MOST_MOVES = 200_000  # A few small recipes have so many orders that they would take all the memory.


class BruteForce:
    """`shortest` has the fewest turns, polls, answers and controls for each ending and wait."""

    def __init__(self, plan):
        self.plan = plan
        self.shortest, self.outcomes, self.unmet, self.unapproved = {}, set(), set(), set()
        recipe = msgspec.json.encode(plan.recipe)
        self.texts = ("", "OK") if b"OK" in recipe else ("",)
        self.severities = ("success", "error", "warning", *([None] if b'"signal"' in recipe else []))
        order, seen, queue = itertools.count(), set(), []
        for inputs in all_values(ir.ValueType("object", properties=plan.recipe.input_types)):
            start = Run(plan, Settings(("/w",), inputs, limits=Limits(max_parallel=99), since=1), RunState())
            queue.append((0, next(order), *self.after(start, frozenset(), Tick())))
        while queue:
            length, _, run, passed = heapq.heappop(queue)
            if next(order) > MOST_MOVES:
                pytest.skip("too many orders for brute force")
            if (key := (passed, _whole_state(run))) not in seen:
                seen.add(key)
                self.look(run, passed, length)
                for cost, event in self.events(run):
                    heapq.heappush(queue, (length + cost, next(order), *self.after(run, passed, event)))

    def after(self, old, passed, event):
        """`passed` holds the loops that have met their conditions, and None once something has been approved."""
        run, passed = old.copy(), set(passed)

        def observe(region, left, trigger):
            for outcome in outcomes_of(region, left, trigger):
                self.outcomes.add(outcome)
                passed.update({"met": [left.node], "waived": [left.node], "approved": [None]}.get(outcome.kind, ()))

        run.schedule.observer = observe
        if isinstance(event, tuple):  # A node's time is up.
            place, event = event
            run.executions[place].started = -1e9
        apply(run, event, 0)
        return run, frozenset(passed)

    def look(self, run, passed, length):
        plan, regions = self.plan, list(run.regions())
        for step in (region.at.node for region in regions if region.at.phase == "running"):
            loops = (n.id for n in plan.nodes.values() if isinstance(n, ir.Repeat) and n.until)
            self.unmet.update((loop, step) for loop in loops if loop not in passed and _before(plan, loop, step))
            self.unapproved.update([] if None in passed else [step])
        timed = any(region.at.phase == "approving" and region.current.node.timeout for region in regions)
        if not timed and {"running", "polling", "checking", "stopping"}.isdisjoint(each.at.phase for each in regions):
            status = run.state.status
            facts = {
                "completed": [None],
                "paused": [(pause.node, pause.reason) for pause in pauses_of(run)],
                "running": [region.at.node for region in regions if region.at.phase == "idle"],
            }.get(status, [] if run.state.cancelled else _culprits(run.root))
            for fact in facts:
                self.shortest.setdefault((status, fact), length)

    def events(self, run):
        regions = [region for region in run.regions() if region.at.node]
        for region in regions:  # These take no time.
            if instant := {"checking": FILES, "stopping": [Stopped()]}.get(region.at.phase):
                return [(0, Done(region.at.node, region.execution.serial, result)) for result in instant]
        events = [event for region in regions for event in self.events_at(region)]
        if not run.state.cancelled and any(
            each.at.phase in ("trying", "recovering") and each.current.node.cleanup for each in regions
        ):
            events.append(Cancel())
        return [(1, event) for event in events]

    def events_at(self, region):
        node, phase, execution = region.current.node, region.at.phase, region.execution
        place, question = (node.id, execution.iterations), execution.question
        if phase in ("running", "polling"):
            yield from (Done(node.id, execution.serial, result) for result in (*self.results(node), Failed("broken")))
        if phase == "polling":
            idle = Done(node.id, execution.serial, Polled("idle", None))
            yield (place, idle) if node.idle_timeout else idle
        if phase == "approving":
            yield from (Approve(True, choice=choice, question=question) for choice in node.choices or [None])
            yield Approve(False, question=question)
            yield from [(place, Approve(False, question=question))] if node.timeout else ()
        if phase == "waiting":
            yield Reply("go on", question=question)
        if region.takes(Trigger.COMPLETE):
            yield Resume(complete_loop=True, question=question)
        if phase == "stale":
            yield Resume(node.id, question=question)

    def results(self, node):
        if isinstance(node, ir.Watch):
            return [Polled(found, None, text) for found in ("new-activity", "terminal-state") for text in self.texts]
        results = [*all_values(node.result), None] if node.result else [None]
        if isinstance(node, ir.RunNode):
            ways = itertools.product(self.texts, results, (0, 1, 2))
            return [Finished(text, result=result, exit_code=code) for text, result, code in ways]
        ways = itertools.product(self.texts, results, self.severities)
        return [Finished(text, severity, result=result) for text, result, severity in ways]


def all_values(wanted):
    if wanted.choices:
        return list(wanted.choices)
    if wanted.kind == "array":
        return [list(each) for size in range(4) for each in itertools.product(all_values(wanted.items), repeat=size)]
    if wanted.kind == "object":
        fields = wanted.properties
        return [dict(zip(fields, each, strict=True)) for each in itertools.product(*map(all_values, fields.values()))]
    return [-1, 0, 1, 2] if wanted.is_numeric else ["text"]


def _whole_state(run):
    executions = sorted(
        repr((place, e.status, [getattr(e, name, 0) for name in (*KEPT, *(READ if e.status in LIVE else ()))]))
        for place, e in run.executions.items()
    )
    latched = sorted(place for place, kept in run.node_states.items() if kept.latched)
    regions = [(region.state, region.iterations) for region in run.regions()]
    artifacts = sorted(run.artifacts().items())
    return repr((regions, executions, latched, artifacts, run.settings.inputs, not run.state.cancelled))


def _culprits(region):
    """A race is to blame for all its branches, and `onFailure` for what it was to make up for."""
    if region.at.phase not in ("failed", "exhausted", "undecided"):
        return []
    node, failed = region.current.node, [branch for branch in region.branches if branch.standing == "failed"]
    if isinstance(node, ir.Try) and failed:
        in_body = bool(node.body) and failed[0].name == node.body[0].id
        failed = failed[1:] if in_body and node.on_failure is not None else failed
        is_outdone = region.at.phase == "failed" and len(failed) > 1 and failed[0].at.phase == "exhausted"
        failed = failed[1:] if is_outdone else failed
    if not failed or getattr(node, "join_policy", None) == "any":
        return [node.id]
    return [culprit for branch in failed for culprit in _culprits(branch)]


def _before(plan, first, second):
    above, other = plan.ancestors(first), plan.ancestors(second)
    common = next((node for node in above if node in other), None)
    ordered = common != first and not isinstance(plan.nodes.get(common), ir.Parallel)
    return ordered and plan.numbers[first] < plan.numbers[second]
