"""The questions that `wfc explore` and coverage ask of a recipe."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Literal, NamedTuple, get_args

from wfc_compiler import ir
from wfc_compiler.diagnostics.rule import quote
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.state import PauseReason, RunStatus
from wfc_runtime.testing.explore.reads import is_race
from wfc_runtime.testing.explore.space import Space, Tag, Way
from wfc_runtime.testing.explore.witness import witness
from wfc_runtime.testing.scenarios.outcomes import Kind, Outcome
from wfc_runtime.testing.scenarios.scenario import Expect, Scenario

Topic = Literal["ending", "wait", "forever", "unmet", "unresolved"]
REASONS: dict[Kind, PauseReason] = {"waiting": "need_input", "cap": "max_iterations", "stale": "stale_file"}


class Finding(NamedTuple):
    topic: Topic
    status: RunStatus  # Of the witness at its end.
    outcome: Outcome | None  # None for completing. For `unmet`, the loop's `met`, which never happens.
    message: str
    way: Way
    expect: Expect
    steps: tuple[str, ...] = ()  # For `unmet`: those that can run all the same.


class Explorer:
    def __init__(self, program: LoadedPlan) -> None:
        self._program = program
        self.space = Space(program)

    def outcomes(self) -> list[Outcome]:
        """Those that can happen and that a suite should reach, in the recipe's order."""
        _, passed = self.space.search(lambda _: None)
        return sorted([*filter(self._counts, passed), *self._stale], key=self._order)

    @cached_property
    def findings(self) -> list[Finding]:
        found: dict[tuple[Topic, Outcome | None], Finding] = {}
        stale = {(outcome, status): way for outcome, way in self._stale.items() if (status := way.point.ending)}
        for (outcome, status), way in [*stale.items(), *self._endings.items()]:
            for finding in self._interpret(outcome, status, way):
                found.setdefault((finding.topic, finding.outcome), finding)
        findings = [*found.values(), *self._unmet(), *self._unresolved()]
        topics, statuses = get_args(Topic), get_args(RunStatus)
        return sorted(
            findings,
            key=lambda f: (
                topics.index(f.topic),
                f.topic == "ending" and statuses.index(f.status),
                self._order(f.outcome),
            ),
        )

    def witness(self, finding: Finding) -> Scenario:
        return witness(self._program, finding.way, finding.message, finding.expect)

    def suite(self) -> Iterator[tuple[Outcome | None, Scenario]]:
        """Scenarios that together reach all of `outcomes`, each with the outcome that it was made for."""
        wanted = self.outcomes()
        ways = {outcome: self._way_to(outcome) for outcome in wanted}
        # A way that is there only to see the run complete comes first, so that every suite has one if it can.
        chosen: list[tuple[Outcome | None, Way]] = [(None, f.way) for f in self.findings if f.outcome is None]
        reach = {id(way): _outcomes(way) for way in (*ways.values(), *(way for _, way in chosen))}
        missing = set(wanted).difference(*(reach[id(way)] for _, way in chosen))
        while missing:
            candidates = (outcome for outcome in reversed(wanted) if outcome in missing)
            best = max(candidates, key=lambda outcome: len(reach[id(ways[outcome])] & missing))
            chosen.append((best, ways[best]))
            missing -= reach[id(ways[best])]
        for outcome, way in sorted(chosen, key=lambda pair: self._order(pair[0])):
            words = outcome.words(self._program) if outcome else "the run completes"
            yield outcome, witness(self._program, way, words, _expect(way, outcome))

    @cached_property
    def _endings(self) -> dict[tuple[Outcome | None, RunStatus], Way]:
        return self.space.search(self._tag_of)[0]

    @cached_property
    def _stale(self) -> dict[Outcome, Way]:
        """A file can be stale only on a way that has not written it, so a shared one needs a search of its own."""
        endings, ways = self._endings, {}
        users = Counter(path for paths in self.space.stale_files.values() for path in paths)
        for stale, paths in list(self.space.stale_files.items()):
            way = endings.get((stale, "paused"))
            if way is None or any(users[path] > 1 for path in paths):
                way = self.space.search(_only(stale), untouched=paths)[0].get((stale, "paused"))
            if way:
                ways[stale] = way
        return ways

    def _way_to(self, wanted: Outcome) -> Way:
        """One on which the run completes, if there is any; a failure has a scenario of its own."""
        if wanted in self._stale:
            return self._stale[wanted]
        endings, _ = self.space.search(_only(wanted))
        shortest = next(way for (outcome, _), way in endings.items() if outcome)
        return shortest if wanted.kind == "cap" else endings.get((wanted, "completed"), shortest)

    def _counts(self, outcome: Outcome) -> bool:
        """Any step can ask a question, so that counts only where the recipe has a say. `_stale` has the stale ones."""
        if outcome.kind == "waiting":
            return ir.condition_of(self._program.nodes[outcome.node]) is not None
        return outcome.kind not in ("started", "idle", "waived", "stale", "cancelled", "cut_short")

    def _order(self, outcome: Outcome | None) -> tuple[int, int, str]:
        if outcome is None:
            return -1, 0, ""
        return self._program.numbers[outcome.node], get_args(Kind).index(outcome.kind), outcome.detail

    def _tag_of(self, outcome: Outcome) -> Tag | None:
        """What can end a run or hold it up, until a race is won or a person steps in."""
        node = self._program.nodes[outcome.node]
        if outcome.kind == "cap" and isinstance(node, ir.Repeat):
            if node.on_max_iterations == "continue":
                return None
        elif outcome.kind not in ("failed", "unresolved", "waiting", "stale", "idle"):
            return None
        if isinstance(node, ir.Parallel) and node.children:
            return None
        ends: tuple[Kind, ...] = ("completed", "failed") if self._pauses(outcome) else ("completed",)
        around = (Outcome(above, end) for above in self._program.ancestors(node.id)[1:] for end in ends)
        return Tag(outcome, frozenset((*around, Outcome(node.id, "waived"))))

    def _pauses(self, outcome: Outcome) -> bool:
        node = self._program.nodes[outcome.node]
        if outcome.kind == "cap" and isinstance(node, ir.Repeat):
            return node.on_max_iterations == "pause"
        return outcome.kind in REASONS

    def _interpret(self, outcome: Outcome | None, status: RunStatus, way: Way) -> Iterator[Finding]:
        if outcome is None:
            if status == "completed":
                yield Finding("ending", status, None, "the run completes", way, _expect(way, None))
            return
        words, pauses = outcome.words(self._program), self._pauses(outcome)
        if outcome.kind == "idle":
            if status == "running":
                message = f"{words} for ever, having no `idleTimeoutSec`"
                yield Finding("forever", status, outcome, message, way, _expect(way, outcome))
        elif pauses and status == "paused":
            yield Finding("wait", status, outcome, words, way, _expect(way, outcome, reason=REASONS[outcome.kind]))
        elif not pauses and status in ("failed", "aborted"):
            message = f"the run {'fails' if status == 'failed' else 'is aborted'} when {words}"
            yield Finding("ending", status, outcome, message, way, _expect(way, outcome))

    def _unresolved(self) -> Iterator[Finding]:
        """Unlike an ending, this is a finding even if another branch saves the run."""
        endings, _ = self.space.search(lambda outcome: Tag(outcome) if outcome.kind == "unresolved" else None)
        shortest = {outcome: (status, way) for (outcome, status), way in reversed(endings.items()) if outcome}
        for outcome, (status, way) in shortest.items():
            yield Finding("unresolved", status, outcome, outcome.words(self._program), way, _expect(way, outcome))

    def _unmet(self) -> Iterator[Finding]:
        program = self._program
        for loop in program.nodes.values():
            if isinstance(loop, ir.Repeat) and loop.until and loop.children:
                raced = any(is_race(program.nodes[above]) for above in program.ancestors(loop.id))
                if raced or loop.on_max_iterations == "continue":
                    yield from self._run_without(loop)

    def _run_without(self, loop: ir.Repeat) -> Iterator[Finding]:
        later = [Outcome(step, "started") for step in _steps_after(self._program, loop.id)]
        met, any_of_them = Outcome(loop.id, "met"), set(later)
        if not later:
            return
        tag = Tag(met)
        endings, passed = self.space.search(
            lambda outcome: tag if outcome in any_of_them else None, avoid={met, Outcome(loop.id, "waived")}
        )
        for (outcome, status), way in endings.items():
            if outcome:
                steps = tuple(started.node for started in later if started in passed)
                first = next(started for started in later if started in _outcomes(way))
                message = f"{_listed(steps)} can run although repeat {quote(loop.id)} never met its condition"
                expect = Expect(status, outcomes={first.node: ("started",)}, never={loop.id: ("met",)})
                yield Finding("unmet", status, met, message, way, expect, steps)
                return


def _only(wanted: Outcome) -> Callable[[Outcome], Tag | None]:
    return {wanted: Tag(wanted)}.get


def _outcomes(way: Way) -> set[Outcome]:
    return {outcome for step in way.steps() for outcome in step.outcomes}


def _expect(way: Way, outcome: Outcome | None, reason: PauseReason | None = None) -> Expect:
    return Expect(way.point.ending, reason, outcomes={outcome.node: (outcome.kind,)} if outcome else {})


def _steps_after(program: LoadedPlan, node: str) -> Iterator[str]:
    """The steps that the recipe puts after `node`, and not beside it."""
    for inner in program.ancestors(node):
        parent = program.places[inner].parent
        container = program.recipe if parent is None else program.nodes[parent]
        if not isinstance(container, ir.Parallel):
            for sibling in ir.children_of(container):
                if program.numbers[sibling.id] > program.numbers[inner]:
                    yield from (each.id for each in (sibling, *ir.descendants(sibling)) if isinstance(each, ir.Step))


def _listed(steps: tuple[str, ...]) -> str:
    return ", ".join(map(quote, steps[:8])) + (f" and {len(steps) - 8} more" if len(steps) > 8 else "")
