"""What a worker serves, and the most that a run may do there."""

import asyncio
import os
import socket
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from wfc_compiler.errors import Refusal
from wfc_runtime.agents.agent_set import AgentSet, Choices
from wfc_runtime.engine.journal import StoredRun, StoreError
from wfc_runtime.messages import Failed, Poll, PollResult, Suspended, Turn, TurnResult, Work
from wfc_runtime.permissions.path_patterns import is_inside
from wfc_runtime.permissions.rules import Rule
from wfc_runtime.permissions.sources import workspace_rules
from wfc_runtime.ports import Agent, WorkContext
from wfc_runtime.service.live import LiveExecutor
from wfc_runtime.store.store import Store
from wfc_runtime.workspace.copies.worktree import worktree_path
from wfc_runtime.workspace.trust import Untrusted, is_trusted


class WorkerScope:
    def __init__(
        self,
        workspaces: Iterable[Path],
        add_dirs: Iterable[Path] = (),
        choices: Choices | None = None,
        *,
        trust: bool = False,
        agents: Mapping[str, Agent] = {},
    ) -> None:
        """Settings are read now, so that no run can widen them by editing its workspace."""
        self.agents = agents
        self._add_dirs = [os.path.realpath(folder) for folder in add_dirs]
        choices = choices or Choices()
        self._ceilings: dict[str, tuple[Rule, ...]] = {}
        for workspace in map(Path.resolve, workspaces):
            if not (trust or is_trusted(workspace)):
                raise Untrusted(workspace)
            own = AgentSet(rules=tuple(workspace_rules(workspace))).allowing(choices.allow, choices.allow_all)
            self._ceilings[str(workspace)] = own.rules
        self.workspaces = tuple(self._ceilings)

    def cap(self, record: StoredRun, crew: AgentSet) -> AgentSet:
        """The run's crew within this worker's rules. Raises `Refusal` if it cannot work here at all."""
        served = (*self.workspaces, *self._add_dirs, os.path.realpath(worktree_path(record.id)))
        for root in record.run.settings.roots:
            if not is_inside(root, served):
                raise Refusal(
                    f"it does not serve the folder {root}, which takes `wfc worker --add-dir`", code="not_permitted"
                )
            if not os.path.isdir(root):
                raise Refusal(
                    f"it has no folder {root}; files reach a worker only by a shared volume", code="missing_workspace"
                )
        return crew.within(self._ceilings[record.home])


class CappedExecutor(LiveExecutor):
    """Work is done by a capped copy of the crew. The run keeps its own, since its next owner has other limits."""

    def __init__(self, record: StoredRun, post: WorkerScope, store: Store) -> None:
        self._record, self._post, self._store = record, post, store
        super().__init__(record.crew, post.agents)

    def employ(self, crew: bytes) -> None:
        super().employ(crew)
        self._capped: LiveExecutor | Suspended
        try:
            capped = self._post.cap(self._record, self._crew)
            self._capped = LiveExecutor(msgspec.json.encode(capped), self._post.agents)
        except Refusal as refusal:
            self._capped = Suspended("provider", f"the worker on {socket.gethostname()} cannot go on: {refusal}")

    async def take_turn(self, turn: Turn, context: WorkContext) -> TurnResult:
        await self._confirm_claim()
        return self._capped if isinstance(self._capped, Suspended) else await self._capped.take_turn(turn, context)

    async def poll(self, poll: Poll, context: WorkContext) -> PollResult:
        await self._confirm_claim()
        return self._capped if isinstance(self._capped, Suspended) else await self._capped.poll(poll, context)

    async def admit(self, command: str, work: Work, context: WorkContext) -> Failed | Suspended | None:
        return self._capped if isinstance(self._capped, Suspended) else await self._capped.admit(command, work, context)

    async def _confirm_claim(self) -> None:
        """If the worker froze after it committed this work's start, another may have done the work since."""
        try:
            self._store.check_locks()
        except StoreError:
            await asyncio.Event().wait()  # Until the owner finds the same and cancels it. Raising would fail the step.
