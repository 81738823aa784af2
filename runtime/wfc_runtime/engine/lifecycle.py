"""A driver's life, from taking a run to leaving it.

RECOVERING ──▶ PARKED ◀──▶ DRIVING         Any of the three may end in LEFT, or go there through ABANDONING.
    ▲────────────┴────────────┘            Stopping a driver takes it back to RECOVERING.
"""

from enum import Enum, auto


class DriverState(Enum):
    RECOVERING = auto()  # It ends the work in flight. If it leaves now, the run stands as a crash would leave it.
    PARKED = auto()  # No work starts. Once none is in flight it leaves, and hands over a run that has more to do.
    DRIVING = auto()  # Work starts as the core commands. It leaves once nothing can move without a person.
    ABANDONING = auto()  # Nothing more can be committed, so it ends the work in flight.
    LEFT = auto()  # It has given up the run's lock.

    @property
    def can_commit(self) -> bool:
        return self not in (DriverState.ABANDONING, DriverState.LEFT)


_ENDINGS = {DriverState.ABANDONING, DriverState.LEFT}

NEXT_STATES: dict[DriverState, set[DriverState]] = {
    DriverState.RECOVERING: {DriverState.PARKED, *_ENDINGS},
    DriverState.PARKED: {DriverState.DRIVING, DriverState.RECOVERING, *_ENDINGS},
    DriverState.DRIVING: {DriverState.PARKED, DriverState.RECOVERING, *_ENDINGS},
    DriverState.ABANDONING: {DriverState.LEFT},
    DriverState.LEFT: set(),
}
