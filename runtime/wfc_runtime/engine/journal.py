"""A run together with its identity, and the journal that keeps it."""

import secrets
from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

from msgspec import Struct, field

from wfc_compiler.errors import ErrorCode, Refusal
from wfc_runtime.core.run import Run
from wfc_runtime.core.run_data import Changes
from wfc_runtime.core.state import Execution, Line
from wfc_runtime.workspace.checkpoints.timeline import Span, Timeline


class StoreError(Refusal):
    """The database could not be read or written. What it held is intact."""

    def __init__(self, message: str) -> None:
        super().__init__(message, code="database_error")


class DataRejected(StoreError):
    """The database works, but would not take what it was given."""


class OutOfSpace(DataRejected):
    pass


class NewerDatabase(StoreError):
    def __init__(self, version: str) -> None:
        super().__init__(f"the run database was written by a newer wfc ({version}); upgrade wfc to open it")


class StoredRun(Struct):
    id: str
    created: float
    run: Run
    agents: bytes = b"{}"  # Its agents and rules, as JSON: looking at a run does not have to import them.
    epoch: int = 0  # Goes up with each owner; 0 until the run is first committed.
    parked_at: float | None = None  # When its last owner left it, still running, for another to take.
    environment: Mapping[str, str] | None = None  # For its programs; None for this process's. Never in the database.
    timeline: Timeline = field(default_factory=Timeline)  # Read only for its owner, and when asked for.
    first_pack: bytes = b""  # Of a remote run: stored along with it as it is created.

    @property
    def home(self) -> str:
        """The workspace that it was launched in, even if it works in a worktree."""
        return self.run.settings.project or self.run.settings.roots[0]


class Outcome(Struct, frozen=True, omit_defaults=True):
    """How a request in the inbox was taken."""

    code: ErrorCode | None = None  # If it was refused.
    message: str = ""


class Commit(Struct):
    record: StoredRun
    changes: Changes
    relaunched: bool  # The plan, the settings or the agents changed too.
    answers: Sequence[tuple[int, Outcome]]  # By ticket.
    hand_over: float | None = None  # When the next owner is needed.
    stop_files: Collection[str] = ()  # With `relaunched`.
    spans: Collection[Span] = ()


class Journal(Protocol):
    """What a driver needs of a store."""

    def commit(self, commits: Sequence[Commit]) -> Collection[str]:
        """Make all of these durable together. Returns the runs left out because they have a newer owner."""

    def lines_of(self, record: StoredRun, execution: Execution) -> Sequence[Line]: ...


def new_run_id() -> str:
    return secrets.token_hex(6)
