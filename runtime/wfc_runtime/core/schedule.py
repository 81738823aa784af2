"""What a run's regions are doing and waiting for, indexed so that no event has to look at them all."""

from collections import OrderedDict, deque
from collections.abc import Callable
from typing import Generic, TypeVar

from wfc_compiler.machine.states import GATES, PHASES, State
from wfc_compiler.nodes.rows import Phase, Trigger

R = TypeVar("R")  # A region.


class Schedule(Generic[R]):
    def __init__(self) -> None:
        self.agenda: deque[tuple[R, Trigger]] = deque()  # Triggers that transitions raise, fired after them.
        self.at_gate: deque[R] = deque()  # Yet to try `proceed`.
        self.blocked: dict[R, None] = {}  # Have tried, longest ago first. They try again after every event.
        self.queued: OrderedDict[R, None] = OrderedDict()  # Need room for a turn, and try again when there is some.
        self.deadlines: dict[R, float] = {}
        self.working: dict[int, R] = {}  # By the serial of the work in flight.
        self.busy: set[R] = set()
        self.in_turn: set[R] = set()
        self.room_is_reserved = False  # For the regions that are blocked or queued.
        self.observer: Callable[[R, State, Trigger], None] | None = None  # Told of each state left, and the trigger.

    def track(self, region: R, phase: Phase) -> None:
        """Index a region by the phase that it has just entered."""
        self.deadlines.pop(region, None)
        self.blocked.pop(region, None)
        self.queued.pop(region, None)
        if phase in GATES:
            self.at_gate.append(region)
        if PHASES[phase].busy:
            self.busy.add(region)
        else:
            self.busy.discard(region)
        if phase is Phase.RUNNING:
            self.in_turn.add(region)
        elif phase is not Phase.STOPPING:  # An agent that is being stopped still takes up its room.
            self.in_turn.discard(region)
