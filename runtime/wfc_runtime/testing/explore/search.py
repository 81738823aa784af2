"""The shortest ways through a recipe's states."""

import heapq
import itertools
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct

from wfc_runtime.core.state import RunStatus
from wfc_runtime.testing.explore.advance import Step
from wfc_runtime.testing.explore.space import Exit, Point, Space
from wfc_runtime.testing.explore.sweep import Snapshot
from wfc_runtime.testing.scenarios.outcomes import Outcome

_MOVE = 10**30  # An unusual move costs 1 more, so that of two ways of one length the plainer is shown.


class Way(Struct):
    exit: Exit  # Its last.
    previous: "Way | None"
    cost: int
    opened: dict[str, int]  # The cost at which each loop's iteration began.
    spoiled: frozenset[Hashable]
    replayed: tuple[Snapshot, Step] | None = None  # Kept for the witnesses that begin in the same way.

    @property
    def length(self) -> int:
        """Its turns, polls, answers and controls."""
        return self.cost // _MOVE

    @property
    def ending(self) -> RunStatus | None:
        return self.exit.point.ending

    def stages(self) -> "list[Way]":
        """Each way that it begins with, shortest first."""
        found = [self]
        while previous := found[-1].previous:
            found.append(previous)
        return found[::-1]

    def outcomes(self) -> set[Outcome]:
        return {outcome for stage in self.stages() for outcome in stage.exit.step.outcomes}

    def replay(self, space: Space) -> tuple[Snapshot, list[Step]]:
        """One run that takes this very way: how it stands at the end, and its steps."""
        snapshot, steps = None, []
        for stage in self.stages():
            stage.replayed = stage.replayed or space.replay(snapshot, stage.exit.action)
            snapshot, step = stage.replayed
            steps.append(step)
        assert snapshot is not None
        return snapshot, steps

    def rewound(self, space: Space) -> "Way":
        snapshot, _ = self.replay(space)
        return _onward(self, space.rewind(snapshot))


class Tag(NamedTuple):
    """Something that a way has passed. It is lost with any outcome in `undone_by`."""

    outcome: Outcome
    undone_by: frozenset[Outcome] = frozenset()


def _no_tag(_: Outcome) -> None:
    return None


class Search:
    """No way has an outcome in `avoid`, or has a file in `untouched` checked before it has its tag."""

    def __init__(
        self,
        space: Space,
        tag_of: Callable[[Outcome], Tag | None] = _no_tag,
        *,
        avoid: Collection[Outcome] = (),
        untouched: Collection[str] = (),
    ) -> None:
        self._space, self._tag_of, self._avoid, self._untouched = space, tag_of, avoid, untouched
        self.reached: dict[Outcome, Way] = {}  # A way as far as each outcome that has been passed.
        self._costs: dict[tuple[Point, Tag | None], int] = {}
        self._queue: list[tuple[int, int, Tag | None, Way]] = []
        self._order = itertools.count()
        self._tags: dict[int, list[Tag] | None] = {}  # By step; None for one to avoid.

    def whole_runs(self, start: Way | None = None) -> Iterator[tuple[Outcome | None, Way]]:
        """Shortest first, each with the outcome that it is tagged for. A search can be made only once."""
        if start:
            self._push(start, None)
        else:
            self._extend(None, None, self._space.starts)
        while self._queue:
            cost, _, tag, way = heapq.heappop(self._queue)
            if cost > self._costs[way.exit.point, tag]:
                continue
            if way.ending:
                yield tag and tag.outcome, way
            else:
                self._extend(way, tag, self._space.exits(way.exit.point))

    def endings(self) -> dict[tuple[Outcome | None, RunStatus | None], Way]:
        """The shortest whole run for each tagged outcome and ending, shortest first."""
        found: dict[tuple[Outcome | None, RunStatus | None], Way] = {}
        for outcome, way in self.whole_runs():
            found.setdefault((outcome, way.ending), way)
        return found

    def _extend(self, way: Way | None, tag: Tag | None, exits: Iterable[Exit]) -> None:
        for exit in exits:
            step, new = exit.step, self._tags_of(exit.step)
            if new is None or (way and step.needs and not step.needs.isdisjoint(way.spoiled)):
                continue
            if tag is not None:
                if tag.undone_by.isdisjoint(step.outcomes):
                    self._push(_onward(way, exit), tag)
            elif new or step.spoils.isdisjoint(self._untouched):
                onward = _onward(way, exit)
                for outcome in step.outcomes:
                    self.reached.setdefault(outcome, onward)
                for each in (None, *new):
                    self._push(onward, each)

    def _push(self, way: Way, tag: Tag | None) -> None:
        key = way.exit.point, tag
        if key not in self._costs or way.cost < self._costs[key]:
            self._costs[key] = way.cost
            heapq.heappush(self._queue, (way.cost, next(self._order), tag, way))

    def _tags_of(self, step: Step) -> list[Tag] | None:
        if id(step) not in self._tags:
            tags = enumerate(map(self._tag_of, step.outcomes))
            kept = [tag for index, tag in tags if tag and tag.undone_by.isdisjoint(step.outcomes[index:])]
            self._tags[id(step)] = None if any(outcome in self._avoid for outcome in step.outcomes) else kept
        return self._tags[id(step)]


def _onward(way: Way | None, exit: Exit) -> Way:
    step = exit.step
    cost, opened, spoiled = (way.cost, way.opened, way.spoiled) if way else (0, {}, frozenset())
    if step.opened:
        opened = opened | dict.fromkeys(step.opened, cost)
    cost += step.unusual
    for cue in step.cues:
        if cue.what == "repeat" and cue.node in opened:
            cost += cue.times * (cost - opened[cue.node])
        elif cue.what in ("end", "control") and step.length:
            cost += _MOVE
    return Way(exit, way, cost, opened, spoiled | step.spoils if step.spoils else spoiled)
