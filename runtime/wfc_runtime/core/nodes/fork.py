"""What the nodes share whose children run in regions of their own, called branches."""

from wfc_compiler.nodes.rows import Trigger
from wfc_runtime.core.node_ref import NodeRef
from wfc_runtime.core.nodes.base import Behaviour, E, Host, N


class ForkBehaviour(Behaviour[N, E]):
    # Guards.

    def all_completed(self) -> bool:
        return self.region.tally["completed"] == len(self.region.branches)

    def any_completed(self) -> bool:
        return self.region.tally["completed"] > 0

    def any_failed(self) -> bool:
        return self.region.tally["failed"] > 0

    def any_running(self) -> bool:
        return self.region.tally["running"] > 0

    def all_ended(self) -> bool:
        return self.region.tally["running"] == 0 and self.region.tally["paused"] == 0

    # Actions.

    def review(self) -> None:
        self.region.post(Trigger.BRANCH)

    def cancel_branches(self) -> None:
        for branch in self.region.branches:
            branch.post(Trigger.CANCEL)

    def retry_chosen_branches(self) -> None:
        """Cancelled branches always go again; failed ones if they hold the target, or are inside it."""
        target = self._target_inside()
        for branch in self.region.branches:
            if target is None or branch.standing == "cancelled" or self._holds(branch, target):
                branch.retry_target = target
                branch.post(Trigger.RETRY)

    def retry_every_branch(self) -> None:
        """For where a branch that was left failed would cancel the retried one again."""
        target = self._target_inside()
        for branch in self.region.branches:
            is_chosen = target is not None and (branch.standing == "cancelled" or self._holds(branch, target))
            branch.retry_target = target if is_chosen else None
            branch.post(Trigger.RETRY)

    def _target_inside(self) -> NodeRef | None:
        """What the retry is limited to, unless that takes in all of this node."""
        target = self.region.retry_target
        return None if target is None or target.id in (self.node.id, *self.region.at.within) else target

    def _holds(self, branch: Host, target: NodeRef) -> bool:
        plan = self.run.plan
        same_item = target.iterations[: len(branch.iterations)] == branch.iterations[: len(target.iterations)]
        return same_item and any(plan.region_of.get(node) == branch.name for node in plan.ancestors(target.id))
