"""Hands what a piece of work reports to the node that started it."""

from wfc_compiler.nodes.rows import Phase, Trigger
from wfc_compiler.text import one_line
from wfc_runtime.core.events import (
    AccessRefused,
    Answered,
    AnswerSpent,
    Blocked,
    Done,
    Logged,
    Report,
    SessionOpened,
    Signalled,
    Stamped,
    Stopped,
)
from wfc_runtime.core.freshness import note_end, note_start
from wfc_runtime.core.log import SignalSent
from wfc_runtime.core.nodes.leaf import LeafBehaviour
from wfc_runtime.core.nodes.step import StepBehaviour
from wfc_runtime.core.run import Run


def take_report(run: Run, report: Report) -> None:
    region = run.schedule.working.get(report.serial)
    if region is None:
        return
    node = region.current
    match report:
        case Done(result=Stopped()):
            region.fire(Trigger.STOPPED)
        case Logged():
            run.log(node.execution, report.kind, report.text, report.event)
        case Blocked():
            run.log(node.execution, "note", f"sandbox: {report.reason}")
            run.add_caveat(node.execution, "blocked", report.reason, report.rule)
        case Stamped(has_ended=False):
            note_start(run, node.execution, report.stamps)
        case Stamped():
            note_end(run, node.execution, report.stamps)
        case _ if region.at.phase is Phase.STOPPING:
            pass  # A late result never changes how cancelled work ends.
        case Done(result=result) if not isinstance(result, Stopped):
            run.touch(node.execution)
            node.take(result)
        case Signalled() if isinstance(node, StepBehaviour):
            node.take_signal(report.severity, report.message)
            run.touch(node.execution).overridden |= report.overriding
        case SessionOpened() if isinstance(node, StepBehaviour):
            execution = run.touch(node.execution)
            execution.session, execution.sent = report.session, True
        case Signalled():  # From a command, which can only have something to say.
            run.log(node.execution, "note", f"{report.severity}: {report.message}", SignalSent(report.severity))
        case Answered() if isinstance(node, LeafBehaviour):
            node.keep_answer(report.answer, always=report.always)
        case AnswerSpent() if isinstance(node, LeafBehaviour):
            node.spend_answer(report.answer)
        case AccessRefused():
            run.add_caveat(node.execution, "refused", f"{one_line(str(report.access))} ({report.reason})")
        case _:
            raise TypeError(f"{report.node!r} cannot take {report!r}")
