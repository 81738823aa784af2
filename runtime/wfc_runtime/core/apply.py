"""The core's one way in."""

from typing import assert_never

from wfc_compiler.nodes.rows import Trigger
from wfc_runtime.core.controls import take_control, take_revision
from wfc_runtime.core.events import Adopted, Control, Event, Report, Revised, Tick
from wfc_runtime.core.reports import take_report
from wfc_runtime.core.run import Run


def apply(run: Run, event: Event, now: float) -> None:
    """Let `event` move the run as far as it can. What came of it is in `run.changes`.

    A control that the run cannot take raises `Refusal`.
    """
    _pass_time(run, event, now)
    match event:
        case Report():
            take_report(run, event)
        case Tick():
            for region, due in run.deadlines.items():
                if due <= now:
                    region.post(Trigger.DUE)
        case Control():
            take_control(run, event)
        case Revised():
            take_revision(run, event)
        case Adopted():
            run.state.interrupted |= event.interrupted
            run.post_to_all(Trigger.RECOVER)
        case _:
            assert_never(event)
    run.settle()


def _pass_time(run: Run, event: Event, now: float) -> None:
    state = run.state
    if isinstance(event, Tick) and event.put_back:
        _put_back(run, event.put_back)
    # How long a crashed run went on for after its last event is not known.
    if state.status == "running" and not (isinstance(event, Adopted) and event.interrupted):
        slept = event.slept if isinstance(event, Tick) else 0
        state.seconds += max(0.0, now - state.clock - slept)
    state.clock = max(now, state.clock)


def _put_back(run: Run, seconds: float) -> None:
    """Move the times of all that is under way along with the clock, so that each wait keeps its length."""
    run.state.clock -= seconds
    for region in run.deadlines:
        run.deadlines[region] -= seconds
    for execution in run.executions.values():
        if execution.ended is None:
            run.touch(execution).started -= seconds
            execution.due = execution.due and execution.due - seconds
            execution.waits = tuple((start - seconds, end and end - seconds) for start, end in execution.waits)
