"""A run's regions, and the loop that lets them move until none can."""

import copy
from collections.abc import Iterable, Iterator

from wfc_compiler.machine.states import ENDED, GATES, ROOT
from wfc_compiler.nodes.rows import Phase, Trigger
from wfc_runtime.core.events import KillAll
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.log import StatusChanged
from wfc_runtime.core.region import Region
from wfc_runtime.core.run_data import RunData
from wfc_runtime.core.schedule import Schedule
from wfc_runtime.core.state import FINAL, Execution, NodeState, RunState, RunStatus, Settings

_OUTCOMES: dict[Phase, RunStatus] = {Phase.DONE: "completed", Phase.FAILED: "failed", Phase.UNDECIDED: "failed"}


class Run(RunData):
    def __init__(
        self,
        plan: LoadedPlan,
        settings: Settings,
        state: RunState,
        executions: Iterable[Execution] = (),
        node_states: Iterable[NodeState] = (),
    ) -> None:
        super().__init__(plan, settings, state, executions, node_states)
        self.schedule: Schedule[Region] = Schedule()
        self.deadlines = self.schedule.deadlines
        self.root = Region(self, self.schedule, ROOT, (), None)

    def copy(self) -> "Run":
        """One that can be moved without changing this one, which must have settled."""
        executions = map(copy.copy, self.executions.values())
        node_states = map(copy.copy, self.node_states.values())
        return Run(self.plan, self.settings, copy.copy(self.state), executions, node_states)

    def regions(self, beneath: Region | None = None) -> Iterator[Region]:
        """The root, and the branches of each node that a region is at, in declaration order."""
        region = beneath or self.root
        yield region
        for branch in region.branches:
            yield from self.regions(branch)

    def post_to_all(self, trigger: Trigger) -> None:
        for region in self.regions():
            region.post(trigger)

    def settle(self) -> None:
        """Fire raised triggers and try gates until nothing moves, then bring the run's status up to date."""
        schedule = self.schedule
        # Regions that have waited for room go before those that have only just come to a gate.
        schedule.room_is_reserved = bool(schedule.blocked or schedule.queued)
        self._drain()
        if schedule.room_is_reserved:
            schedule.room_is_reserved = False
            schedule.at_gate.extend(schedule.blocked)
            schedule.blocked.clear()
            self._drain()
            while schedule.queued and self.root.has_room():
                schedule.at_gate.append(schedule.queued.popitem(last=False)[0])
                self._drain()
        status = self._status()
        if status != self.state.status:
            self.state.status = status
            self.log(None, "status", status, StatusChanged(status))
            if status in FINAL and self.state.cancelled and self.state.cancelled.cleans_up:
                self.changes.commands.append(KillAll())

    def owes_cleanup(self) -> bool:
        """Whether a cancel would leave a `finally` to run."""
        return any(region.behaviour and region.behaviour.owes_cleanup() for region in self.regions())

    def is_blocked(self) -> bool:
        schedule = self.schedule
        return bool(schedule.blocked or schedule.queued) or any(each.at.phase in GATES for each in schedule.at_gate)

    def has_more_to_do(self) -> bool:
        """Whether the run can go on without a person. A paused one can, if its quota has a known reset time."""
        return not self.state.interrupted and (self.state.status == "running" or bool(self.deadlines))

    def is_only_waiting(self) -> bool:
        """Whether deadlines are all that the run has to look forward to."""
        return all(region in self.deadlines for region in self.schedule.busy)

    def next_needed(self) -> float:
        """When a parked run next needs a driver."""
        can_wait = self.deadlines and self.is_only_waiting() and not self._could_start_work()
        return min(self.deadlines.values()) if can_wait else self.state.clock

    def _drain(self) -> None:
        agenda, at_gate = self.schedule.agenda, self.schedule.at_gate
        while agenda or at_gate:
            if agenda:
                region, trigger = agenda.popleft()
                region.fire(trigger)
                if trigger is Trigger.BRANCH:
                    region.restand()
            else:
                self._try_gate(at_gate.popleft())

    def _try_gate(self, region: Region) -> None:
        if region.at.phase not in GATES:
            return
        # A thousand items may be waiting for room, and every event would otherwise put each to its machine.
        if not region.has_room() and (region.name, region.state) in self.plan.room_gates:
            self.schedule.queued[region] = None
        elif not region.fire(Trigger.PROCEED):
            self.schedule.blocked[region] = None

    def _status(self) -> RunStatus:
        if self.root.standing in ENDED:
            return _OUTCOMES.get(self.root.at.phase, "aborted")
        if self.state.interrupted:
            return "paused"
        return "running" if self.schedule.busy or (self.parked and self._could_start_work()) else "paused"

    def _could_start_work(self) -> bool:
        """Whether a gate would open if the run were not parked."""
        was_parked, self.parked = self.parked, False
        try:
            return any(region.could_proceed() for region in (*self.schedule.blocked, *self.schedule.queued))
        finally:
            self.parked = was_parked
