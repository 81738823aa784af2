"""Records what a node's work has reported, and names the trigger that it amounts to."""

from wfc_compiler import ir
from wfc_runtime.core.events import Answered, Done, FileChecked, Logged, Report, SessionOpened, Signalled, Stopped
from wfc_runtime.core.region import Region
from wfc_runtime.core.run import Run
from wfc_runtime.core.state import Execution
from wfc_runtime.core.values import holds
from wfc_runtime.messages import Answer, Failed, Faulted, Finished, Polled, Severity, Suspended, TurnResult

SIGNALS: dict[Severity, ir.Signal] = {"success": "success", "warning": "need_input", "error": "error"}


def take_report(run: Run, report: Report) -> None:
    region = run.region_at.get(report.node)
    if region is None or region.entry.serial != report.serial:
        return
    entry = region.entry
    match report:
        case Done(result=Stopped()):
            region.fire("stopped")
        case Logged():
            run.log(entry, report.kind, report.text)
        case _ if region.at.phase == "stopping":
            pass  # A late result never changes how cancelled work ends.
        case Done():
            _take_result(run, region, run.touch(entry), report)
        case Signalled():
            _signal(run, run.touch(entry), report.severity, report.message)
            entry.overridden |= report.overriding
        case SessionOpened():
            run.touch(entry).session, entry.sent = report.session, True
        case Answered():
            keep_answer(run, entry, report.answer, report.always)


def keep_answer(run: Run, entry: Execution, answer: Answer, always: bool) -> None:
    run.log(entry, "note", f"{'allowed' if answer.allowed else 'denied'} {answer.access}")
    if not always:
        run.touch(entry).answers += (answer,)
    elif answer not in run.state.answers:
        run.state.answers += (answer,)


def _take_result(run: Run, region: Region, entry: Execution, done: Done) -> None:
    entry.answered = None
    if isinstance(result := done.result, TurnResult) and (usage := result.usage):
        entry.usage = usage if entry.usage is None else entry.usage + usage
        run.state.usage += usage
    match result:
        case Finished():
            if result.severity:
                _signal(run, entry, result.severity, result.message)
            run.set_output(entry, result.output, streamed=result.streamed)
            entry.text = entry.text_line = None
            entry.faults = 0
            entry.asked |= entry.signal == "need_input"
            entry.error = (entry.message or "the step signalled an error") if entry.signal == "error" else None
            region.fire("finished")
        case Polled():
            _take_poll(run, region, entry, result)
        case FileChecked():
            region.fire(_judge_file(run, region, entry, result))
        case Faulted():
            entry.faults += 1
            entry.error = result.message
            run.log(entry, "note", f"attempt {entry.faults} went wrong: {result.message}")
            region.fire("faulted")
        case Failed():
            entry.error = result.message
            region.fire("failed")
        case Suspended():
            run.log(entry, "note", result.message)
            entry.access, entry.detail = result.access, result.message
            entry.reason = None if result.reason == "permission" else result.reason
            region.fire("asked" if result.reason == "permission" else "suspended")
            if result.until is not None:
                run.set_deadline(region, result.until)


def _signal(run: Run, entry: Execution, severity: Severity, message: str) -> None:
    if message:
        run.log(entry, "note", f"{severity}: {message}")
    if severity != "info":
        entry.signal, entry.message = SIGNALS[severity], message


def _take_poll(run: Run, region: Region, entry: Execution, poll: Polled) -> None:
    run.remember(entry.node).cursor = poll.cursor
    run.state.label = run.state.label or poll.target
    if poll.outcome != "idle":
        run.set_output(entry, poll.payload)
    region.fire({"idle": "quiet", "new-activity": "activity", "terminal-state": "terminal"}[poll.outcome])
    if poll.wait and region.at.phase == "idle":
        region.set_next_poll(poll.wait)


def _judge_file(run: Run, region: Region, entry: Execution, check: FileChecked) -> str:
    memory, condition = run.remember(entry.node), ir.condition_of(region.node)
    memory.verdict, entry.checked_at = check.verdict, check.checked
    fresh = run.settings.accept_stale_files or check.changed >= max(run.settings.since, memory.fresh_since)
    if (check.verdict.matched and fresh) or (condition and holds(run, entry, condition)):
        return "matched"
    # Only a loop can pause on a stale file; for a step's `completion` it is simply no match.
    return "stale" if check.verdict.matched and region.takes("stale") else "unmatched"
