"""A `run` node: one command line, which goes out as a turn with no agent."""

from typing import Any

from wfc_compiler import ir
from wfc_compiler.nodes.rows import Trigger
from wfc_runtime.core.events import Result
from wfc_runtime.core.nodes.turns import TurnBehaviour, TurnExecution
from wfc_runtime.core.state import Executions
from wfc_runtime.core.values import Unresolved, render
from wfc_runtime.messages import CommandLine, Failed, Faulted, Finished, Suspended, Turn, TurnResult

# As `timeout` and the shell have it, for a command that gave no code of its own.
TIMED_OUT, NOT_STARTED = 124, 126


class RunExecution(TurnExecution, tag="run"):
    env: dict[str, str] = {}  # noqa: RUF012
    exit_code: int | None = None

    def value(self, name: str, live: Executions) -> Any:
        return self.exit_code if name == "exitCode" else super().value(name, live)


class RunBehaviour(TurnBehaviour[ir.RunNode, RunExecution]):
    execution_type = RunExecution

    def take(self, result: Result) -> None:
        execution = self.execution
        execution.answered = None
        if isinstance(result, TurnResult):
            self.charge(result)
        match result:
            case Finished():
                self._finish(result)
            case Failed() | Faulted():
                # A command may not be safe to run twice, so only `retries` tries it again.
                execution.error, execution.exit_code = result.message, result.exit_code
                self.region.fire(Trigger.FAILED)
            case Suspended():
                if result.reason == "timeout" and self.node.timeout is not None:
                    execution.exit_code = TIMED_OUT
                self.take_suspension(result)
            case _:
                super().take(result)

    # Guards.

    def is_excusable(self) -> bool:
        return self.execution.missing is None

    # Actions.

    def start_turn(self) -> None:
        run, node, execution = self.run, self.node, self.execution
        if execution.text is None:
            try:
                execution.env = {name: render(run, execution, value) for name, value in node.env.items()}
                self.open_turn("prompt", render(run, execution, node.stdin), 1)
            except Unresolved as error:
                self.fail(error)
                return
        turn = Turn(
            **self.begin_work(),
            agent="",
            program=CommandLine(node.line(execution.env), execution.env, node.sandbox),
            text=execution.text or "",
            answered=execution.answered,
            result_type=node.result,
            timeout=self.start_clock(),
        )
        run.changes.commands.append(turn)

    def publish(self) -> None:
        self.run.state.steps += 1

    def carry_on(self) -> None:
        """Past a failure. An exit code is the recipe's to judge, but it cannot tell that a command never ended."""
        execution, error = self.execution, self.execution.error or "it failed"
        self.run.log(execution, "note", error)
        if execution.output is None:
            self.run.add_caveat(execution, "unfinished", error)
            self.close_turn(Finished(""))
        if execution.exit_code is None:
            execution.exit_code = NOT_STARTED
        self.publish()

    def _finish(self, finished: Finished) -> None:
        execution = self.execution
        # A signal outranks the exit code. A question is a failure, since nothing can reply to a command.
        has_failed = finished.severity != "success" if finished.severity else bool(finished.exit_code)
        self.close_turn(finished)
        execution.exit_code = int(has_failed) if finished.exit_code is None else finished.exit_code
        if has_failed:
            execution.error = finished.message or f"it exited with code {execution.exit_code}"
        self.region.fire(Trigger.FAILED if has_failed else Trigger.FINISHED)
