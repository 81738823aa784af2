"""The core's one way in."""

from wfc_runtime.core.controls import take_control, take_revision
from wfc_runtime.core.events import Adopted, Control, Event, Report, Revised, Tick
from wfc_runtime.core.reports import take_report
from wfc_runtime.core.run import Run


def apply(run: Run, event: Event, now: float) -> None:
    """Let `event` move the run as far as it can. What came of it is in `run.changes`.

    A control that the run cannot take raises `Refusal`.
    """
    state = run.state
    # How long a crashed run went on for after its last event is not known.
    if state.status == "running" and not (isinstance(event, Adopted) and event.interrupted):
        state.seconds += max(0.0, now - state.clock)
    state.clock = max(now, state.clock)
    match event:
        case Report():
            take_report(run, event)
        case Tick():
            run.agenda.extend((region, "due") for region, due in run.deadlines.items() if due <= now)
        case Control():
            take_control(run, event)
        case Revised():
            take_revision(run, event)
        case Adopted():
            state.interrupted |= event.interrupted
            run.agenda.extend((region, "recover") for region in run.regions())
    run.settle()
