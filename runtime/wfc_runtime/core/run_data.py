"""A run's data, and what has changed in it since the last commit."""

from collections.abc import Iterable
from typing import TypeVar

from msgspec.structs import replace

from wfc_compiler.machine.states import Status
from wfc_runtime.core.events import Command
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.log import LogEvent, Parts, StatusChanged
from wfc_runtime.core.state import (
    CAVEAT_PLACES,
    FINAL,
    Caveat,
    CaveatKind,
    Execution,
    Iterations,
    Line,
    LoopExecution,
    NodeState,
    Restart,
    RunState,
    Settings,
)
from wfc_runtime.messages import LogKind, Work

E = TypeVar("E", bound=Execution)


class Changes:
    """To be committed together, before any of `commands` is carried out."""

    __slots__ = ("commands", "executions", "lines", "node_states", "parts")

    def __init__(self) -> None:
        self.executions: dict[tuple[str, Iterations, int], Execution] = {}
        self.node_states: dict[tuple[str, Iterations], NodeState] = {}
        self.lines: list[Line] = []
        self.parts: dict[int, Parts] = {}  # By number, for each line that quotes earlier ones.
        self.commands: list[Command] = []


class RunData:
    def __init__(
        self,
        plan: LoadedPlan,
        settings: Settings,
        state: RunState,
        executions: Iterable[Execution] = (),
        node_states: Iterable[NodeState] = (),
    ) -> None:
        self.plan = plan
        self.settings = settings
        self.state = state
        self.executions = {(each.node, each.iterations): each for each in executions}  # Only the live ones.
        self.node_states = {(each.node, each.item): each for each in node_states}
        self.changes = Changes()
        self.parked = False  # No work may start here; another process is to drive the run.

    def take_changes(self) -> Changes:
        changes, self.changes = self.changes, Changes()
        return changes

    def next_serial(self) -> int:
        self.state.serial += 1
        return self.state.serial

    def spent_budget(self) -> str | None:
        """The name of a limit that the run has reached."""
        limits, state = self.settings.limits, self.state
        if state.cancelled:  # Only `finally` is left to run, and it always does.
            return None
        if limits.max_turns is not None and state.turns >= limits.max_turns:
            return "max_turns"
        if limits.max_time is not None and state.seconds >= limits.max_time:
            return "max_time"
        if limits.max_tokens is not None and state.usage.tokens >= limits.max_tokens:
            return "max_tokens"
        if limits.max_cost is not None and (state.usage.cost >= limits.max_cost or state.usage.unpriced):
            return "max_cost"
        return None

    # Finding executions.

    def find(self, node: str, reader: Execution | None = None, *, last_of: str | None = None) -> Execution | None:
        """The execution of `node` that `reader` sees: in the reader's own iterations, and otherwise the latest.

        With `last_of`, it is the one in that loop's previous iteration.
        """
        iterations = self.locate(self.plan.places[node].loops, reader, last_of)
        return None if iterations is None else self.executions.get((node, iterations))

    def locate(self, loops: Iterable[str], reader: Execution | None, last_of: str | None = None) -> Iterations | None:
        """The iterations of these nested loops that `reader` sees, or None if one of them has not begun."""
        own: dict[str, int] = {}
        if reader is not None:
            # Only an item of a forEach has a number for its own node.
            own = dict(zip((*self.plan.places[reader.node].loops, reader.node), reader.iterations, strict=False))
        iterations: Iterations = ()
        for loop in loops:
            if loop in own:
                count = own[loop]
            elif isinstance(execution := self.executions.get((loop, iterations)), LoopExecution):
                count = execution.count
            else:
                return None
            iterations += (count - 1 if loop == last_of else count,)
        return iterations

    def execution_of(self, work: Work) -> Execution:
        return self.executions[work.node, work.iterations]

    def folder_of(self, execution: Execution) -> str:
        """Where it works, and what its relative paths start from."""
        region, checkpoints = self.plan.isolated_in.get(execution.node), self.settings.checkpoints
        copy = region and self.recall(region, execution.iterations[: len(self.plan.places[region].loops)]).copy
        return checkpoints.folder_of(copy) if checkpoints and copy else self.settings.roots[0]

    # Changing executions.

    def open(self, kind: type[E], node: str, iterations: Iterations) -> E:
        """A fresh attempt, which takes the place of any live one."""
        return self._add(kind(node, iterations, started=self.state.clock, first_line=self.state.log_size))

    def reopen(self, ended: E) -> E:
        """A further attempt that goes on from where `ended` stopped."""
        return self._add(replace(ended, status="pending", error=None, missing=None, waits=()))

    def begin(self, pending: Execution) -> None:
        """It was opened some time before its turn came."""
        pending.started, pending.first_line = self.state.clock, self.state.log_size

    def touch(self, execution: E) -> E:
        """Have it stored with the next commit."""
        self.changes.executions[execution.node, execution.iterations, execution.attempt] = execution
        return execution

    def set_status(self, execution: Execution, status: Status, detail: str | None = None) -> None:
        if execution.status == status:
            return
        execution.status = status
        line = self.log(execution, "status", f"{status}: {detail}" if detail else status, StatusChanged(status))
        if status in FINAL or status == "skipped":
            execution.ended, execution.last_line = self.state.clock, line
        else:
            execution.ended, execution.last_line = None, None
        self.touch(execution)

    def retire(self, nodes: Iterable[str], iterations: Iterations) -> None:
        """Drop what these nodes did in `iterations`, and in the loops among them. It stays in the store."""
        for node in nodes:
            execution = self.executions.pop((node, iterations), None)
            if execution is None:
                continue
            self.touch(execution).live = False
            if isinstance(execution, LoopExecution):
                for count in range(1, execution.length + 1):
                    self.retire((node, *self.plan.places[node].body), (*iterations, count))

    def first_attempt(self, node: str, iterations: Iterations) -> int:
        """Attempts with a lower number are from before a container around the node began again."""
        kept = self.node_states.get((node, ()))
        for restart in reversed(kept.restarts if kept else ()):
            if iterations[: len(restart.within)] == restart.within:
                return restart.first_attempt
        return 1

    def _add(self, execution: E) -> E:
        node, iterations = execution.node, execution.iterations
        if earlier := self.executions.get((node, iterations)):
            self.touch(earlier).live = False
            execution.attempt = earlier.attempt + 1
        else:
            execution.attempt = self.first_attempt(node, iterations)
        if execution.attempt > 1:
            kept = self.remember(node, ())
            kept.last_attempt = max(kept.last_attempt, execution.attempt)
        self.executions[node, iterations] = execution
        return execution

    # What outlives an iteration.

    def recall(self, node: str, iterations: Iterations = ()) -> NodeState:
        item = self._item(node, iterations)
        return self.node_states.get((node, item)) or NodeState(node, item)

    def recall_for(self, reader: Execution, node: str) -> NodeState:
        """What `reader` sees of another node's state."""
        loops = self.plan.places[node].loops[: self.plan.item_depths[node]]
        return self.recall(node, self.locate(loops, reader) or ())

    def remember(self, node: str, iterations: Iterations) -> NodeState:
        """The node's state, to be changed."""
        return self._keep(self.recall(node, iterations))

    def forget(self, node: str, iterations: Iterations) -> None:
        """A node that is reset loses its cursor, latch and artifacts."""
        if old := self.node_states.get((node, self._item(node, iterations))):
            unread = tuple(caveat for caveat in old.caveats if caveat.kind == "unread")
            self._keep(replace(old, cursor=None, latched=False, artifacts={}, verdict=None, caveats=unread))

    def restart(self, nodes: Iterable[str], within: Iterations) -> None:
        """Have these nodes start afresh in `within`, as further attempts."""
        nodes = dict.fromkeys(nodes)
        for node, item in list(self.node_states):
            if node in nodes and item[: len(within)] == within[: len(item)]:
                self.forget(node, item)
        for node in nodes:
            kept = self.remember(node, ())
            kept.restarts += (Restart(within, kept.last_attempt + 1),)

    def add_caveat(self, execution: Execution, kind: CaveatKind, detail: str = "", rule: str | None = None) -> None:
        kept = self.remember(execution.node, execution.iterations)
        caveats = {(caveat.kind, caveat.detail): caveat for caveat in kept.caveats}
        before = caveats.get((kind, detail), Caveat(kind, detail, times=0))
        places = (*before.places, execution.iterations)[:CAVEAT_PLACES]
        caveats[kind, detail] = Caveat(kind, detail, before.times + 1, places, rule)
        kept.caveats = tuple(caveats.values())

    def artifacts(self) -> dict[str, str]:
        """Names and absolute paths; the latest producer of a name wins."""
        producers = [kept for kept in self.node_states.values() if kept.artifacts]
        producers.sort(key=lambda kept: kept.published)
        return {name: path for kept in producers for name, path in kept.artifacts.items()}

    def _item(self, node: str, iterations: Iterations) -> Iterations:
        is_an_item = len(iterations) > len(self.plan.places[node].loops)
        return iterations if is_an_item else iterations[: self.plan.item_depths[node]]

    def _keep(self, kept: NodeState) -> NodeState:
        self.node_states[kept.node, kept.item] = self.changes.node_states[kept.node, kept.item] = kept
        return kept

    # The log.

    def log(self, execution: Execution | None, kind: LogKind, text: str, event: LogEvent | None = None) -> int:
        """Returns the line's number."""
        state = self.state
        number = state.log_size
        state.log_size += 1
        if execution is None:
            line = Line(number, state.clock, None, (), kind, text, event=event)
        else:
            line = Line(number, state.clock, execution.node, execution.iterations, kind, text, execution.attempt, event)
        self.changes.lines.append(line)
        return number
