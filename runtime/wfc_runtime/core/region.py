"""The model that a machine drives: one method for each guard and action named in `wfc_compiler.machine.tables`.

Guards only look and actions only act. What comes next is for the machine's edges to say.
"""

import json
from collections import Counter
from typing import TYPE_CHECKING, Any, cast

from wfc_compiler import ir
from wfc_compiler.machine.states import ENDED, PHASES, ROOT, Standing
from wfc_runtime.core import work
from wfc_runtime.core.events import Stop
from wfc_runtime.core.state import Execution
from wfc_runtime.core.values import Unresolved, holds
from wfc_runtime.messages import DEFAULT_POLL_SECONDS

if TYPE_CHECKING:
    from wfc_runtime.core.run import Run

BACKOFF_SECONDS = (1, 3, 9)


class Region:
    def __init__(self, run: "Run", name: str, state: str, parent: "Region | None") -> None:
        self.run = run
        self.name = name
        self.parent = parent
        self.state = state  # The machine sets this.
        self.at = run.program.states[state]
        self.standing: Standing = PHASES[self.at.phase].standing
        self.branches: list[Region] = []  # Of the parallel that the region is at.
        self.tally: Counter[Standing] = Counter()
        self.retry_target: str | None = None

    @property
    def entry(self) -> Execution:
        return self.run.entries[cast(str, self.at.node)]

    @property
    def node(self) -> Any:
        """The IR of the current node. The plan's loader has made sure that guards and actions suit its type."""
        return self.run.program.nodes[cast(str, self.at.node)]

    def takes(self, trigger: str) -> bool:
        event = self.run.program.machine(self.name).events.get(trigger)
        return event is not None and self.state in event.transitions

    def fire(self, trigger: str) -> bool:
        """Take the first edge for `trigger` whose guards pass, if there is one."""
        event = self.run.program.machine(self.name).events.get(trigger)
        left = self.at
        moved = event is not None and self.state in event.transitions and event.trigger(self)
        if moved and self.run.observer:
            self.run.observer(self, left, trigger)
        return moved

    def could_proceed(self) -> bool:
        edges = self.run.program.machine(self.name).events["proceed"].transitions[self.state]
        return any(all(getattr(self, str(g.func))() == g.target for g in edge.conditions) for edge in edges)

    def arrive(self) -> None:
        """Bring the run's entries into line with the state just entered."""
        run, left = self.run, self.at
        at = self.at = run.program.states[self.state]
        phase = PHASES[at.phase]
        if self.name == ROOT:
            run.state.root = at.name
        else:
            run.remember(self.name).region = at.name
        if at.within != left.within or phase.standing in ENDED or self.standing in ENDED:
            self._update_containers(left.within)
        if at.node is not None:
            entry = run.entries.get(at.node)
            if entry is None or (entry.status == "completed" and phase.status != "completed"):
                entry = run.open(at.node)
            entry.due = None
            if at.phase != "stopping":
                entry.serial = None
            if entry.replies and phase.standing in ENDED:
                run.remember(at.node).unread += entry.replies
                entry.replies = ()
            run.set_status(run.touch(entry), phase.status, entry.error if phase.standing == "failed" else None)
        run.track(self, left)
        self.restand()

    def restand(self) -> None:
        """Tell the join above if this region now counts differently in it."""
        standing = PHASES[self.at.phase].standing
        if self.at.phase == "joining" and self.tally["paused"] and not self.tally["running"]:
            standing = "paused"
        if standing != self.standing:
            if self.parent:
                self.parent.tally[self.standing] -= 1
                self.parent.tally[standing] += 1
                self.parent.review()
            self.standing = standing

    def adopt(self, branches: "list[Region]") -> None:
        self.branches = branches
        self.tally = Counter(branch.standing for branch in branches)

    def _update_containers(self, left: tuple[str, ...]) -> None:
        run, at = self.run, self.at
        for container in left:
            if container not in at.within and container != at.node:  # Only an edited edge jumps out like this.
                run.set_status(run.entries[container], "completed")
        ended = PHASES[at.phase].standing in ENDED
        for container in at.within:
            entry = run.entries.get(container)
            if entry is None or entry.status == "completed":
                entry = run.open(container)
            run.set_status(entry, ("failed" if at.phase == "failed" else "aborted") if ended else "running")

    def _fail(self, error: Unresolved) -> None:
        self.entry.error = str(error)
        self.run.agenda.appendleft((self, "failed"))

    # Any node.

    def held(self) -> bool:
        run = self.run
        return run.parked or run.state.pause_requested or run.state.interrupted or run.spent_budget() is not None

    def stop_work(self) -> None:
        if self.entry.serial is not None:
            self.run.changes.commands.append(Stop(self.entry.node, self.entry.serial))
        else:
            self.run.agenda.append((self, "stopped"))

    def reset(self) -> None:
        self.run.forget(self.entry.node)
        self.run.open(self.entry.node)

    # Steps.

    def may_take_turn(self) -> bool:
        run = self.run
        # A turn that was cut short has been paid for, so that a crash does not eat into the budget.
        paid = self.at.phase == "ready" and self.entry.text is not None
        return run.has_room() and not run.parked and not run.state.interrupted and (paid or not run.spent_budget())

    def signalled_error(self) -> bool:
        return self.entry.signal == "error"

    def wants_input(self) -> bool:
        entry = self.entry
        return entry.asked and entry.signal != "success"

    def has_reply(self) -> bool:
        return bool(self.entry.replies)

    def has_attempts_left(self) -> bool:
        return self.entry.faults <= len(BACKOFF_SECONDS)

    def start_turn(self) -> None:
        try:
            self.run.changes.commands.append(work.next_turn(self.run, self.node, self.entry))
        except Unresolved as error:
            self._fail(error)

    def set_backoff(self) -> None:
        self.run.set_deadline(
            self, self.run.state.clock + BACKOFF_SECONDS[min(self.entry.faults, len(BACKOFF_SECONDS)) - 1]
        )

    def publish(self) -> None:
        run, entry = self.run, self.entry
        run.state.steps += 1
        if not self.node.capture_output:
            entry.output = entry.output_line = None
        if entry.artifacts:
            memory = run.remember(entry.node)
            memory.artifacts, memory.published = entry.artifacts, run.state.steps

    # Watches.

    def idle_too_long(self) -> bool:
        return bool(self.run.state.clock >= self.entry.started + self.node.idle_timeout)

    def start_poll(self) -> None:
        try:
            self.run.changes.commands.append(work.next_poll(self.run, self.node, self.entry))
        except Unresolved as error:
            self._fail(error)

    def set_next_poll(self, wait: float = 0) -> None:
        watch = self.node
        due = self.run.state.clock + max(wait, watch.data.get("pollIntervalSec", DEFAULT_POLL_SECONDS))
        self.run.set_deadline(self, min(due, self.entry.started + watch.idle_timeout) if watch.idle_timeout else due)

    def latch(self) -> None:
        self.run.remember(self.entry.node).latched = True

    def time_out(self) -> None:
        self.latch()
        self.run.remember(self.entry.node).timed_out += 1
        self.run.set_output(
            self.entry, json.dumps({"outcome": "idle-timeout", "idleTimeoutSec": self.node.idle_timeout})
        )

    # Loops, and steps with a `completion`.

    def start_check(self) -> None:
        run, entry, condition = self.run, self.entry, ir.condition_of(self.node)
        try:
            if entry.overridden:
                matched = entry.signal == "success"
            elif condition and condition.file:
                return run.changes.commands.append(work.next_check(run, condition.file, entry))
            else:
                matched = condition is not None and holds(run, entry, condition)
        except Unresolved as error:
            return self._fail(error)
        return run.agenda.appendleft((self, "matched" if matched else "unmatched"))

    def below_cap(self) -> bool:
        return bool(self.entry.count < self.node.max_iterations + self.entry.extra)

    def next_iteration(self) -> None:
        self.run.touch(self.entry).count += 1
        for node in self.run.program.places[self.entry.node].body:
            self.run.entries.pop(node, None)

    def meet_condition(self) -> None:
        if self.entry.checked_at:
            self.run.remember(self.entry.node).fresh_since = self.entry.checked_at

    def waive_condition(self) -> None:
        self.meet_condition()
        self.run.remember(self.entry.node).waived += self.node.until is not None

    def reach_cap(self) -> None:
        loop = self.node
        if loop.on_max_iterations == "abort":
            self.entry.error = f"reached its cap of {self.entry.count} iterations"
        elif loop.on_max_iterations == "continue":
            self.meet_condition()
        if loop.until:
            self.run.remember(loop.id).capped += 1

    def restart(self) -> None:
        body = self.run.program.places[self.entry.node].body
        self.run.purge(body, self.entry.iterations)
        for node in body:
            self.run.forget(node)
            self.run.entries.pop(node, None)
        self.reset()
        self.entry.count = 0

    # Parallels.

    def all_completed(self) -> bool:
        return self.tally["completed"] == len(self.branches)

    def any_completed(self) -> bool:
        return self.tally["completed"] > 0

    def any_failed(self) -> bool:
        return self.tally["failed"] > 0

    def any_running(self) -> bool:
        return self.tally["running"] > 0

    def all_ended(self) -> bool:
        return not self.tally["running"] and not self.tally["paused"]

    def fork(self) -> None:
        if not self.entry.count:
            self.entry.count = 1
            self.adopt([self.run.start_region(branch.id, self) for branch in self.node.children])
        self.entry.error = None
        self.review()

    def review(self) -> None:
        self.run.agenda.append((self, "branch"))

    def cancel_branches(self) -> None:
        self.run.agenda.extend((branch, "cancel") for branch in self.branches)

    def blame_branches(self) -> None:
        failed = [repr(branch.name) for branch in self.branches if branch.standing == "failed"]
        self.entry.error = f"{', '.join(failed)} did not complete" if failed else "it has no branch that could complete"

    def retry_chosen_branches(self, *, every: bool = False) -> None:
        """Cancelled branches always go again; failed ones if they hold the target, or are inside it."""
        target = self.retry_target
        path = [] if target is None else self.run.program.ancestors(target)
        if target in (self.at.node, *self.at.within):
            target = None
        for branch in self.branches:
            if target is None or branch.name in path or branch.standing == "cancelled":
                branch.retry_target = target
            elif every:
                branch.retry_target = None
            else:
                continue
            self.run.agenda.append((branch, "retry"))

    def retry_every_branch(self) -> None:
        # Under `all`, a branch left failed would cancel the retried one again.
        self.retry_chosen_branches(every=True)
