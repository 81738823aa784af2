"""The words that machines are written in, and the tables that every kind of node shares.

A row is `source trigger dest`, then any guards (`?must` hold, `!must_not`) and actions (`/do`). Sources and
destinations are phases of one node; `a,b` stands for a row each. Among rows with the same source and trigger, the first
whose guards pass is taken. Each kind's own tables are in its module.
"""

from enum import StrEnum, auto
from typing import NamedTuple


class Phase(StrEnum):
    """Where a node stands. `machine.states.PHASES` says what each one means to a run. Stored runs hold these names."""

    START = auto()
    READY = auto()
    AGAIN = auto()
    AFTER = auto()
    DECIDING = auto()
    SKIPPED = auto()
    SETBACK = auto()
    RETRYING = auto()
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
    COPYING = auto()
    MERGING = auto()
    BLOCKED = auto()
    TRYING = auto()
    RECOVERING = auto()
    CLEANING = auto()
    CLOSING = auto()
    WAITING = auto()
    CAPPED = auto()
    STALE = auto()
    SUSPENDED = auto()
    ASKING = auto()
    APPROVING = auto()
    DONE = auto()
    FAILED = auto()
    UNDECIDED = auto()
    EXHAUSTED = auto()
    ABORTED = auto()
    SHELVED = auto()
    HALTED = auto()
    PASSED = auto()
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
    APPROVED = auto()
    PAUSE = auto()
    RESUME = auto()
    EXTEND = auto()
    COMPLETE = auto()
    CANCEL = auto()
    RETRY = auto()


class TableRow(NamedTuple):
    source: Phase
    trigger: Trigger
    dest: Phase
    conditions: tuple[str, ...]
    unless: tuple[str, ...]
    before: tuple[str, ...]


class Table(NamedTuple):
    name: str  # Generated files state a table once, under this name.
    rows: tuple[TableRow, ...]


def table(name: str, text: str) -> Table:
    rows = []
    for line in text.strip().splitlines():
        sources, trigger, dest, *words = line.split()
        conditions, unless, before = (tuple(word[1:] for word in words if word[0] == mark) for mark in "?!/")
        if len(conditions + unless + before) != len(words):
            raise ValueError(f"a word has no mark in the row {line.strip()!r}")
        for source in sources.split(","):
            rows.append(TableRow(Phase(source), Trigger(trigger), Phase(dest), conditions, unless, before))
    return Table(name, tuple(rows))


def with_setbacks(tables: tuple[Table, ...]) -> tuple[Table, ...]:
    """The same rows, except that a failure is only a `setback`, from which further rows decide."""
    changed = []
    for name, rows in tables:
        diverted = tuple(row._replace(dest=Phase.SETBACK) if row.dest is Phase.FAILED else row for row in rows)
        changed.append(Table(name if diverted == rows else f"{name}, with setbacks", diverted))
    return tuple(changed)


# fmt: off
REGION = table("region", """
    start               cancel      cancelled
    cancelled           retry       start
""")

EVERY_NODE = table("node", """
    after               cancel      halted
    halted              retry       after
""")

# A node with a `when` is entered at `deciding`. If these rows let it through, `lower` has added the edge into it.
WHEN = table("when", """
    deciding            proceed     undecided   !can_decide /blame_condition
    deciding            proceed     skipped     !is_wanted
    deciding            cancel      cancelled
    undecided,cancelled retry       deciding
    skipped             cancel      passed
    passed              retry       skipped
""")

RETRIES = table("retries", """
    setback             proceed     retrying    ?has_retries_left
    retrying            proceed     ready       /next_attempt
    retrying            cancel      aborted
""")

SETBACK = table("setback", """
    setback             proceed     failed
    setback             cancel      aborted
""")

LEAF = table("leaf", """
    asking              answered    ready
    ready,asking        cancel      aborted
    stopping            cancel      stopping
    stopping            stopped     aborted
    stopping            recover     aborted
    failed,aborted      retry       ready       /reset
""")
# fmt: on
