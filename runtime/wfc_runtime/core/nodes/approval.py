"""An approval: waits for a person to approve or reject."""

import math
from typing import Any

from msgspec.structs import replace

from wfc_compiler import ir
from wfc_compiler.errors import Refusal
from wfc_compiler.nodes.rows import Phase, Trigger
from wfc_runtime.core.events import Approve
from wfc_runtime.core.log import ApprovalAnswered
from wfc_runtime.core.nodes.base import Behaviour
from wfc_runtime.core.state import Execution, Executions, Pause
from wfc_runtime.core.values import Unresolved, render


class ApprovalExecution(Execution, tag="approval"):
    message: str = ""
    approved: bool | None = None  # None unless a person has answered.
    choice: str | None = None
    comment: str = ""

    def value(self, name: str, live: Executions) -> Any:
        return self.choice if name == "choice" else self.comment


class ApprovalBehaviour(Behaviour[ir.Approval, ApprovalExecution]):
    execution_type = ApprovalExecution

    def pause(self) -> Pause | None:
        if self.region.at.phase is not Phase.APPROVING:
            return None
        return replace(self.paused("approval", self.execution.message), choices=self.node.choices)

    def answer(self, answer: Approve) -> None:
        """Raises `Refusal` for a choice that does not fit."""
        execution = self.execution
        if self.run.state.clock >= self._deadline():  # Nothing was driving the run when its time ran out.
            self.region.post(Trigger.DUE)
            return
        if answer.approved:
            self._check_choice(answer.choice)
            execution.choice = answer.choice
        execution.approved, execution.comment = answer.approved, answer.comment
        words = "approved" if answer.approved else "rejected"
        words += "".join(f": {part}" for part in (execution.choice, answer.comment) if part)
        self.run.log(execution, "note", words, ApprovalAnswered(answer.approved, execution.choice))
        if answer.approved:
            self.region.post(Trigger.APPROVED)
        else:
            self.fail(words)

    # Actions.

    def ask(self) -> None:
        run, execution = self.run, self.execution
        execution.started = run.state.clock
        try:
            execution.message = render(run, execution, self.node.message)
        except Unresolved as error:
            self.fail(error)
            return
        run.log(execution, "prompt", execution.message)
        if self.node.timeout is not None:
            self.region.set_deadline(self._deadline())

    def time_out(self) -> None:
        self.execution.error = f"nobody answered within its timeout of {self.node.timeout:g} s"

    def _deadline(self) -> float:
        return self.execution.started + (self.node.timeout or math.inf)

    def _check_choice(self, choice: str | None) -> None:
        node = self.node
        if node.choices and choice not in node.choices:
            choices = ", ".join(map(repr, node.choices))
            raise Refusal(f"{node.id!r} needs a choice; give --choice with one of {choices}", code="usage")
        if not node.choices and choice is not None:
            raise Refusal(f"{node.id!r} has no choices; leave out --choice", code="usage")
