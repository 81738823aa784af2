"""What a driver needs of whatever takes its run's checkpoints."""

from collections.abc import Collection
from typing import Protocol

from wfc_runtime.core.state import FileSummary
from wfc_runtime.messages import Work
from wfc_runtime.ports import WorkContext
from wfc_runtime.workspace.checkpoints.timeline import Span


class Recorder(Protocol):
    """It puts spans in the run's timeline, and they are stored with the next commit."""

    summary: FileSummary | None

    async def begin(self, work: Work, context: WorkContext) -> Span | None:
        """None for work that owns no changes."""

    async def end(self, serials: Collection[int], context: WorkContext | None = None) -> None:
        """These pieces of work have ended, or have been stopped."""

    async def recover(self) -> None:
        """Close the spans that the run's last owner left open."""

    def is_summary_stale(self) -> bool: ...

    async def summarise(self) -> None: ...

    def close(self) -> None: ...
