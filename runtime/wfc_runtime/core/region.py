"""A region: one thread of control, and the model that its machine drives."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from wfc_compiler import ir
from wfc_compiler.machine.states import ENDED, FOLLOWING, PHASES, ROOT, Standing, Status
from wfc_compiler.nodes.rows import Phase, Trigger
from wfc_runtime.core.node_ref import NodeRef
from wfc_runtime.core.nodes.base import Behaviour, Host
from wfc_runtime.core.nodes.kinds import behaviour_of
from wfc_runtime.core.run_data import RunData
from wfc_runtime.core.schedule import Schedule
from wfc_runtime.core.state import FINAL, Execution, Iterations, LoopExecution

START = Phase.START.value  # The name of every machine's first state.


class Region:
    def __init__(
        self, run: RunData, schedule: "Schedule[Region]", name: str, iterations: Iterations, parent: "Region | None"
    ) -> None:
        """Picks up at the state that the run has stored for it, with all its branches."""
        self.run = run
        self.schedule = schedule
        self.name = name
        self.iterations = iterations  # Of the loops around the region.
        self.state = run.state.root if name == ROOT else run.recall(name, iterations).region or START
        self.at = run.plan.states[self.state]
        self.behaviour: Behaviour[ir.Node, Execution] | None = None  # Of the node that it is at.
        self.branches: list[Region] = []  # Of that node.
        self.tally: Counter[Standing] = Counter()
        self.retry_target: NodeRef | None = None
        self.parent = parent
        schedule.track(self, self.at.phase)
        if self.at.node is not None:
            self._restore(self.at.node)
        self.standing = self._standing()

    @property
    def current(self) -> Behaviour[ir.Node, Execution]:
        assert self.behaviour is not None, f"{self.state} belongs to no node"
        return self.behaviour

    @property
    def execution(self) -> Execution:
        return self.current.execution

    # Moving.

    def takes(self, trigger: Trigger) -> bool:
        event = self.run.plan.machine(self.name).events.get(trigger)
        return event is not None and self.state in event.transitions

    def fire(self, trigger: Trigger) -> bool:
        """Take the first edge for `trigger` whose guards pass, if there is one."""
        event = self.run.plan.machine(self.name).events.get(trigger)
        if event is None or self.state not in event.transitions:
            return False
        left = self.at
        moved: bool = event.trigger(self)
        if moved and self.schedule.observer:
            self.schedule.observer(self, left, trigger)
        return moved

    def post(self, trigger: Trigger, *, first: bool = False) -> None:
        if first:
            self.schedule.agenda.appendleft((self, trigger))
        else:
            self.schedule.agenda.append((self, trigger))

    def could_proceed(self) -> bool:
        for edge in self.run.plan.machine(self.name).events[Trigger.PROCEED].transitions[self.state]:
            if all(self.method(str(guard.func))() == guard.target for guard in edge.conditions):
                return True
        return False

    def method(self, name: str) -> Callable[[], Any]:
        """The guard or action that a machine names: the current node's, or else the region's own."""
        found: Callable[[], Any] = getattr(self.behaviour, name, None) or getattr(self, name)
        return found

    def arrive(self) -> None:
        """Bring the run's executions into line with the state just entered."""
        run, left = self.run, self.at
        at = self.at = run.plan.states[self.state]
        if self.name == ROOT:
            run.state.root = at.name
        else:
            run.remember(self.name, self.iterations).region = at.name
        if self.behaviour is not None and at.phase is not Phase.STOPPING:
            self._end_work(self.behaviour.execution)
        if at.within != left.within or PHASES[at.phase].standing in ENDED or self.standing in ENDED:
            self._update_containers()
        if at.node != left.node:
            self._go_to(at.node)
        if self.behaviour is not None:
            self._update_node(self.behaviour)
        self.schedule.track(self, at.phase)
        self.restand()

    def restand(self) -> None:
        """Tell the node above if this region now counts differently in it."""
        standing = self._standing()
        if standing != self.standing and self.parent is not None:
            self.parent.tally[self.standing] -= 1
            self.parent.tally[standing] += 1
            self.parent.post(Trigger.BRANCH)
        self.standing = standing

    # Guards of the edges between nodes.

    def held(self) -> bool:
        run = self.run
        return run.parked or run.state.pause_requested or run.state.interrupted or run.spent_budget() is not None

    def has_room(self) -> bool:
        schedule = self.schedule
        return not schedule.room_is_reserved and len(schedule.in_turn) < self.run.settings.limits.max_parallel

    # What a node may ask for.

    def set_deadline(self, due: float) -> None:
        self.schedule.deadlines[self] = self.run.touch(self.execution).due = due

    def begin_work(self) -> int:
        serial = self.execution.serial = self.run.next_serial()
        self.schedule.working[serial] = self
        return serial

    def start_branch(self, name: str, iterations: Iterations) -> None:
        self.run.remember(name, iterations).region = START
        self._add_branch(name, iterations)

    def drop_branch(self, branch: Host) -> None:
        assert isinstance(branch, Region)
        self.branches.remove(branch)
        self.tally[branch.standing] -= 1

    def cause(self) -> str:
        return self.current.cause() if self.standing == "failed" else "it was cancelled"

    def _add_branch(self, name: str, iterations: Iterations) -> None:
        branch = Region(self.run, self.schedule, name, iterations, self)
        self.branches.append(branch)
        self.tally[branch.standing] += 1

    def _restore(self, node: str) -> None:
        self._go_to(node)
        execution = self.execution
        if execution.due is not None:
            self.schedule.deadlines[self] = execution.due
        if execution.serial is not None:
            self.schedule.working[execution.serial] = self
        for name, iterations in self.current.open_branches():
            self._add_branch(name, iterations)

    def _standing(self) -> Standing:
        if self.at.phase in FOLLOWING and self.tally["paused"] and not self.tally["running"]:
            return "paused"
        return PHASES[self.at.phase].standing

    def _go_to(self, node: str | None) -> None:
        if self.branches:
            self.branches, self.tally = [], Counter()
        if node is None:
            self.behaviour = None
        else:
            definition = self.run.plan.nodes[node]
            self.behaviour = behaviour_of(definition)(self.run, self, definition, self._execution_of(node))

    def _execution_of(self, node: str) -> Execution:
        """The live one in the iterations that the region is in. It is opened if there is none."""
        run, iterations = self.run, self.iterations
        for loop in run.plan.places[node].loops[len(iterations) :]:
            around = run.executions[loop, iterations]
            assert isinstance(around, LoopExecution)
            iterations += (around.count,)
        execution = run.executions.get((node, iterations))
        return execution or run.open(behaviour_of(run.plan.nodes[node]).execution_type, node, iterations)

    def _end_work(self, execution: Execution) -> None:
        if execution.serial is not None:
            del self.schedule.working[execution.serial]
        execution.serial = execution.due = None

    def _update_containers(self) -> None:
        run, phase = self.run, PHASES[self.at.phase]
        status: Status = "running"
        if phase.standing in ENDED:
            status = "failed" if phase.status == "failed" else "aborted"
        for container in self.at.within:
            execution = self._execution_of(container)
            if execution.status in FINAL and execution.status != status:
                execution = run.reopen(execution)
            if isinstance(execution, LoopExecution) and execution.count == 0:
                run.touch(execution).count = 1  # The edge into a loop leads straight into its first iteration.
            run.set_status(execution, status)

    def _update_node(self, behaviour: Behaviour[ir.Node, Execution]) -> None:
        run, phase = self.run, PHASES[self.at.phase]
        if behaviour.execution.status in FINAL and behaviour.execution.status != phase.status:
            behaviour.execution = run.reopen(behaviour.execution)
        execution = run.touch(behaviour.execution)
        if execution.waits and execution.waits[-1][1] is None:
            execution.waits = (*execution.waits[:-1], (execution.waits[-1][0], run.state.clock))
        if phase.status == "paused":
            execution.question = run.next_serial()
            if self.at.phase is not Phase.SUSPENDED:
                execution.waits += ((run.state.clock, None),)
        if phase.standing in ENDED:
            behaviour.on_end()
        has_failed = "failed" in (phase.status, phase.standing)
        run.set_status(execution, phase.status, execution.error if has_failed else None)
