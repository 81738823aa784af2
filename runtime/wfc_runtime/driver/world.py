"""Everything outside that a run touches. Real runs, scenarios and simulations each have their own."""

from collections.abc import Collection
from typing import Protocol

from wfc_runtime.core.events import Revised
from wfc_runtime.messages import Failed, Poll, PollResult, Suspended, Turn, TurnResult, Work
from wfc_runtime.ports import Link
from wfc_runtime.record import Record
from wfc_runtime.requests import Request


class World(Protocol):
    async def take_turn(self, turn: Turn, link: Link) -> TurnResult: ...

    async def poll(self, poll: Poll, link: Link) -> PollResult: ...

    async def admit(self, command: str, work: Work, link: Link) -> Failed | Suspended | None: ...

    async def kill(self, run_id: str, serials: Collection[int] | None) -> None:
        """End the processes of these pieces of work, or of the whole run."""

    async def prepare(self, record: Record, request: Request, keep: int) -> tuple[Revised | None, bytes]:
        """The revision and the crew that a request would bring, or `Refusal`. `keep` top-level nodes must stay."""

    def employ(self, crew: bytes) -> None:
        """Use this crew from now on."""

    def changed_files(self, record: Record) -> tuple[str, ...] | None: ...

    async def announce(self, record: Record) -> None:
        """The run has paused or ended."""
