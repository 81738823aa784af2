"""What one make of agent reveals about a prompt's progress, beyond what the protocol defines."""

from collections.abc import Collection
from typing import TYPE_CHECKING, TypeAlias

from msgspec import Struct

from wfc_runtime.messages import Usage

if TYPE_CHECKING:  # The SDK takes most of a second to import, so only `acp/client.py` does that.
    from acp import schema

# The updates that wfc acts on. Their `session_update` tells them apart.
Update: TypeAlias = """(
    schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.UserMessageChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.UsageUpdate
    | schema.SessionInfoUpdate
    | schema.SessionUpdateNotice
)"""


class Wait(Struct, frozen=True):
    """The agent is sitting out its provider's rate limit."""

    reason: str
    until: float  # Seconds since the epoch.


class Inspector:
    def __init__(self, session: str) -> None:
        self.session = session
        self.provider_failed = False  # The prompt got no proper reply, even if it ended normally.

    def observe(self, update: Update) -> None:
        """Told of each update, in order."""

    def starts_over(self, update: Update) -> bool:
        """Whether this update withdraws the message so far."""
        return False

    async def current_wait(self) -> Wait | None:
        return None

    async def asides(self) -> Collection[str]:
        """The ids of recent messages that were addressed to the agent's own housekeeping, and not to the task."""
        return ()

    async def session_usage(self) -> Usage | None:
        """The session's use so far, where ACP understates it."""
        return None
