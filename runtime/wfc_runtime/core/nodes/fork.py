"""What the nodes share whose children run in regions of their own, called branches."""

from wfc_compiler.nodes.rows import Phase, Trigger
from wfc_runtime.core.node_ref import NodeRef
from wfc_runtime.core.nodes.base import Behaviour, E, Host, N


class ForkBehaviour(Behaviour[N, E]):
    def cause(self) -> str:
        failed = self._first_failed()
        return super().cause() if failed is None else self.cause_in(failed)

    def cause_in(self, branch: Host) -> str:
        return branch.cause()

    # Guards.

    def all_completed(self) -> bool:
        return self.region.tally["completed"] == len(self.region.branches)

    def any_completed(self) -> bool:
        return self.region.tally["completed"] > 0

    def any_failed(self) -> bool:
        return self.region.tally["failed"] > 0

    def any_gave_up(self) -> bool:
        return any(branch.at.phase is Phase.EXHAUSTED for branch in self.region.branches)

    def any_running(self) -> bool:
        return self.region.tally["running"] > 0

    def all_ended(self) -> bool:
        return self.region.tally["running"] == 0 and self.region.tally["paused"] == 0

    # Actions.

    def review(self) -> None:
        self.region.post(Trigger.BRANCH)

    def blame(self) -> None:
        self.execution.error = self.cause()

    def cancel_branches(self) -> None:
        for branch in self.region.branches:
            branch.post(Trigger.CANCEL)

    def retry_chosen_branches(self) -> None:
        """Cancelled branches always go again; failed ones if they hold the target, or are inside it."""
        target = self.target_inside()
        for branch in self.region.branches:
            if target is None or branch.standing == "cancelled" or self.holds(branch, target):
                branch.retry_target = target
                branch.post(Trigger.RETRY)

    def retry_every_branch(self) -> None:
        """For where a branch that was left failed would cancel the retried one again."""
        target = self.target_inside()
        for branch in self.region.branches:
            is_chosen = target is not None and (branch.standing == "cancelled" or self.holds(branch, target))
            branch.retry_target = target if is_chosen else None
            branch.post(Trigger.RETRY)

    def target_inside(self) -> NodeRef | None:
        """What the retry is limited to, unless that takes in all of this node."""
        target = self.region.retry_target
        return None if target is None or target.id in (self.node.id, *self.region.at.within) else target

    def holds(self, branch: Host, target: NodeRef) -> bool:
        plan = self.run.plan
        same_item = target.iterations[: len(branch.iterations)] == branch.iterations[: len(target.iterations)]
        return same_item and any(plan.region_of.get(node) == branch.name for node in plan.ancestors(target.id))

    def _first_failed(self) -> Host | None:
        return next((branch for branch in self.region.branches if branch.standing == "failed"), None)
