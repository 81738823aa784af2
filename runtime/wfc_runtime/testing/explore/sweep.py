"""Takes the branches of a parallel, or the items of a forEach, one at a time, and says which states are alike.

One branch is in focus, and moves. Once the focus has passed a branch, it is left as it stands, and counts only by
what a join can see of it. So 16 branches cost 16 times one, and not one to the power of 16. Where order matters, one
further branch is free: it moves at any time if it sets a latch, and last if it is to decide the join. A passed branch
that would still run a `finally` counts in full, so only one such may be left.
"""

from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

from wfc_compiler import ir
from wfc_compiler.machine.states import ENDED
from wfc_compiler.nodes.rows import Phase
from wfc_runtime.core.nodes.for_each import ForEachExecution
from wfc_runtime.core.nodes.turns import TurnExecution
from wfc_runtime.core.region import Region
from wfc_runtime.core.run import Run
from wfc_runtime.core.state import Execution, Iterations, LoopExecution
from wfc_runtime.testing.explore import facts
from wfc_runtime.testing.explore.reads import Order, Reads

Place = tuple[str, Iterations]  # Names a live execution.
_WORKING = (Phase.RUNNING, Phase.POLLING, Phase.APPROVING)


class Cursor(NamedTuple):
    focus: int = 0  # For a forEach, the number of the last item that has been passed.
    free: int | None = None


class Snapshot(NamedTuple):
    run: Run
    cursors: Mapping[Place, Cursor] = {}
    marks: Mapping[Place, Hashable] = {}  # For each repeat, what it carried into this iteration.
    unanswered: frozenset[Place] = frozenset()  # Approvals that nobody will answer.


def place_of(execution: Execution) -> Place:
    return execution.node, execution.iterations


def standing_of(region: Region, unanswered: frozenset[Place]) -> set[str]:
    """What its nodes are doing. One that is `held` waits for a person, though a join counts it as running."""
    if region.standing in ENDED:
        return set() if region.standing == "completed" else {region.standing}
    if not region.branches:
        if region.at.phase not in _WORKING:
            return {region.at.phase}
        return {"held" if place_of(region.execution) in unanswered else "work"}
    live = (branch for branch in region.branches if branch.standing not in ENDED)
    words = {word for branch in live for word in standing_of(branch, unanswered)}
    return words | {"held"} if region.standing == "running" and words.isdisjoint(("work", "idle")) else words


