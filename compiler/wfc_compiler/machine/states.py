"""State machines as plain data, and what each phase means to a run.

A *region* is one thread of control: the root, or a *branch*, which is a parallel's branch, a switch's case, a
forEach's body or a part of a try. Each has one flat machine, whose states are named `NODE:phase`. Guards and actions
are methods of the state's node in the runtime's core.
"""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from wfc_compiler.nodes.rows import REGION, Phase, Table, Trigger
from wfc_compiler.values.data import Data

ROOT = ""  # The root region's name. A branch's region is named after its first node, and no id is empty.

Status = Literal["pending", "running", "paused", "completed", "failed", "aborted", "skipped"]
Standing = Literal["running", "paused", "completed", "failed", "cancelled"]


class PhaseTraits(NamedTuple):
    status: Status  # Of the state's node.
    standing: Standing = "running"  # Of the region, as a join sees it.
    on_enter: str | None = None
    busy: bool = False  # Something will happen without anyone's help.


PHASES = {
    # Gates: `proceed` is tried on arrival, and again after every event until it passes.
    Phase.START: PhaseTraits("pending"),
    Phase.READY: PhaseTraits("running"),  # For another turn or poll.
    Phase.AGAIN: PhaseTraits("running"),  # For another iteration.
    Phase.AFTER: PhaseTraits("completed"),
    Phase.DECIDING: PhaseTraits("pending"),  # Whether its `when` holds.
    Phase.SKIPPED: PhaseTraits("skipped"),
    Phase.SETBACK: PhaseTraits("running"),  # It has failed, and may yet be tried again or excused.
    Phase.RETRYING: PhaseTraits("failed"),  # This attempt has, and the next one follows.
    # Work is in flight, or a deadline is set.
    Phase.RUNNING: PhaseTraits("running", on_enter="start_turn", busy=True),
    Phase.POLLING: PhaseTraits("running", on_enter="start_poll", busy=True),
    Phase.CHECKING: PhaseTraits("running", on_enter="start_check", busy=True),
    Phase.BACKOFF: PhaseTraits("running", on_enter="set_backoff", busy=True),
    Phase.IDLE: PhaseTraits("running", on_enter="set_next_poll", busy=True),
    Phase.COPYING: PhaseTraits("running", on_enter="start_copying", busy=True),
    Phase.MERGING: PhaseTraits("running", on_enter="start_merging", busy=True),
    Phase.STOPPING: PhaseTraits("running", busy=True),
    # A node with branches: first open, then decided and waiting for the processes of its cancelled branches to go.
    Phase.JOINING: PhaseTraits("running", on_enter="fork"),
    Phase.WINNING: PhaseTraits("running", on_enter="review"),
    Phase.FAILING: PhaseTraits("running", on_enter="review"),
    Phase.DRAINING: PhaseTraits("running", on_enter="review"),
    # The parts of a try. `closing` is its `finally` after a cancel.
    Phase.TRYING: PhaseTraits("running", on_enter="start_steps"),
    Phase.RECOVERING: PhaseTraits("running", on_enter="start_handler"),
    Phase.CLEANING: PhaseTraits("running", on_enter="start_cleanup"),
    Phase.CLOSING: PhaseTraits("running", on_enter="start_cleanup"),
    # Paused by the recipe.
    Phase.WAITING: PhaseTraits("paused", "paused"),
    Phase.CAPPED: PhaseTraits("paused", "paused"),
    Phase.STALE: PhaseTraits("paused", "paused"),
    # Paused by circumstance. A join counts these as running, so that they never change a run's outcome.
    Phase.SUSPENDED: PhaseTraits("paused"),
    Phase.ASKING: PhaseTraits("paused"),
    Phase.BLOCKED: PhaseTraits("paused"),  # A copy could not be made or merged.
    Phase.APPROVING: PhaseTraits("paused", on_enter="ask"),
    # Ends. Only `retry` leaves them.
    Phase.DONE: PhaseTraits("completed", "completed"),
    Phase.FAILED: PhaseTraits("failed", "failed"),
    Phase.UNDECIDED: PhaseTraits("failed", "failed"),  # Its `when` read something that has no value.
    Phase.EXHAUSTED: PhaseTraits("aborted", "failed"),  # A loop gave up at its cap.
    Phase.ABORTED: PhaseTraits("aborted", "cancelled"),
    Phase.SHELVED: PhaseTraits("aborted", "cancelled"),  # Cancelled at the gate before an iteration.
    Phase.HALTED: PhaseTraits("completed", "cancelled"),  # Cancelled at the gate after a node.
    Phase.PASSED: PhaseTraits("skipped", "cancelled"),  # The same, after one that was skipped.
    Phase.CANCELLED: PhaseTraits("pending", "cancelled"),  # Cancelled before a node began.
}
GATES = frozenset(
    {Phase.START, Phase.READY, Phase.AGAIN, Phase.AFTER, Phase.DECIDING, Phase.SKIPPED, Phase.SETBACK, Phase.RETRYING}
)
# In these, a region is paused when its branches are.
FOLLOWING = frozenset({Phase.JOINING, Phase.TRYING, Phase.RECOVERING, Phase.CLEANING})
ENDED: frozenset[Standing] = frozenset({"completed", "failed", "cancelled"})


class State(Data, frozen=True):
    name: str
    phase: Phase
    node: str | None = None
    within: tuple[str, ...] = ()  # The containers around the node in this region, outermost first.


class Edge(Data, frozen=True):
    """The fields are those of a `transitions` transition. The first edge whose guards pass is taken."""

    source: str
    trigger: Trigger
    dest: str
    conditions: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()
    before: tuple[str, ...] = ()


class Machine(Data, frozen=True):
    """`states` and `edges` are what runs. They are spelled out from `tables` and `wiring`, which files show."""

    region: str
    states: tuple[State, ...]  # The first is the initial state.
    edges: tuple[Edge, ...]
    tables: dict[str, tuple[Table, ...]]  # The rows within each node.
    wiring: tuple[Edge, ...]  # The edges between nodes.


def state_name(node: str | None, phase: Phase) -> str:
    # No phase holds a colon, so ids that do cannot collide.
    return str(phase) if node is None else f"{node}:{phase}"


def successors(edges: Iterable[Edge]) -> dict[str, list[str]]:
    following: dict[str, list[str]] = {}
    for edge in edges:
        following.setdefault(edge.source, []).append(edge.dest)
    return following


def reachable(start: str, following: Mapping[str, list[str]]) -> set[str]:
    reached, frontier = set(), {start}
    while frontier:
        reached |= frontier
        frontier = {dest for source in frontier for dest in following.get(source, ())} - reached
    return reached


def tables_of(machines: Iterable[Machine]) -> list[Table]:
    """Each table that the machines use, once. They go by name, so that a change to a recipe does not reorder them."""
    used = {table.name: table for machine in machines for tables in machine.tables.values() for table in tables}
    return [REGION, *(used[name] for name in sorted(used))]
