"""A step: one agent session, of a prompt and any replies."""

from msgspec.structs import replace

from wfc_compiler import ir
from wfc_compiler.nodes.rows import Phase, Trigger
from wfc_compiler.text import one_line
from wfc_runtime.core.endings import describe_condition, endings_of
from wfc_runtime.core.events import FileChecked, Result
from wfc_runtime.core.log import SignalSent, TurnEnded
from wfc_runtime.core.nodes.conditions import ConditionBehaviour, Latest
from wfc_runtime.core.nodes.turns import TurnBehaviour, TurnExecution
from wfc_runtime.core.run_data import RunData
from wfc_runtime.core.state import Pause
from wfc_runtime.core.values import Unresolved, moved, render_path, render_prompt
from wfc_runtime.messages import SIGNAL_OF_SEVERITY, Failed, Faulted, Finished, Severity, Suspended, Turn, TurnResult

BACKOFF_SECONDS = (1, 3, 9)
_QUOTED = 400  # Characters, from the end of what a waiting step said, which is where a question stands.


class StepExecution(TurnExecution, tag="step"):
    turn: int = 0  # Counts prompts and replies. A turn that is cut short and goes on counts once.
    signal: ir.Signal | None = None
    message: str = ""  # Came with the signal.
    asked: bool = False  # In this turn or an earlier one.
    overridden: bool = False  # The step set its own status.
    replies: tuple[str, ...] = ()  # Not read yet.
    session: str | None = None
    sent: bool = False  # The current text has reached that session.
    faults: int = 0  # Of the current turn.
    artifacts: dict[str, str] = {}  # noqa: RUF012

    def declared_artifacts(self) -> dict[str, str]:
        return self.artifacts


def model_and_effort(run: RunData, step: ir.Step) -> tuple[str | None, str | None]:
    """None leaves the choice to the agent's own file."""
    recipe, settings = run.plan.recipe, run.settings
    return step.model or recipe.model or settings.model, step.effort or recipe.effort or settings.effort


