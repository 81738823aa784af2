"""A try: its steps, its `onFailure` and its `finally` run one after another, each as a branch."""

from typing import Any, Literal

from wfc_compiler import ir
from wfc_compiler.nodes.rows import Phase, Trigger
from wfc_runtime.core.nodes.base import Host
from wfc_runtime.core.nodes.fork import ForkBehaviour
from wfc_runtime.core.state import Execution, Executions, Iterations

Part = Literal["steps", "onFailure", "finally"]
Ending = Literal["completed", "failed", "gave_up", "cancelled"]


class TryExecution(Execution, tag="try"):
    parts: tuple[Part, ...] = ()  # Those that have begun.
    steps_status: Literal["completed", "failed", "aborted"] | None = None
    steps_error: str = ""

    def value(self, name: str, live: Executions) -> Any:
        return self.steps_status if name == "status" else self.steps_error


class TryBehaviour(ForkBehaviour[ir.Try, TryExecution]):
    execution_type = TryExecution

    def open_branches(self) -> list[tuple[str, Iterations]]:
        blocks = map(self._block, self.execution.parts)
        return [(block[0].id, self.execution.iterations) for block in blocks if block]

    def owes_cleanup(self) -> bool:
        has_begun = bool(self.execution.parts)
        return bool(self.node.cleanup) and has_begun and self.execution.status == "running"

    # Guards.

    def succeeded(self) -> bool:
        """Leaving `finally` aside, as `gave_up` does too."""
        return self._ending(self._decisive_part()) == "completed"

    def gave_up(self) -> bool:
        return self._ending(self._decisive_part()) == "gave_up"

    def cleanup_failed(self) -> bool:
        return self._ending("finally") in ("failed", "gave_up")

    def has_cleaned_up(self) -> bool:
        return self._branch("finally") is not None

    def skips_cleanup(self) -> bool:
        cancelled = self.run.state.cancelled
        return cancelled is not None and cancelled.now

    def resumes_handler(self) -> bool:
        """Whether a retry goes on with `onFailure`, rather than back to the steps that it was to make up for."""
        handler, target = self._branch("onFailure"), self.target_inside()
        if handler is None:
            return False
        return handler.standing == "cancelled" if target is None else self.holds(handler, target)

    # Actions.

    def start_steps(self) -> None:
        self._begin("steps")

    def start_handler(self) -> None:
        self._begin("onFailure")

    def start_cleanup(self) -> None:
        self._begin("finally")

    def note_ending(self) -> None:
        execution, steps, ending = self.execution, self._branch("steps"), self._ending("steps")
        execution.steps_status = "aborted" if ending in ("gave_up", "cancelled") else ending
        execution.steps_error = "" if steps is None or ending == "completed" else steps.cause()

    def note_recovery(self) -> None:
        if "onFailure" in self.execution.parts:
            self.run.add_caveat(self.execution, "recovered", self.execution.steps_error)

    def blame_parts(self) -> None:
        causes = [branch.cause() for branch in self.region.branches if branch.standing == "failed"]
        self.execution.error = "; then ".join(causes) or None

    def retry_steps(self) -> None:
        """`onFailure` starts afresh, should they fail again."""
        self._discard("onFailure")
        self._retry("steps")
        self.execution = self.run.reopen(self.execution)
        self.execution.parts = ("steps",)

    def retry_handler(self) -> None:
        self._retry("onFailure")

    def retry_cleanup(self) -> None:
        self._retry("finally")

    def restart(self) -> None:
        """What the steps had done has been cleaned away, so all of them go again."""
        for part in self.execution.parts:
            self._discard(part)
        self.reset()

    def _block(self, part: Part) -> tuple[ir.BaseNode, ...]:
        node = self.node
        return {"steps": node.body, "onFailure": node.on_failure or (), "finally": node.cleanup}[part]

    def _branch(self, part: Part) -> Host | None:
        names = [node.id for node in self._block(part)[:1]]
        return next((branch for branch in self.region.branches if branch.name in names), None)

    def _decisive_part(self) -> Part:
        return "onFailure" if "onFailure" in self.execution.parts else "steps"

    def _ending(self, part: Part) -> Ending:
        """Of a part that has ended. An empty one has no branch, and completes."""
        branch = self._branch(part)
        if branch is None or branch.standing == "completed":
            return "completed"
        if branch.standing == "failed":
            return "gave_up" if branch.at.phase is Phase.EXHAUSTED else "failed"
        return "cancelled"

    def _begin(self, part: Part) -> None:
        if part not in self.execution.parts:
            self.execution.parts += (part,)
            for node in self._block(part)[:1]:
                self.region.start_branch(node.id, self.execution.iterations)
        self.review()

    def _retry(self, part: Part) -> None:
        if branch := self._branch(part):
            target = self.target_inside()
            branch.retry_target = target if target and self.holds(branch, target) else None
            branch.post(Trigger.RETRY)

    def _discard(self, part: Part) -> None:
        if branch := self._branch(part):
            nodes = [inner.id for node in self._block(part) for inner in (node, *ir.descendants(node))]
            self.region.drop_branch(branch)
            self.run.retire(nodes, self.execution.iterations)
            self.run.restart(nodes, self.execution.iterations)
