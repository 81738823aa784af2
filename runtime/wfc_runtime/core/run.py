"""A run's regions, and the loop that lets them move until none can."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

from wfc_compiler import ir
from wfc_compiler.machine.states import GATES, PHASES, ROOT, State
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.region import Region
from wfc_runtime.core.run_data import RunData
from wfc_runtime.core.state import Execution, NodeState, RunState, RunStatus, Settings

OUTCOMES: dict[str, RunStatus] = {"done": "completed", "failed": "failed"}


class Run(RunData):
    def __init__(
        self,
        program: LoadedPlan,
        settings: Settings,
        state: RunState,
        entries: Iterable[Execution] = (),
        memories: Iterable[NodeState] = (),
    ) -> None:
        super().__init__(program, settings, state, entries, memories)
        self.parked = False  # No work may start here; another process is to drive the run.
        self.observer: Callable[[Region, State, str], None] | None = None  # Told of each state left, and the trigger.
        self.agenda: deque[tuple[Region, str]] = deque()  # Triggers that transitions raise, fired after them.
        self.region_at: dict[str, Region] = {}  # By the node that each is at.
        self.deadlines: dict[Region, float] = {}
        self._busy: set[Region] = set()
        self._in_turn: set[Region] = set()
        self._at_gate: deque[Region] = deque()  # Yet to try `proceed`.
        self._blocked: dict[Region, None] = {}  # Have tried, longest ago first.
        self._queue_first = False
        self.root = self._restore(ROOT, state.root, None)

    def regions(self, beneath: Region | None = None) -> Iterator[Region]:
        """The root, and the branches of each parallel that a region is at, in declaration order."""
        region = beneath or self.root
        yield region
        if region.at.node is not None and isinstance(region.node, ir.Parallel):
            for branch in region.branches:
                yield from self.regions(branch)

    def settle(self) -> None:
        """Fire raised triggers and try gates until nothing moves, then bring the run's status up to date."""
        # Regions that have waited for room go before those that have only just come to a gate.
        self._queue_first = bool(self._blocked)
        self._drain()
        if self._queue_first:
            self._queue_first = False
            self._at_gate.extend(self._blocked)
            self._blocked.clear()
            self._drain()
        if (status := self._status()) != self.state.status:
            self.state.status = status
            self.log(None, "status", status)

    def start_region(self, name: str, parent: Region) -> Region:
        self.remember(name).region = "start"
        return self._restore(name, "start", parent)

    def track(self, region: Region, left: State | None) -> None:
        """Index a region by the state that it has just entered."""
        phase = region.at.phase
        if left is not None:
            if left.node is not None:
                self.region_at.pop(left.node, None)
            self.deadlines.pop(region, None)
            self._blocked.pop(region, None)
        if region.at.node is not None:
            self.region_at[region.at.node] = region
        if phase in GATES:
            self._at_gate.append(region)
        if PHASES[phase].busy:
            self._busy.add(region)
        else:
            self._busy.discard(region)
        if phase == "running":
            self._in_turn.add(region)
        elif phase != "stopping":  # An agent that is being stopped still takes up its room.
            self._in_turn.discard(region)

    def set_deadline(self, region: Region, due: float) -> None:
        self.deadlines[region] = self.touch(region.entry).due = due

    def set_output(self, entry: Execution, output: str, *, streamed: bool = False) -> None:
        entry.output, entry.output_line = output, self.log(entry, "echo" if streamed else "output", output)

    def has_room(self) -> bool:
        return not self._queue_first and len(self._in_turn) < self.settings.limits.max_parallel

    def is_blocked(self) -> bool:
        return any(region.at.phase in GATES for region in (*self._blocked, *self._at_gate))

    def has_more_to_do(self) -> bool:
        """Whether the run can go on without a person. A paused one can, if its quota has a known reset time."""
        return not self.state.interrupted and (self.state.status == "running" or bool(self.deadlines))

    def is_only_waiting(self) -> bool:
        """Whether deadlines are all that the run has to look forward to."""
        return all(region in self.deadlines for region in self._busy)

    def next_needed(self) -> float:
        """When a parked run next needs a driver."""
        can_wait = self.deadlines and self.is_only_waiting() and not self._could_start_work()
        return min(self.deadlines.values()) if can_wait else self.state.clock

    def spent_budget(self) -> str | None:
        """The name of a limit that the run has reached."""
        limits, state = self.settings.limits, self.state
        if limits.max_turns is not None and state.turns >= limits.max_turns:
            return "max_turns"
        if limits.max_time is not None and state.seconds >= limits.max_time:
            return "max_time"
        if limits.max_tokens is not None and state.usage.tokens >= limits.max_tokens:
            return "max_tokens"
        if limits.max_cost is not None and (state.usage.cost >= limits.max_cost or state.usage.unpriced):
            return "max_cost"
        return None

    def _restore(self, name: str, state: str, parent: Region | None) -> Region:
        region = Region(self, name, state, None)
        self.track(region, None)
        if region.at.node is not None:
            if region.entry.due is not None:
                self.deadlines[region] = region.entry.due
            if isinstance(region.node, ir.Parallel):
                names = (branch.id for branch in region.node.children)
                region.adopt([self._restore(name, self.recall(name).region or "start", region) for name in names])
                region.restand()
        region.parent = parent
        return region

    def _drain(self) -> None:
        agenda, at_gate = self.agenda, self._at_gate
        while agenda or at_gate:
            if agenda:
                region, trigger = agenda.popleft()
                region.fire(trigger)
                if trigger == "branch":
                    region.restand()
            else:
                region = at_gate.popleft()
                if region.at.phase in GATES and not region.fire("proceed"):
                    self._blocked[region] = None

    def _status(self) -> RunStatus:
        if self.root.standing not in ("running", "paused"):
            return OUTCOMES.get(self.root.at.phase, "aborted")
        if self.state.interrupted:
            return "paused"
        return "running" if self._busy or (self.parked and self._could_start_work()) else "paused"

    def _could_start_work(self) -> bool:
        """Whether a gate would open if the run were not parked."""
        self.parked = False
        try:
            return any(region.could_proceed() for region in self._blocked)
        finally:
            self.parked = True
