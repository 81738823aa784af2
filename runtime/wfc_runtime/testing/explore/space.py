"""The graph of a recipe's states. It grows as it is searched."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any, Literal, NamedTuple

from wfc_runtime.config import Limits
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.run import Run
from wfc_runtime.core.state import RunState, RunStatus, Settings
from wfc_runtime.testing.explore import limits
from wfc_runtime.testing.explore.advance import SINCE, WORKSPACE, Advance, Step
from wfc_runtime.testing.explore.moves import Move, inputs_of, moves_of
from wfc_runtime.testing.explore.reads import Reads
from wfc_runtime.testing.explore.stop_files import Judge
from wfc_runtime.testing.explore.sweep import Snapshot, Survey, place_of, standing_of
from wfc_runtime.testing.scenarios.files import RUN_ID
from wfc_runtime.testing.scenarios.outcomes import Outcome

_ROOM_FOR_ALL = Limits(max_parallel=10**9)


class Action(NamedTuple):
    """What is done to a run, in terms that fit every run that is alike."""

    what: Literal["begin", "end", "cancel", "shift", "rewind"]
    which: int = 0  # An index into a survey's `movable` or `shifts`.
    move: Move | None = None
    inputs: dict[str, Any] | None = None
    choices: tuple[int, ...] = ()  # How the questions on the way are settled.


class Point:
    """All the states of a run that are alike. The first to be reached stands for them."""

    def __init__(self, snapshot: Snapshot, survey: Survey) -> None:
        is_working = "work" in standing_of(snapshot.run.root, snapshot.unanswered)
        # `running` is left only if a watch stays idle for ever.
        self.ending: RunStatus | None = None if is_working else snapshot.run.state.status
        self.unexplored = None if survey.hopeless or not is_working else (snapshot, survey)
        self.exits: list[Exit] = []


class Exit(NamedTuple):
    action: Action
    step: Step
    point: Point


class Space:
    def __init__(self, plan: LoadedPlan) -> None:
        self._plan = plan
        self._reads, self._judge = Reads(plan), Judge()
        self._points: dict[Hashable, Point] = {}
        self._moves = 0
        self.stale_files: dict[Outcome, set[str]] = {}  # Those that each `stale` outcome has been seen to rest on.
        self.starts: list[Exit] = []
        for inputs in inputs_of(plan.recipe, self._reads):
            self.starts += self._variants(None, Action("begin", inputs=inputs))

    def __len__(self) -> int:
        return len(self._points)

    def exits(self, point: Point) -> list[Exit]:
        if point.unexplored:
            before, point.unexplored = point.unexplored, None
            for action in self._actions(before[1]):
                point.exits += self._variants(before, action)
        return point.exits

    def replay(self, before: Snapshot | None, action: Action) -> tuple[Snapshot, Step]:
        """An exit's step is that of the run which stands for its point. This is the step of the run in hand."""
        surveyed = before and (before, Survey(before, self._reads))
        choices = iter(action.choices)
        after, step, _ = self._perform(surveyed, action, lambda _: next(choices, 0))
        return after, step

    def rewind(self, snapshot: Snapshot) -> Exit:
        """Let the branches that were passed move after all. A point does not hold enough of them for this."""
        action = Action("rewind")
        after, step = self.replay(snapshot, action)
        return Exit(action, step, self._point(after))

    def _actions(self, survey: Survey) -> Iterator[Action]:
        for index, region in enumerate(survey.movable):
            yield from (Action("end", index, move) for move in moves_of(region.current.node, self._reads))
        if survey.may_cancel:
            yield Action("cancel")
        yield from (Action("shift", index) for index in range(len(survey.shifts)))

    def _variants(self, before: tuple[Snapshot, Survey] | None, action: Action) -> Iterator[Exit]:
        """Take the action once for each way of settling the questions that it raises."""
        pending: list[list[int]] = [[]]
        while pending:
            self._moves += action.what != "shift"
            if self._moves > limits.MAX_MOVES:
                raise limits.TooLarge
            made: list[int] = []
            after, step, is_worthwhile = self._perform(before, action, _chooser(pending, made))
            if is_worthwhile:
                for outcome in step.outcomes:
                    if outcome.kind == "stale":
                        self.stale_files.setdefault(outcome, set()).update(step.stale_files)
                yield Exit(action._replace(choices=tuple(made)), step, self._point(after))

    def _perform(
        self, before: tuple[Snapshot, Survey] | None, action: Action, choose: Callable[[int], int]
    ) -> tuple[Snapshot, Step, bool]:
        if before is None:
            settings = Settings((WORKSPACE,), action.inputs or {}, limits=_ROOM_FOR_ALL, since=SINCE, run_id=RUN_ID)
            advance = Advance(Snapshot(Run(self._plan, settings, RunState())), self._reads, self._judge, choose)
            advance.begin()
            return advance.after, advance.step, advance.worthwhile
        snapshot, survey = before
        if action.what == "shift":
            place, cursor = survey.shifts[action.which]
            return snapshot._replace(cursors={**snapshot.cursors, place: cursor}), Step(), True
        if action.what == "rewind":
            return snapshot._replace(cursors={}), Step(), True
        advance = Advance(snapshot, self._reads, self._judge, choose)
        if action.move:
            advance.end(place_of(survey.movable[action.which].execution), action.move)
        else:
            advance.cancel()
        return advance.after, advance.step, advance.worthwhile

    def _point(self, snapshot: Snapshot) -> Point:
        survey = Survey(snapshot, self._reads)
        key = survey.key()
        if key not in self._points:
            self._points[key] = Point(snapshot, survey)
        return self._points[key]


def _chooser(pending: list[list[int]], made: list[int]) -> Callable[[int], int]:
    """Follows the last list of choices. Beyond it, takes the first of each, and adds lists for the others."""
    given = pending.pop()

    def choose(count: int) -> int:
        if len(made) < len(given):
            made.append(given[len(made)])
        else:
            pending.extend([*made, other] for other in range(count - 1, 0, -1))
            made.append(0)
        return made[-1]

    return choose
