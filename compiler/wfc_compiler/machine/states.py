"""State machines as plain data, and the words that they are written in.

A *region* is one thread of control: the root, or one branch of a parallel. Each has one flat machine, whose states are
named `NODE:phase`. Guards and actions name methods of the runtime's region; they concern the node of the state that
the region is in.
"""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from wfc_compiler.ir import Data

ROOT = ""  # The root region's name. A branch's region is named after the branch, and no id is empty.

Status = Literal["pending", "running", "paused", "completed", "failed", "aborted", "skipped"]
Standing = Literal["running", "paused", "completed", "failed", "cancelled"]


class Phase(NamedTuple):
    status: Status  # Of the state's node.
    standing: Standing = "running"  # Of the region, as a join sees it.
    on_enter: str | None = None
    busy: bool = False  # Something will happen without anyone's help.


PHASES = {
    # Gates: `proceed` is tried on arrival, and again after every event until it passes.
    "start": Phase("pending"),
    "ready": Phase("running"),  # For another turn or poll.
    "again": Phase("running"),  # For another iteration.
    "after": Phase("completed"),
    # Work is in flight, or a deadline is set.
    "running": Phase("running", on_enter="start_turn", busy=True),
    "polling": Phase("running", on_enter="start_poll", busy=True),
    "checking": Phase("running", on_enter="start_check", busy=True),
    "backoff": Phase("running", on_enter="set_backoff", busy=True),
    "idle": Phase("running", on_enter="set_next_poll", busy=True),
    "stopping": Phase("running", busy=True),
    # A parallel: first open, then decided and waiting for the processes of its cancelled branches to go.
    "joining": Phase("running", on_enter="fork"),
    "winning": Phase("running", on_enter="review"),
    "failing": Phase("running", on_enter="review"),
    "draining": Phase("running", on_enter="review"),
    # Paused by the recipe.
    "waiting": Phase("paused", "paused"),
    "capped": Phase("paused", "paused"),
    "stale": Phase("paused", "paused"),
    # Paused by circumstance. A join counts these as running, so that they never change a run's outcome.
    "suspended": Phase("paused"),
    "asking": Phase("paused"),
    # Ends. Only `retry` leaves them.
    "done": Phase("completed", "completed"),
    "failed": Phase("failed", "failed"),
    "exhausted": Phase("aborted", "failed"),  # A loop gave up at its cap.
    "aborted": Phase("aborted", "cancelled"),
    "shelved": Phase("aborted", "cancelled"),  # Cancelled at the gate before an iteration.
    "halted": Phase("completed", "cancelled"),  # Cancelled at the gate after a node.
    "cancelled": Phase("pending", "cancelled"),  # Cancelled before the first node.
}
GATES = frozenset({"start", "ready", "again", "after"})
ENDED: frozenset[Standing] = frozenset({"completed", "failed", "cancelled"})


class State(Data, frozen=True):
    name: str
    phase: str
    node: str | None = None
    within: tuple[str, ...] = ()  # The containers around the node in this region, outermost first.


class Edge(Data, frozen=True):
    """The fields are those of a `transitions` transition. The first edge whose guards pass is taken."""

    source: str
    trigger: str
    dest: str
    conditions: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()
    before: tuple[str, ...] = ()


class Machine(Data, frozen=True):
    region: str
    states: tuple[State, ...]  # The first is the initial state.
    edges: tuple[Edge, ...]


def state_name(node: str | None, phase: str) -> str:
    # No phase holds a colon, so ids that do cannot collide.
    return phase if node is None else f"{node}:{phase}"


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