class StepBehaviour(TurnBehaviour[ir.Step, StepExecution], ConditionBehaviour[ir.Step, StepExecution]):
    execution_type = StepExecution

    def take(self, result: Result) -> None:
        run, execution = self.run, self.execution
        execution.answered = None
        if isinstance(result, TurnResult):
            self.charge(result)
        if isinstance(result, Finished | Suspended):
            self._credit(result)
        match result:
            case Finished():
                self._finish(result)
            case Faulted():
                execution.faults += 1
                execution.error = result.message
                note = f"try {execution.faults} at this turn went wrong: {result.message}"
                run.log(execution, "note", note, TurnEnded("faulted", result.usage))
                self.region.fire(Trigger.FAULTED)
            case Failed():
                execution.error = result.message
                self.region.fire(Trigger.FAILED)
            case Suspended():
                self.take_suspension(result)
            case FileChecked():
                self.take_verdict(result, is_news=self.is_news(result))
            case _:
                super().take(result)

    def take_signal(self, severity: Severity, message: str) -> None:
        if message:
            self.run.log(self.execution, "note", f"{severity}: {message}", SignalSent(severity))
        if severity != "info":
            self.execution.signal, self.execution.message = SIGNAL_OF_SEVERITY[severity], message

    def pause(self) -> Pause | None:
        execution = self.execution
        if self.region.at.phase is not Phase.WAITING:
            return super().pause()
        if execution.signal == "need_input":
            message = execution.message or "it is waiting for a reply"
        elif self.node.completion:
            message = f"it waits until {describe_condition(self.node.completion)}"
            if (verdict := self.recall().verdict) and verdict.problem:
                message += f", but {verdict}"
            if said := (execution.output or "").strip():
                message += (
                    f". It last said: {one_line(said if len(said) <= _QUOTED else '…' + said[-_QUOTED:], 2 * _QUOTED)}"
                )
        else:
            message = "it is waiting for a reply"
        return replace(self.paused("need_input", message), turn=execution.turn)

    def on_end(self) -> None:
        for reply in self.execution.replies:
            self.run.add_caveat(self.execution, "unread", reply)
        self.execution.replies = ()

    def latest(self) -> Latest:
        return Latest(self.execution.output, self.execution.signal)

    # Guards.

    def signalled_error(self) -> bool:
        return self.execution.signal == "error"

    def signalled_question(self) -> bool:
        return self.execution.signal == "need_input"

    def wants_input(self) -> bool:
        return self.execution.asked and self.execution.signal != "success"

    def has_reply(self) -> bool:
        return bool(self.execution.replies)

    def has_attempts_left(self) -> bool:
        return self.execution.faults <= len(BACKOFF_SECONDS)

    # Actions.

    def start_turn(self) -> None:
        """The same text again if its turn was cut short; otherwise the prompt, and after that each reply."""
        try:
            if self.execution.text is None:
                self._open_turn()
        except Unresolved as error:
            self.fail(error)
        else:
            self.run.changes.commands.append(self._turn())

    def join_replies(self) -> None:
        """Guidance that was queued before the question goes along with the answer."""
        self.execution.replies = ("\n\n".join(self.execution.replies),)

    def next_attempt(self) -> None:
        unread, self.execution.replies = self.execution.replies, ()
        super().next_attempt()
        self.execution.replies = unread

    def set_backoff(self) -> None:
        self.region.set_deadline(self.run.state.clock + BACKOFF_SECONDS[self.execution.faults - 1])

    def start_check(self) -> None:
        if self.execution.overridden:
            self.conclude(matched=self.execution.signal == "success")
        else:
            super().start_check()

    def publish(self) -> None:
        run, execution = self.run, self.execution
        run.state.steps += 1
        if not self.node.capture_output:
            execution.output = execution.output_line = None
        if execution.artifacts:
            kept = self.remember()
            # They are kept as the workspace has them, and each reader is given its own copy's.
            folder, workspace = run.folder_of(execution), run.settings.roots[0]
            kept.artifacts = {name: moved(path, folder, workspace) for name, path in execution.artifacts.items()}
            kept.published = run.state.steps

    def _open_turn(self) -> None:
        run, execution = self.run, self.execution
        if execution.turn == 0:
            prompt = render_prompt(run, execution, self.node.prompt)
            paths = self.node.artifacts.items()
            execution.artifacts = {name: render_path(run, execution, path) for name, path in paths}
            line = self.open_turn("prompt", prompt.text, 1)
            if any(isinstance(part, int) for part in prompt.parts):
                run.changes.parts[line] = prompt.parts
        else:
            self.open_turn("reply", execution.replies[0], execution.turn + 1)
            execution.replies = execution.replies[1:]
        execution.turn += 1
        execution.signal, execution.message = None, ""
        execution.overridden = execution.sent = False

    def _turn(self) -> Turn:
        run, step, execution = self.run, self.node, self.execution
        model, effort = model_and_effort(run, step)
        endings = endings_of(run, step, execution)
        assert execution.text is not None
        return Turn(
            **self.begin_work(),
            agent=step.agent,
            text=execution.text,
            model=model,
            effort=effort,
            session=execution.session,
            again=execution.sent,
            answered=execution.answered,
            deliverables=(*execution.artifacts.values(), *(each.file.path for each in endings if each.file)),
            endings=endings,
            result_type=step.result,
            timeout=self.start_clock(),
            top_level=run.plan.places[step.id].parent is None,
        )

    def _credit(self, result: Finished | Suspended) -> None:
        if new := [name for name in result.backends if name not in self.recall().backends]:
            kept = self.remember()
            kept.backends, kept.fell_back = (*kept.backends, *new), kept.fell_back or result.fell_back

    def _finish(self, result: Finished) -> None:
        execution = self.execution
        if result.severity:
            self.take_signal(result.severity, result.message)
        self.close_turn(result)
        execution.faults = 0
        execution.asked |= execution.signal == "need_input"
        execution.error = (execution.message or "the step signalled an error") if self.signalled_error() else None
        self.region.fire(Trigger.FINISHED)