class Survey:
    """One look at a run that has settled."""

    def __init__(self, snapshot: Snapshot, reads: Reads) -> None:
        self._snapshot, self._run, self._reads = snapshot, snapshot.run, reads
        self.movable: list[Region] = []  # Those whose work may end next.
        self.shifts: list[tuple[Place, Cursor]] = []  # The ways in which a cursor may move instead.
        self.hopeless = False  # Some branch has been left that can neither be waited for nor be cancelled.
        self.may_cancel = False  # A cancel now would start a `finally`.
        self._shape: list[Hashable] = []
        self._repeats: list[LoopExecution] = []
        self._scopes: list[tuple[str | None, Iterations, int]] = []  # Each item in view, and its position.
        self._any_free = False
        self._scopes.append((None, (), self._visit(self._run.root, movable=True, cancellable=False)))

    def key(self) -> Hashable:
        return (self.hopeless, self._run.state.cancelled is None, *self._shape, *self._facts())

    def _facts(self) -> Iterator[Hashable]:
        for scope, iterations, position in self._scopes:
            yield from facts.answers(self._run, self._reads, scope, iterations, position)
        for loop in self._repeats:
            yield tuple(facts.of_repeat(self._run, self._reads, loop, out_of_turn=self._any_free))

    def _visit(self, region: Region, *, movable: bool, cancellable: bool) -> int:
        """Returns its position."""
        run, at, nowhere = self._run, region.at, len(self._run.plan.ids)
        if region.standing in ENDED:
            self._shape.append((region.name, region.standing, at.phase is Phase.EXHAUSTED))
            return nowhere
        node, execution = region.current.node, region.execution
        around = (run.find(container, execution) for container in (*at.within, node.id))
        repeats = [
            each for each in around if isinstance(each, LoopExecution) and not isinstance(each, ForEachExecution)
        ]
        self._repeats += repeats
        self._shape.append((at.name, *map(self._progress_of, repeats)))
        if isinstance(node, ir.Parallel | ir.ForEach):
            return self._sweep(region, node, movable, cancellable)
        if region.branches:
            if isinstance(node, ir.Try) and node.cleanup and at.phase in (Phase.TRYING, Phase.RECOVERING):
                self.may_cancel = run.state.cancelled is None
            return min(self._visit(branch, movable=movable, cancellable=cancellable) for branch in region.branches)
        [word] = standing_of(region, self._snapshot.unanswered)
        self._shape.append((word, isinstance(execution, TurnExecution) and execution.retries))
        self.movable += [region] if movable and word == "work" else []
        return nowhere if word in self._reads.stuck else run.plan.numbers[node.id]

    def _progress_of(self, loop: LoopExecution) -> Hashable:
        """Until the first move of an iteration marks it, the mark that it will get counts."""
        mark = self._snapshot.marks.get(place_of(loop))
        if mark is None:
            return loop.count, None, facts.carried(self._run, self._reads, loop, loop.count)
        return loop.count, mark

    def _sweep(self, region: Region, node: ir.Parallel | ir.ForEach, movable: bool, cancellable: bool) -> int:
        branches, place, execution = region.branches, place_of(region.execution), region.execution
        is_open = region.at.phase is Phase.JOINING  # Otherwise all that is left is each `finally`, in order.
        cancellable = is_open and (cancellable or _cancels_its_own(node))
        order = self._reads.orders.get(node.id, Order())
        focus, free = self._snapshot.cursors.get(place, Cursor()) if is_open else Cursor()
        if isinstance(execution, ForEachExecution):
            focus = sum(branch.iterations[-1] <= focus for branch in branches)
        standings = [standing_of(branch, self._snapshot.unanswered) for branch in branches]
        late = free is not None and free not in order.latching
        if free is not None and not late and "work" not in standings[free]:
            free = None
        while focus < len(branches) and (
            focus == free or "work" not in standings[focus] or (late and focus not in order.leaving)
        ):
            focus += 1
        passed = [index for index in range(focus) if index != free]
        words = set().union(*(standings[index] for index in passed))
        owing = [n for n in passed if standings[n].isdisjoint(self._reads.stuck) and self._owes_cleanup(branches[n])]
        self.hopeless |= len(owing) > 1
        self._shape.append((free, self._weigh(words if is_open else words - {*ENDED}, node, cancellable)))
        if isinstance(execution, ForEachExecution):
            slots = sum(branches[index].standing not in ENDED for index in passed)
            self._shape.append(
                (slots, *facts.of_for_each(self._run, self._reads, execution, region.tally["completed"]))
            )
        self._any_free |= free is not None
        positions = [len(self._run.plan.ids)]
        for index, branch in enumerate(branches):
            if index >= focus or index == free or index in owing:
                its_turn = index == focus or (index == free and (not late or focus == len(branches)))
                self._shape.append((index >= focus, branch.name))
                positions.append(self._visit(branch, movable=movable and its_turn, cancellable=cancellable))
                if isinstance(execution, ForEachExecution):
                    self._add_item(execution, branch, positions[-1])
        self._shape.append(node.id)
        if movable and is_open and focus < len(branches):
            if isinstance(node, ir.ForEach):
                self.shifts += [(place, Cursor(branches[focus].iterations[-1]))] if node.concurrency > 1 else []
            else:
                self.shifts.append((place, Cursor(focus + 1, free)))
            if free is None:
                self.shifts += [(place, Cursor(focus, n)) for n in (*order.latching, *order.late) if n >= focus]
        return min(positions)

    def _add_item(self, loop: ForEachExecution, branch: Region, position: int) -> None:
        number = branch.iterations[-1]
        self._shape.append(
            (repr(loop.item(number, self._run.executions).item), min(number, self._reads.horizon(loop.node)))
        )
        self._scopes.append((loop.node, branch.iterations, position))

    def _owes_cleanup(self, branch: Region) -> bool:
        live = (region for region in self._run.regions(branch) if region.standing not in ENDED)
        return any(region.current.owes_cleanup() for region in live)

    def _weigh(self, passed: set[str], node: ir.Parallel | ir.ForEach, cancellable: bool) -> str | None:
        """Of all that the passed branches are doing, the one thing that decides what the join can still do."""
        stuck = not passed.isdisjoint(self._reads.stuck)
        failed = "failed" in passed and isinstance(node, ir.Parallel) and node.join_policy != "any"
        if "work" in passed:
            self.hopeless |= stuck or not cancellable
            return "work"
        for word in ("idle", "held"):
            if word in passed:
                return word
        self.hopeless |= stuck and failed
        return "failed" if failed else "stuck" if stuck else "capped" if "capped" in passed else None


def _cancels_its_own(node: ir.Parallel | ir.ForEach) -> bool:
    return node.join_policy != "allSettled" if isinstance(node, ir.Parallel) else node.on_item_failure == "fail"
