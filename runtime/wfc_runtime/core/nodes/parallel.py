"""A parallel: all its branches at once. Its join policy is in its rows."""

from wfc_compiler import ir
from wfc_runtime.core.nodes.base import Host
from wfc_runtime.core.nodes.isolation import IsolatingBehaviour, Merging
from wfc_runtime.core.state import Execution, Iterations


class ParallelExecution(Execution, tag="parallel"):
    merging: Merging = Merging()
    forked: bool = False
    has_merged_winner: bool = False  # Its losers keep their copies, where a `finally` may yet run, and are not merged.


class ParallelBehaviour(IsolatingBehaviour[ir.Parallel, ParallelExecution]):
    execution_type = ParallelExecution

    def open_branches(self) -> list[tuple[str, Iterations]]:
        if not self.execution.forked:
            return []
        return [(branch.id, self.execution.iterations) for branch in self.node.children]

    @property
    def merging(self) -> Merging:
        return self.execution.merging

    def set_merging(self, merging: Merging) -> None:
        self.execution.merging = merging

    def branches_to_start(self) -> list[tuple[str, Iterations]]:
        return [] if self.execution.forked else [(each.id, self.execution.iterations) for each in self.node.children]

    def start_branches(self, count: int) -> None:
        self.execution.forked = True
        for name, iterations in self.open_branches():
            self.region.start_branch(name, iterations)

    def is_unmerged(self, branch: Host) -> bool:
        if self.execution.has_merged_winner:
            return False
        return super().is_unmerged(branch) and not self._was_skipped(branch.name)

    def take_merge(self) -> None:
        super().take_merge()
        self.execution.has_merged_winner = self.node.join_policy == "any"

    # Guards. A branch that was skipped is not in the race.

    def has_winner(self) -> bool:
        return self.any_completed() and self.region.tally["completed"] > self._skipped()

    def all_skipped(self) -> bool:
        return self.all_completed() and self.any_completed() and self._skipped() == len(self.region.branches)

    # Actions.

    def fork(self) -> None:
        if not (self.execution.forked or self.node.isolate):
            self.start_branches(len(self.node.children))
        self.review()

    def blame_branches(self) -> None:
        failed = ", ".join(repr(branch.name) for branch in self.region.branches if branch.standing == "failed")
        self.execution.error = f"{failed} did not complete" if failed else "it has no branch that could complete"

    def _skipped(self) -> int:
        ended = (branch.name for branch in self.region.branches if branch.standing == "completed")
        return sum(map(self._was_skipped, ended))

    def _was_skipped(self, name: str) -> bool:
        return self.run.executions[name, self.execution.iterations].status == "skipped"
