"""The one way to observe the runs that a process drives."""

import logging
from collections.abc import Callable, Collection, Sequence

from msgspec import Struct

from wfc_runtime.core.state import Execution, Line
from wfc_runtime.engine.journal import StoredRun

logger = logging.getLogger(__name__)


class Update(Struct, frozen=True):
    """What one commit made durable."""

    run: StoredRun  # The live object, so read what is wanted of it before returning.
    events: Sequence[Line]
    handed_over: bool  # Another process is to go on with the run.
    executions: Collection[Execution] = ()  # Those that changed, including any that the run no longer holds.


Subscriber = Callable[[Update], None]


class Subscriptions:
    def __init__(self) -> None:
        self._subscribers: dict[object, Subscriber] = {}

    def subscribe(self, subscriber: Subscriber) -> Callable[[], None]:
        """Returns a function that ends the subscription. A subscriber runs on the event loop, so it must not block."""
        key = object()
        self._subscribers[key] = subscriber

        def unsubscribe() -> None:
            self._subscribers.pop(key, None)

        return unsubscribe

    def publish(self, update: Update) -> None:
        for subscriber in list(self._subscribers.values()):
            try:
                subscriber(update)
            except Exception:
                logger.exception("a subscriber failed on the run %s", update.run.id)
