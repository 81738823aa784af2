"""The graph of a recipe's states, and the shortest ways through it."""

import heapq
import itertools
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct

from wfc_compiler.diagnostics.rule import quote
from wfc_compiler.errors import Refusal
from wfc_runtime.config import Limits
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.run import Run
from wfc_runtime.core.state import RunState, RunStatus, Settings
from wfc_runtime.testing.explore.advance import SINCE, WORKSPACE, Advance, Snapshot, Step
from wfc_runtime.testing.explore.moves import Judge, Move, inputs_of, moves_of
from wfc_runtime.testing.explore.reads import Reads
from wfc_runtime.testing.explore.sweep import WORKING, Survey
from wfc_runtime.testing.scenarios.outcomes import Outcome

MAX_MOVES = 50_000
_MOVE = 10**30  # An unusual move costs 1 more, so that of two ways of one length the plainer is shown.
_SHIFT = Step()


class Point:
    """All the states of a run that are alike."""

    def __init__(self, snapshot: Snapshot, survey: Survey) -> None:
        run = snapshot.run
        self.inputs = run.settings.inputs
        working = survey.movable or any(region.at.phase in WORKING for region in run.regions())
        # `running` is left only if a watch stays idle for ever.
        self.ending: RunStatus | None = None if working else run.state.status
        self.unexplored = None if survey.hopeless else (snapshot, survey)
        self.exits: list[tuple[Step, Point]] = []


class Way(Struct, gc=False):
    point: Point
    step: Step
    previous: "Way | None"
    cost: int
    opened: dict[str, int]  # The cost at which each loop's iteration began.
    spoiled: frozenset[Hashable]

    @property
    def length(self) -> int:
        """Its turns, polls and controls."""
        return self.cost // _MOVE

    def steps(self) -> list[Step]:
        found, way = [], self
        while way.previous is not None:
            found.append(way.step)
            way = way.previous
        return [way.step, *reversed(found)]


class Tag(NamedTuple):
    """Something that a way has passed. It is lost with any outcome in `undone_by`."""

    outcome: Outcome
    undone_by: frozenset[Outcome] = frozenset()


