"""What the driver expects of agents and watch handlers, and what it offers them."""

from collections.abc import Callable, Collection, Coroutine, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal, Protocol

from msgspec import Struct

from wfc_runtime.messages import (
    Access,
    Answer,
    Failed,
    LogKind,
    NextStep,
    Poll,
    PollResult,
    Severity,
    Suspended,
    Turn,
    TurnResult,
)
from wfc_runtime.system.processes import Spawner


class Site(Struct, frozen=True):
    """Where a run works."""

    run_id: str
    roots: tuple[str, ...]  # Absolute, with links resolved. The first is the workspace.
    turn_timeout: float | None = None  # Seconds, for a step with no timeout of its own.
    max_parallel: int = 1

    @property
    def workspace(self) -> str:
        return self.roots[0]


class WorkContext(Protocol):
    """A piece of work's line to its run. Each coroutine returns once its effect is committed."""

    @property
    def site(self) -> Site: ...

    @property
    def spawner(self) -> Spawner:
        """Starts the work's processes, with the run's environment."""

    @property
    def checkpointed(self) -> bool:
        """Whether the files as they were before this turn are safe in a checkpoint."""

    def log_outside(self, command: str) -> None:
        """Note that an agent runs this outside the sandbox, where going back may not undo all that it does."""

    def log(self, kind: LogKind, text: str) -> None:
        """Add to the node's transcript."""

    def untimed(self) -> AbstractContextManager[None]:
        """Time spent in this does not count toward the work's timeout."""

    async def ask(self, access: Access) -> Answer | None:
        """Ask the person at the terminal, with the turn's timeout stopped. None if nobody is there."""

    async def spend(self, answer: Answer) -> None:
        """Forget an answer that covered a single call."""

    async def note_refusal(self, access: Access, reason: str) -> None:
        """Record for the summary that the step went without this, and that no person chose so."""

    def note_block(self, reason: str, rule: str | None) -> None:
        """Record for the summary what the sandbox kept a command from, with the rule that would open it."""

    async def admit(self, command: str) -> Failed | Suspended | None:
        """None if the run's rules let this node start the program; otherwise what the work should return."""

    async def signal(self, severity: Severity, message: str) -> None:
        """`send_message`."""

    async def keep_session(self, session: str) -> None:
        """Record the agent session. Call it just before sending the text: later attempts assume that it arrived."""

    async def transcript(self) -> Sequence[tuple[LogKind, str]]:
        """What this step has logged so far, for an agent session that cannot be loaded."""

    def next_steps(self, programs: Collection[str]) -> Sequence[NextStep]:
        """Those that may come next, looking past `run` nodes and the steps of these agents."""

    def before_leaving(self, close: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Have this called, once, before this process stops driving the run: at a pause, its end or a hand-over."""

    async def replace_remaining(self, steps: Sequence[Any], permitted: tuple[str, ...] | None = ()) -> None:
        """Replace the top-level nodes that have not started. Raises `Refusal` with the diagnostics.

        Raises `NeedsPermission` if it would weaken a gate in a way that is not `permitted`, or if that is None.
        """

    async def set_status(self, status: Literal["completed", "failed", "paused"], message: str) -> None:
        """Decide how the step ends, whatever its `completion` says."""


class Agent(Protocol):
    async def take_turn(self, turn: Turn, context: WorkContext) -> TurnResult:
        """If cancelled, the driver stops every process that the turn started."""


class Handler(Protocol):
    async def poll(self, poll: Poll, context: WorkContext) -> PollResult: ...
