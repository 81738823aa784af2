"""Lets a program follow its runs."""

from collections.abc import Callable

from wfc_runtime.core import log as events
from wfc_runtime.core.state import Line
from wfc_runtime.engine.subscriptions import Subscriber, Update

__all__ = ["Observer", "events", "subscriber_for"]

Observer = Callable[[str, Line], object]  # Given a run's id and a line of its log.


def subscriber_for(observer: Observer) -> Subscriber:
    def subscriber(update: Update) -> None:
        for line in update.events:
            if line.kind != "echo" or line.event is not None:
                observer(update.run.id, line)

    return subscriber
