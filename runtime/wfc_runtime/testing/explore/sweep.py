"""Takes the branches of a parallel one at a time, and says which states of a run are alike.

One branch is in focus, and moves. Once the focus has passed a branch, it is left as it stands, and counts only by
what a join can see of it. So 16 branches cost 16 times one, and not one to the power of 16. Where order matters, one
further branch is free: it moves at any time if it sets a latch, and last if it is to win a race.
"""

from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

from wfc_compiler import ir
from wfc_compiler.machine.states import ENDED
from wfc_runtime.core.nodes.repeat import latest_in
from wfc_runtime.core.region import Region
from wfc_runtime.core.run import Run
from wfc_runtime.core.state import LoopExecution
from wfc_runtime.testing.explore.reads import Reads

WORKING = ("running", "polling")


class Cursor(NamedTuple):
    focus: int = 0
    free: int | None = None


class Survey:
    """One look at a run that has settled."""

    def __init__(self, run: Run, reads: Reads, cursors: Mapping[str, Cursor], marks: Mapping[str, Hashable]) -> None:
        self._run, self._reads, self._cursors, self._marks = run, reads, cursors, marks
        self.movable: list[Region] = []  # Those whose step or watch may end next.
        self.shifts: list[tuple[str, Cursor]] = []  # The ways in which a parallel's cursor may move instead.
        self.hopeless = False  # Some branch has been left that can neither be waited for nor be cancelled.
        self._shape: list[Hashable] = []
        self._loops: list[LoopExecution] = []
        self._position = len(run.plan.ids)
        self._any_free = False
        self._visit(run.root, movable=True, cancellable=False)
        self.key = (self.hopeless, *self._shape, *self._facts())

    def _visit(self, region: Region, *, movable: bool, cancellable: bool) -> None:
        run, at = self._run, region.at
        if region.standing in ENDED:
            self._shape.append(region.standing if region.parent else at.name)
            return
        assert at.node is not None
        loops = [loop for loop in map(run.find, at.within) if isinstance(loop, LoopExecution)]
        self._loops += loops
        self._shape.append((at.name, *((loop.count, self._marks.get(loop.node)) for loop in loops)))
        node = region.current.node
        if at.phase == "joining" and isinstance(node, ir.Parallel):
            self._visit_branches(region, node, movable, cancellable or node.join_policy != "allSettled")
        elif at.phase in WORKING:
            self._position = min(self._position, run.plan.numbers[at.node])
            self.movable += [region] if movable else []

    def _visit_branches(self, region: Region, node: ir.Parallel, movable: bool, cancellable: bool) -> None:
        parallel, branches = node.id, region.branches
        order, (focus, free) = self._reads.orders[parallel], self._cursors.get(parallel, Cursor())
        standings = [_standing(branch) for branch in branches]
        late = free is not None and free not in order.latching
        if free is not None and not late and "work" not in standings[free]:
            free = None
        while focus < len(branches) and (
            focus == free or "work" not in standings[focus] or (late and focus not in order.leaving)
        ):
            focus += 1
        passed = set().union(*(words for index, words in enumerate(standings[:focus]) if index != free))
        self._shape.append((focus, free, self._weigh(passed, node, cancellable)))
        self._any_free |= free is not None
        for index, branch in enumerate(branches):
            if index >= focus or index == free:
                its_turn = index == focus or (index == free and (not late or focus == len(branches)))
                self._visit(branch, movable=movable and its_turn, cancellable=cancellable)
        if movable and focus < len(branches):
            self.shifts.append((parallel, Cursor(focus + 1, free)))
            if free is None:
                self.shifts += [(parallel, Cursor(focus, i)) for i in (*order.latching, *order.late) if i >= focus]

    def _weigh(self, passed: set[str], parallel: ir.Parallel, cancellable: bool) -> str | None:
        """Of all that the passed branches are doing, the one thing that decides what the join can still do."""
        stuck = not passed.isdisjoint(self._reads.stuck)
        failed = "failed" in passed and parallel.join_policy != "any"
        if "work" in passed:
            self.hopeless |= stuck or not cancellable
            return "work"
        if "idle" in passed:
            return "idle"
        self.hopeless |= stuck and failed
        return "failed" if failed else "stuck" if stuck else "capped" if "capped" in passed else None

    def _facts(self) -> Iterator[Hashable]:
        """What nodes that are still to come will read."""
        run, reads, position = self._run, self._reads, self._position
        for node, until in reads.outputs.items():
            if position <= until and (execution := run.find(node)) and execution.status == "completed":
                yield node, ir.Output(node) in reads.examined and execution.output
        yield from (watch for watch, until in reads.latches.items() if position <= until and run.recall(watch).latched)
        yield from _artifacts(run, reads, [name for name, until in reads.artifacts.items() if position <= until])
        for loop in self._loops:
            if deciders := reads.deciders.get(loop.node):
                condition = ir.condition_of(run.plan.nodes[loop.node])
                done = tuple(each.node for each in map(run.find, deciders) if each and each.status == "completed")
                if condition and done:
                    latest = latest_in(run, loop)
                    # Out of turn, a node that completes later may yet be declared earlier than the latest.
                    yield latest.has_text(condition), latest.has_signal(condition), self._any_free and done


def carried(run: Run, reads: Reads, loop: str) -> Hashable:
    """What one iteration of `loop` can hand to the next. If an iteration leaves it unchanged, it can be repeated."""
    body = run.plan.places[loop].body
    latches = (watch for watch in reads.latches if watch in body and run.recall(watch).latched)
    return (*latches, *_artifacts(run, reads, [name for name in reads.artifacts if reads.made_in(loop, name)]))


def _artifacts(run: Run, reads: Reads, names: list[str]) -> Iterator[Hashable]:
    paths = run.artifacts() if names else {}
    return ((name, ir.Artifact(name) in reads.examined and paths[name], None) for name in names if name in paths)


def _standing(region: Region) -> set[str]:
    if region.standing in ENDED:
        return set() if region.standing == "completed" else {region.standing}
    if region.at.phase == "joining":
        return {word for branch in region.branches if branch.standing not in ENDED for word in _standing(branch)}
    return {"work" if region.at.phase in WORKING else region.at.phase}
