"""What steps and `run` nodes share: turns, typed results, a timeout of their own, and `retries`."""

from typing import Any, Literal, TypeVar

from wfc_compiler import ir
from wfc_compiler.nodes.rows import Trigger
from wfc_compiler.values.checking import Mismatch, check_value
from wfc_runtime.core.log import TurnEnded, TurnStarted
from wfc_runtime.core.nodes.leaf import LeafBehaviour, LeafExecution
from wfc_runtime.core.state import Executions
from wfc_runtime.messages import Finished, Suspended, TurnResult

SHORTEST_TIMEOUT = 0.001


class TurnExecution(LeafExecution):
    prompt_line: int | None = None
    result: Any = None
    misfit: str | None = None  # Why the last result that it gave was turned down.
    retries: int = 0  # Of its `retries`, how many it took to get to this attempt.
    turn_began: float = 0  # These two are kept only if it has a timeout.
    seconds: float = 0  # Spent in turns. Waiting for a person does not count.

    def value(self, name: str, live: Executions) -> Any:
        return self.result if name == "result" else super().value(name, live)


N = TypeVar("N", bound=ir.Step | ir.RunNode)
T = TypeVar("T", bound=TurnExecution)


class TurnBehaviour(LeafBehaviour[N, T]):
    def open_turn(self, kind: Literal["prompt", "reply"], text: str, number: int) -> int:
        """Returns the text's line in the log."""
        execution = self.execution
        execution.text = text
        line = execution.text_line = self.run.log(execution, kind, text, TurnStarted(number))
        if kind == "prompt":
            execution.prompt_line = line
        self.run.state.turns += 1
        return line

    def start_clock(self) -> float | None:
        """The seconds that are left of its own timeout."""
        if self.node.timeout is None:
            return None
        self.execution.turn_began = self.run.state.clock
        return max(self.node.timeout - self.execution.seconds, SHORTEST_TIMEOUT)

    def charge(self, result: TurnResult) -> None:
        run, execution = self.run, self.execution
        if self.node.timeout is not None:
            execution.seconds += max(run.state.clock - execution.turn_began, 0)
        if result.usage:
            execution.usage = result.usage if execution.usage is None else execution.usage + result.usage
            run.state.usage += result.usage

    def take_suspension(self, result: Suspended) -> None:
        if result.reason == "timeout" and self.node.timeout is not None:
            self.execution.error = f"it ran past its timeout of {self.node.timeout:g} s"
            self.region.fire(Trigger.FAILED)
        else:
            self.suspend(result, TurnEnded("suspended", result.usage))

    def close_turn(self, finished: Finished) -> None:
        execution = self.execution
        execution.output = finished.output
        kind: Literal["echo", "output"] = "echo" if finished.streamed else "output"
        execution.output_line = self.run.log(execution, kind, finished.output, TurnEnded("finished", finished.usage))
        execution.text = execution.text_line = None
        if self.node.result is not None and finished.result is not None:
            try:
                execution.result, execution.misfit = check_value(self.node.result, finished.result), None
            except Mismatch as mismatch:
                execution.result, execution.misfit = None, str(mismatch)

    # Guards.

    def may_take_turn(self) -> bool:
        run, execution = self.run, self.execution
        if execution.prompt_line is None and execution.attempt > 1:  # A further attempt starts as a node does.
            return self.region.has_room() and not self.region.held()
        if run.parked or run.state.interrupted or not self.region.has_room():
            return False
        # A turn that was cut short has been paid for, so that a crash does not eat into the budget.
        return execution.text is not None or run.spent_budget() is None

    def lacks_result(self) -> bool:
        return self.node.result is not None and self.execution.result is None

    def has_retries_left(self) -> bool:
        """A reference that had no value would have none the next time."""
        return self.execution.retries < self.node.retries and self.execution.missing is None

    # Actions.

    def blame_result(self) -> None:
        misfit = self.execution.misfit
        self.execution.error = f"its result does not fit: {misfit}" if misfit else "it gave no result"

    def next_attempt(self) -> None:
        retries = self.execution.retries + 1
        self.reset()
        self.execution.retries = retries
