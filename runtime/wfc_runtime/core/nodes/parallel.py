"""A parallel: all its branches at once. Its join policy is in its rows."""

from wfc_compiler import ir
from wfc_runtime.core.nodes.fork import ForkBehaviour
from wfc_runtime.core.state import Execution, Iterations


class ParallelExecution(Execution, tag="parallel"):
    forked: bool = False


class ParallelBehaviour(ForkBehaviour[ir.Parallel, ParallelExecution]):
    execution_type = ParallelExecution

    def open_branches(self) -> list[tuple[str, Iterations]]:
        if not self.execution.forked:
            return []
        return [(branch.id, self.execution.iterations) for branch in self.node.children]

    # Guards. A branch that was skipped is not in the race.

    def has_winner(self) -> bool:
        return self.any_completed() and self.region.tally["completed"] > self._skipped()

    def all_skipped(self) -> bool:
        return self.all_completed() and self.any_completed() and self._skipped() == len(self.region.branches)

    # Actions.

    def fork(self) -> None:
        if not self.execution.forked:
            self.execution.forked = True
            for name, iterations in self.open_branches():
                self.region.start_branch(name, iterations)
        self.review()

    def blame_branches(self) -> None:
        failed = ", ".join(repr(branch.name) for branch in self.region.branches if branch.standing == "failed")
        self.execution.error = f"{failed} did not complete" if failed else "it has no branch that could complete"

    def _skipped(self) -> int:
        ended = (branch.name for branch in self.region.branches if branch.standing == "completed")
        return sum(self.run.executions[name, self.execution.iterations].status == "skipped" for name in ended)
