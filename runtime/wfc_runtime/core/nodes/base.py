"""What every kind of node has, and what it may ask of the region that it runs in."""

from collections import Counter
from collections.abc import Sequence
from typing import Generic, Protocol, TypedDict, TypeVar

from wfc_compiler import ir
from wfc_compiler.machine.states import Standing, State
from wfc_compiler.nodes.rows import Trigger
from wfc_runtime.core.events import Result, Stop
from wfc_runtime.core.node_ref import NodeRef
from wfc_runtime.core.run_data import RunData
from wfc_runtime.core.state import Execution, Iterations, NodeState, Pause, PauseReason
from wfc_runtime.core.values import Unresolved, evaluate

N = TypeVar("N", bound=ir.Node)
E = TypeVar("E", bound=Execution)


class Host(Protocol):
    """A region, as a node sees it."""

    name: str
    iterations: Iterations  # Of the loops around the region.
    at: State
    standing: Standing
    tally: Counter[Standing]  # Of its branches.
    retry_target: NodeRef | None

    @property
    def branches(self) -> "Sequence[Host]": ...

    def takes(self, trigger: Trigger) -> bool: ...

    def fire(self, trigger: Trigger) -> bool:
        """Move now. Not for guards and actions, which run in the middle of a move."""

    def post(self, trigger: Trigger, *, first: bool = False) -> None:
        """Have `trigger` fired once the move under way is over."""

    def held(self) -> bool: ...

    def has_room(self) -> bool: ...

    def set_deadline(self, due: float) -> None: ...

    def begin_work(self) -> int:
        """The serial for a piece of work, whose reports will come to the current node."""

    def start_branch(self, name: str, iterations: Iterations) -> None: ...

    def drop_branch(self, branch: "Host") -> None:
        """Forget one that has ended."""

    def cause(self) -> str:
        """Why it ended without completing."""


class WorkFields(TypedDict):
    """What every piece of work carries."""

    node: str
    iterations: Iterations
    attempt: int
    serial: int
    folder: str


class Behaviour(Generic[N, E]):
    """One execution at work. A kind adds a method for each guard and action that its rows name.

    Guards only look and actions only act. What comes next is for the machine's edges to say.
    """

    execution_type: type[E]

    def __init__(self, run: RunData, region: Host, node: N, execution: E) -> None:
        self.run = run
        self.region = region
        self.node = node
        self.execution = execution

    def take(self, result: Result) -> None:
        """Record how its work ended, and fire the trigger that this amounts to."""
        raise TypeError(f"a {ir.kind_of(self.node)} has no work that ends in {result!r}")

    def pause(self) -> Pause | None:
        """Why it waits, if it does."""
        return None

    def on_end(self) -> None:
        """Its region has ended here: it failed or was cancelled."""

    def cause(self) -> str:
        """Why it failed, for whatever is around it."""
        return f"{self.node.id!r}: {self.execution.error}"

    def owes_cleanup(self) -> bool:
        """Whether a cancel would leave it something to run."""
        return False

    def open_branches(self) -> list[tuple[str, Iterations]]:
        """The regions that it has started, to be restored with the run."""
        return []

    # For the kinds' own use.

    def recall(self) -> NodeState:
        return self.run.recall(self.node.id, self.execution.iterations)

    def remember(self) -> NodeState:
        return self.run.remember(self.node.id, self.execution.iterations)

    def paused(self, reason: PauseReason, message: str) -> Pause:
        execution = self.execution
        return Pause(execution.node, reason, message, execution.iterations, execution.attempt, execution.question)

    def begin_work(self) -> WorkFields:
        execution = self.execution
        return {
            "node": execution.node,
            "iterations": execution.iterations,
            "attempt": execution.attempt,
            "serial": self.region.begin_work(),
            "folder": self.run.folder_of(execution),
        }

    def fail(self, error: str | Unresolved) -> None:
        """From within an action."""
        self.execution.error = str(error)
        self.execution.missing = error.reference if isinstance(error, Unresolved) else None
        self.region.post(Trigger.FAILED, first=True)

    # The guards and actions of any node.

    def can_decide(self) -> bool:
        return not isinstance(self._when(), Unresolved)

    def is_wanted(self) -> bool:
        return self._when() is True

    def blame_condition(self) -> None:
        why = self._when()
        assert isinstance(why, Unresolved)
        self.execution.error, self.execution.missing = str(why), why.reference

    def begin(self) -> None:
        self.run.begin(self.execution)

    def stop_work(self) -> None:
        if self.execution.serial is None:
            self.region.post(Trigger.STOPPED)
        else:
            self.run.changes.commands.append(Stop(self.node.id, self.execution.serial))

    def reset(self) -> None:
        """Go on as a fresh attempt."""
        self.run.forget(self.node.id, self.execution.iterations)
        self.execution = self.run.open(self.execution_type, self.node.id, self.execution.iterations)

    def _when(self) -> bool | Unresolved:
        try:
            return self.node.when is None or bool(evaluate(self.run, self.execution, self.node.when))
        except Unresolved as error:
            return error
