"""A switch: one of its cases runs, as its only branch."""

from wfc_compiler import ir
from wfc_compiler.values.types import as_text
from wfc_runtime.core.nodes.fork import ForkBehaviour
from wfc_runtime.core.state import Execution, Iterations
from wfc_runtime.core.values import Unresolved, evaluate


class SwitchExecution(Execution, tag="switch"):
    on: str | None = None  # The value that chose, as text.


def chosen_block(switch: ir.Switch, on: str) -> tuple[ir.BaseNode, ...]:
    return switch.cases.get(on, switch.default or ())


class SwitchBehaviour(ForkBehaviour[ir.Switch, SwitchExecution]):
    execution_type = SwitchExecution

    def open_branches(self) -> list[tuple[str, Iterations]]:
        on = self.execution.on
        block = () if on is None else chosen_block(self.node, on)
        return [(block[0].id, self.execution.iterations)] if block else []

    # Actions.

    def fork(self) -> None:
        if self.execution.on is None:
            try:
                self.execution.on = as_text(evaluate(self.run, self.execution, self.node.on))
            except Unresolved as error:
                self.fail(error)
                return
            for name, iterations in self.open_branches():
                self.region.start_branch(name, iterations)
        self.review()
