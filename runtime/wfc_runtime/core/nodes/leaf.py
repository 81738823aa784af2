"""What the nodes that start processes share: being stopped, being suspended, and asking for permission."""

from typing import Literal, TypeVar

from msgspec.structs import replace

from wfc_compiler.nodes.rows import Phase, Trigger
from wfc_runtime.core.log import AccessAnswered, LogEvent
from wfc_runtime.core.nodes.base import Behaviour, N, WorkFields
from wfc_runtime.core.state import Execution, Pause
from wfc_runtime.core.values import run_dir
from wfc_runtime.messages import Access, Answer, Suspended


class LeafExecution(Execution):
    reason: Literal["provider", "timeout", "workspace"] | None = None  # Why it is suspended.
    detail: str = ""  # Of that reason, or of what it asks for.
    access: Access | None = None  # What it asks for.
    answers: tuple[Answer, ...] = ()
    answered: Answer | None = None  # To the request that its last piece of work ended on.


class LeafFields(WorkFields):
    """What a turn and a poll both carry."""

    run_dir: str | None
    answers: tuple[Answer, ...]
    vetted: bool


L = TypeVar("L", bound=LeafExecution)


class LeafBehaviour(Behaviour[N, L]):
    def pause(self) -> Pause | None:
        execution = self.execution
        if self.region.at.phase is Phase.SUSPENDED:
            return self.paused(execution.reason or "provider", execution.detail)
        if self.region.at.phase is Phase.ASKING:
            return replace(self.paused("permission", execution.detail), access=execution.access)
        return None

    def begin_work(self) -> LeafFields:
        run, execution = self.run, self.execution
        return {
            **super().begin_work(),
            "run_dir": run_dir(run, execution) if run.plan.has_run_dir else None,
            "answers": run.state.answers + execution.answers,
            "vetted": execution.node not in run.state.unvetted,
        }

    def keep_answer(self, answer: Answer, *, always: bool) -> None:
        run, verb = self.run, "allowed" if answer.allowed else "denied"
        covered = f": {answer.coverage(always)}" if answer.allowed else ""
        run.log(self.execution, "note", f"{verb} {answer.access}{covered}", AccessAnswered(answer))
        if not answer.lasts_the_run(always):
            run.touch(self.execution).answers += (answer,)
        elif answer not in run.state.answers:
            run.state.answers += (answer,)

    def spend_answer(self, answer: Answer) -> None:
        execution = self.run.touch(self.execution)
        execution.answers = tuple(each for each in execution.answers if each != answer)
        execution.answered = None

    def suspend(self, result: Suspended, event: LogEvent | None = None) -> None:
        execution = self.execution
        self.run.log(execution, "note", result.message, event)
        execution.access, execution.detail = result.access, result.message
        if result.reason == "permission":
            execution.reason = None
            self.region.fire(Trigger.ASKED)
        else:
            execution.reason = result.reason
            self.region.fire(Trigger.SUSPENDED)
        if result.until is not None:
            self.region.set_deadline(result.until)
