"""A repeat: its body again and again, until its condition holds or it reaches its cap."""

from wfc_compiler import ir
from wfc_compiler.nodes.rows import Phase, Trigger
from wfc_runtime.core.events import FileChecked, Result
from wfc_runtime.core.freshness import note_use
from wfc_runtime.core.nodes.conditions import ConditionBehaviour, Latest
from wfc_runtime.core.nodes.step import StepExecution
from wfc_runtime.core.run_data import RunData
from wfc_runtime.core.state import LoopExecution, Pause, Verdict
from wfc_runtime.messages import Failed


class RepeatExecution(LoopExecution, tag="repeat"):
    extra: int = 0  # Iterations that a person has added to its cap.
    checked_at: int = 0  # The file system's clock at the last look at the stop file,
    digest: str | None = None  # and what the file then held.


def latest_in(run: RunData, loop: LoopExecution) -> Latest:
    """By declaration and not by the clock, so that branches finishing in another order change nothing."""
    found = (run.find(node, loop) for node in reversed(run.plan.places[loop.node].body))
    completed = [each for each in found if each and each.status == "completed"]
    outputs = [each.output for each in completed if each.output is not None]
    signals = [each.signal for each in completed if isinstance(each, StepExecution)]
    return Latest(outputs[0] if outputs else None, signals[0] if signals else None)


class RepeatBehaviour(ConditionBehaviour[ir.Repeat, RepeatExecution]):
    execution_type = RepeatExecution

    def take(self, result: Result) -> None:
        match result:
            case FileChecked():
                self.execution.checked_at = result.checked
                self.execution.digest = result.stamp.digest if result.stamp else None
                if is_news := self.is_news(result):
                    self._use_up(result.verdict)
                self.take_verdict(result, is_news=is_news)
            case Failed():
                self.execution.error = result.message
                self.region.fire(Trigger.FAILED)
            case _:
                super().take(result)

    def pause(self) -> Pause | None:
        if self.region.at.phase is Phase.CAPPED:
            return self.paused("max_iterations", f"it has run all of its {self.execution.count} iterations")
        if self.region.at.phase is Phase.STALE:
            verdict = self.recall().verdict
            path = verdict.path if verdict else "its stop file"
            return self.paused("stale_file", f"{path} matches, but is left from an earlier run or loop")
        return None

    def latest(self) -> Latest:
        return latest_in(self.run, self.execution)

    # Guards.

    def below_cap(self) -> bool:
        return self.execution.count < self.node.max_iterations + self.execution.extra

    # Actions.

    def next_iteration(self) -> None:
        count = self.execution.count
        self._retire(count - 1 if self.node.id in self.run.plan.looking_back else count)
        self.run.touch(self.execution).count += 1

    def waive_condition(self) -> None:
        if (verdict := self.recall().verdict) and verdict.matched:
            self._use_up(verdict)
        if self.node.until:
            self.run.add_caveat(self.execution, "waived")

    def reach_cap(self) -> None:
        if self.node.on_max_iterations == "abort":
            self.execution.error = f"reached its cap of {self.execution.count} iterations"
        if self.node.until:
            self.run.add_caveat(self.execution, "capped")

    def restart(self) -> None:
        self._retire(self.execution.count - 1)
        self._retire(self.execution.count)
        self.run.restart(self._body(), self.execution.iterations)
        self.reset()

    def _use_up(self, verdict: Verdict) -> None:
        note_use(self.run, self.execution, verdict.path, self.execution.checked_at, self.execution.digest)

    def _body(self) -> tuple[str, ...]:
        return self.run.plan.places[self.node.id].body

    def _retire(self, iteration: int) -> None:
        self.run.retire(self._body(), (*self.execution.iterations, iteration))
