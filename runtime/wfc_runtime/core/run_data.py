"""A run's data, and what has changed in it since the last commit."""

from collections.abc import Iterable

from wfc_compiler.machine.states import Status
from wfc_runtime.core.events import Command
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.state import Execution, Line, NodeState, RunState, Settings
from wfc_runtime.messages import LogKind


class Changes:
    """To be committed together, before any of `commands` is carried out."""

    __slots__ = ("commands", "entries", "lines", "memories", "purges")

    def __init__(self) -> None:
        self.purges: list[tuple[str, tuple[int, ...]]] = []  # A node, and what its entries' iterations start with.
        self.entries: dict[tuple[str, tuple[int, ...]], Execution] = {}
        self.memories: dict[str, NodeState] = {}
        self.lines: list[Line] = []
        self.commands: list[Command] = []


class RunData:
    def __init__(
        self,
        program: LoadedPlan,
        settings: Settings,
        state: RunState,
        entries: Iterable[Execution] = (),
        memories: Iterable[NodeState] = (),
    ) -> None:
        self.program = program
        self.settings = settings
        self.state = state
        self.entries = {entry.node: entry for entry in entries}  # Only those of the current iterations.
        self.memories = {memory.node: memory for memory in memories}
        self.changes = Changes()

    def take_changes(self) -> Changes:
        changes, self.changes = self.changes, Changes()
        return changes

    def open(self, node: str) -> Execution:
        """A new entry for `node`, in place of any that it has in this iteration."""
        entries, state = self.entries, self.state
        iterations = tuple([entries[loop].count for loop in self.program.places[node].loops])
        count = 1 if self.program.places[node].body else 0
        entry = entries[node] = Execution(node, iterations, started=state.clock, first_line=state.log_size, count=count)
        return entry

    def touch(self, entry: Execution) -> Execution:
        self.changes.entries[entry.node, entry.iterations] = entry
        return entry

    def set_status(self, entry: Execution, status: Status, detail: str | None = None) -> None:
        if entry.status != status:
            entry.status = status
            line = self.log(entry, "status", f"{status}: {detail}" if detail else status)
            entry.ended, entry.last_line = (None, None) if status in ("running", "paused") else (self.state.clock, line)
            self.touch(entry)

    def recall(self, node: str) -> NodeState:
        return self.memories.get(node) or NodeState(node)

    def remember(self, node: str) -> NodeState:
        """The node's memory, to be changed."""
        memory = self.memories[node] = self.changes.memories[node] = self.recall(node)
        return memory

    def forget(self, node: str) -> None:
        """A node that is reset loses its cursor, latch and artifacts."""
        if old := self.memories.get(node):
            kept = NodeState(node, region=old.region, fresh_since=old.fresh_since, unread=old.unread)
            self.memories[node] = self.changes.memories[node] = kept

    def purge(self, nodes: Iterable[str], iterations: tuple[int, ...]) -> None:
        """Delete every entry that these nodes made within `iterations`."""
        doomed = set(nodes)
        self.changes.purges += [(node, iterations) for node in sorted(doomed)]
        for node, at in list(self.changes.entries):
            if node in doomed and at[: len(iterations)] == iterations:
                del self.changes.entries[node, at]

    def log(self, entry: Execution | None, kind: LogKind, text: str) -> int:
        state = self.state
        number = state.log_size
        state.log_size += 1
        node, iterations = (entry.node, entry.iterations) if entry else (None, ())
        self.changes.lines.append(Line(number, state.clock, node, iterations, kind, text))
        return number

    def artifacts(self) -> dict[str, str]:
        """Names and absolute paths; the latest producer of a name wins."""
        producers = sorted((m for m in self.memories.values() if m.artifacts), key=lambda memory: memory.published)
        return {name: path for memory in producers for name, path in memory.artifacts.items()}
