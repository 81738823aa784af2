"""A run as lists show it, which is read from its row alone."""

from msgspec import Struct

from wfc_runtime.core.state import Pause, RunStatus


class Listing(Struct):
    id: str
    recipe: str
    status: RunStatus
    label: str
    workspace: str
    created: float
    updated: float
    lines: int  # The size of its log, which grows with every change that can be seen.
    seconds: float
    tokens: int
    cost: float
    has_caveats: bool  # As of when it last came to rest.
    pauses: tuple[Pause, ...]  # Each with the start of its message. A run can have some while it is running.
    dry: bool

    @property
    def outcome(self) -> str:
        return "completed with caveats" if self.status == "completed" and self.has_caveats else self.status
