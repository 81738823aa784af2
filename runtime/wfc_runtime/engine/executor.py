"""Everything outside that a run touches. Real runs, scenarios and simulations each have their own."""

from collections.abc import Collection
from typing import Protocol

from wfc_runtime.core.events import CheckFile, FileChecked, Revised
from wfc_runtime.core.state import Stamp
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.engine.requests import Request
from wfc_runtime.messages import Failed, Poll, PollResult, Suspended, Turn, TurnResult, Work
from wfc_runtime.ports import Site, WorkContext


class Executor(Protocol):
    async def take_turn(self, turn: Turn, context: WorkContext) -> TurnResult: ...

    async def poll(self, poll: Poll, context: WorkContext) -> PollResult: ...

    async def check_file(self, check: CheckFile, site: Site) -> FileChecked | Failed: ...

    async def stamp_files(self, paths: Collection[str], site: Site) -> dict[str, Stamp]: ...

    async def admit(self, command: str, work: Work, context: WorkContext) -> Failed | Suspended | None: ...

    async def kill(self, run_id: str, serials: Collection[int] | None) -> int:
        """End the processes of these pieces of work, or of the whole run. Returns how many there were."""

    async def prepare(self, record: StoredRun, request: Request, keep: int) -> tuple[Revised | None, bytes]:
        """The revision and the agents that a request would bring, or `Refusal`. `keep` top-level nodes must stay."""

    def use_agents(self, agents: bytes) -> None:
        """Use these agents from now on."""

    async def announce(self, record: StoredRun) -> None:
        """The run has paused or ended."""
