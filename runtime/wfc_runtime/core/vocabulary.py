"""The phases and triggers that machines are written in."""

from enum import StrEnum, auto


class Phase(StrEnum):
    """Where a node stands. `machine.states.PHASES` says what each one means to a run. Stored runs hold these names."""

    START = auto()
    READY = auto()
    AGAIN = auto()
    AFTER = auto()
    RUNNING = auto()
    POLLING = auto()
    CHECKING = auto()
    BACKOFF = auto()
    IDLE = auto()
    STOPPING = auto()
    JOINING = auto()
    WINNING = auto()
    FAILING = auto()
    DRAINING = auto()
    WAITING = auto()
    CAPPED = auto()
    STALE = auto()
    SUSPENDED = auto()
    ASKING = auto()
    DONE = auto()
    FAILED = auto()
    EXHAUSTED = auto()
    ABORTED = auto()
    SHELVED = auto()
    HALTED = auto()
    CANCELLED = auto()


class Trigger(StrEnum):
    # Raised by the run itself.
    PROCEED = auto()
    BRANCH = auto()
    DUE = auto()
    RECOVER = auto()
    # How a piece of work ended.
    FINISHED = auto()
    FAULTED = auto()
    FAILED = auto()
    SUSPENDED = auto()
    ASKED = auto()
    STOPPED = auto()
    ACTIVITY = auto()
    TERMINAL = auto()
    QUIET = auto()
    MATCHED = auto()
    UNMATCHED = auto()
    STALE = auto()
    # What a person did.
    REPLIED = auto()
    ANSWERED = auto()
    PAUSE = auto()
    RESUME = auto()
    EXTEND = auto()
    COMPLETE = auto()
    CANCEL = auto()
    RETRY = auto()