class Space:
    """It grows as it is searched."""

    def __init__(self, program: LoadedPlan) -> None:
        self._program = program
        self._reads, self._judge = Reads(program), Judge()
        self._points: dict[Hashable, Point] = {}
        self._moves = 0
        self.stale_files: dict[Outcome, set[str]] = {}  # Those that each `stale` outcome has been seen to rest on.
        self._starts: list[tuple[Step, Point]] = []
        limits = Limits(max_parallel=len(program.nodes) + 1)
        for inputs in inputs_of(program.recipe, self._reads):
            run = Run(program, Settings((WORKSPACE,), inputs, limits=limits, since=SINCE), RunState())
            self._starts += self._variants(Snapshot(run, {}, {}), None)

    def __len__(self) -> int:
        return len(self._points)

    def search(
        self, tag_of: Callable[[Outcome], Tag | None], avoid: Collection[Outcome] = (), untouched: Collection[str] = ()
    ) -> tuple[dict[tuple[Outcome | None, RunStatus], Way], set[Outcome]]:
        """The shortest whole run for each tagged outcome and ending, shortest first; and all outcomes on the way.

        No way has an outcome in `avoid`, or has a file in `untouched` checked before it has its tag.
        """
        endings: dict[tuple[Outcome | None, RunStatus], Way] = {}
        costs: dict[tuple[Point, Tag | None], int] = {}
        queue: list[tuple[int, int, Tag | None, Way]] = []
        order, passed = itertools.count(), set[Outcome]()
        tags: dict[int, list[Tag] | None] = {}  # By step; None for one to avoid.

        def extend(way: Way | None, tag: Tag | None, exits: Iterable[tuple[Step, Point]]) -> None:
            for step, point in exits:
                if id(step) not in tags:
                    allowed = not any(outcome in avoid for outcome in step.outcomes)
                    tags[id(step)] = [*_tags(step, tag_of)] if allowed else None
                new = tags[id(step)]
                if new is None or (way and step.needs and not step.needs.isdisjoint(way.spoiled)):
                    continue
                if tag is None:
                    if untouched and not new and not step.spoils.isdisjoint(untouched):
                        continue
                    passed.update(step.outcomes)
                elif not tag.undone_by.isdisjoint(step.outcomes):
                    continue
                onward = _onward(way, step, point)
                for each in (tag,) if tag else (None, *new):
                    if onward.cost < costs.get((point, each), float("inf")):
                        costs[point, each] = onward.cost
                        heapq.heappush(queue, (onward.cost, next(order), each, onward))

        extend(None, None, self._starts)
        while queue:
            cost, _, tag, way = heapq.heappop(queue)
            if cost > costs[way.point, tag]:
                continue
            if way.point.ending:
                endings.setdefault((tag and tag.outcome, way.point.ending), way)
            else:
                extend(way, tag, self._exits(way.point))
        return endings, passed

    def _exits(self, point: Point) -> list[tuple[Step, Point]]:
        if point.unexplored:
            (snapshot, survey), point.unexplored = point.unexplored, None
            for region in survey.movable:
                for move, odd in moves_of(region, self._reads):
                    point.exits += self._variants(snapshot, (region.execution.node, move, odd))
            for parallel, cursor in survey.shifts:
                shifted = snapshot._replace(cursors=snapshot.cursors | {parallel: cursor})
                point.exits.append((_SHIFT, self._point(shifted)))
        return point.exits

    def _variants(self, before: Snapshot, move: tuple[str, Move, bool] | None) -> Iterator[tuple[Step, Point]]:
        """Make the move once for each way of settling the questions that it raises."""
        pending: list[list[int]] = [[]]
        while pending:
            self._moves += 1
            if self._moves > MAX_MOVES:
                raise Refusal(
                    f"{quote(self._program.recipe.name)} has too many cases to explore: over {MAX_MOVES:,} moves. "
                    "Deeply nested parallels, and reading many of the branches of an `any`, multiply them",
                    code="too_large",
                )
            advance = Advance(before, self._reads, self._judge, _chooser(pending))
            if move:
                advance.end(*move)
            else:
                advance.begin()
            if advance.worthwhile:
                for outcome in advance.step.outcomes:
                    if outcome.kind == "stale":
                        self.stale_files.setdefault(outcome, set()).update(advance.step.stale_files)
                yield advance.step, self._point(advance.after)

    def _point(self, snapshot: Snapshot) -> Point:
        survey = Survey(snapshot.run, self._reads, snapshot.cursors, snapshot.marks)
        key = (*snapshot.run.settings.inputs.values(), survey.key)
        if key not in self._points:
            self._points[key] = Point(snapshot, survey)
        return self._points[key]


def _chooser(pending: list[list[int]]) -> Callable[[int], int]:
    """Follows the last list of choices. Beyond it, takes the first of each, and adds lists for the others."""
    given, made = pending.pop(), list[int]()

    def choose(count: int) -> int:
        if len(made) < len(given):
            made.append(given[len(made)])
        else:
            pending.extend([*made, other] for other in range(count - 1, 0, -1))
            made.append(0)
        return made[-1]

    return choose


def _tags(step: Step, tag_of: Callable[[Outcome], Tag | None]) -> Iterator[Tag]:
    for index, outcome in enumerate(step.outcomes):
        if (tag := tag_of(outcome)) and tag.undone_by.isdisjoint(step.outcomes[index:]):
            yield tag


def _onward(way: Way | None, step: Step, point: Point) -> Way:
    cost, opened, spoiled = (way.cost, way.opened, way.spoiled) if way else (0, {}, frozenset())
    if step.opened:
        opened = opened | dict.fromkeys(step.opened, cost)
    cost += (step.move is not None) * _MOVE + step.odd
    for what, node, times in step.beats:
        if what == "waive":
            cost += _MOVE + 1
        elif what == "repeat" and node in opened:
            cost += times * (cost - opened[node])
    return Way(point, step, way, cost, opened, spoiled | step.spoils if step.spoils else spoiled)
