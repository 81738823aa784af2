"""What a driver needs of whatever takes its run's checkpoints."""

from collections.abc import Collection, Coroutine
from typing import Any, Protocol

from wfc_runtime.core.events import Conflicted, Fork, Forked, Merge, Merged
from wfc_runtime.core.state import FileSummary
from wfc_runtime.messages import Failed, Suspended, Work
from wfc_runtime.ports import WorkContext
from wfc_runtime.workspace.checkpoints.timeline import Span


class Recorder(Protocol):
    """It puts spans in the run's timeline, and they are stored with the next commit."""

    summary: FileSummary | None

    async def prepare(self, work: Work, context: WorkContext) -> Failed | Suspended | None:
        """See that the work's folder is there. None if it is; otherwise what the work should return."""

    async def begin(self, work: Work, context: WorkContext) -> Span | None:
        """None for work that owns no changes."""

    async def end(self, serials: Collection[int], context: WorkContext | None = None) -> None:
        """These pieces of work have ended, or have been stopped."""

    async def recover(self) -> None:
        """Close the spans that the run's last owner left open."""

    async def fork(self, work: Fork) -> Forked: ...

    async def merge(self, work: Merge) -> Merged | Conflicted: ...

    def tidy(self) -> Coroutine[Any, Any, None] | None:
        """What clears away the copies that the run has no more use for, if there are any."""

    def is_summary_stale(self) -> bool: ...

    async def summarise(self) -> None: ...

    def close(self) -> None: ...
