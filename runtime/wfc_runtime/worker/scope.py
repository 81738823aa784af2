"""What a worker serves, and the most that a run may do there."""

import os
import socket
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec
from msgspec.structs import replace

from wfc_compiler.errors import Refusal
from wfc_runtime.agents.agent_set import AgentSet, Choices
from wfc_runtime.config import load_config
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.messages import Failed, Poll, PollResult, Suspended, Turn, TurnResult, Work
from wfc_runtime.permissions.path_patterns import is_inside
from wfc_runtime.permissions.sources import workspace_rules
from wfc_runtime.ports import Agent, WorkContext
from wfc_runtime.sandbox.settings import load_sandbox_settings
from wfc_runtime.service.live import LiveExecutor
from wfc_runtime.store.queue import place_of, place_of_repository
from wfc_runtime.store.store import Store
from wfc_runtime.worker.claims import confirm_claim
from wfc_runtime.worker.clones import Clone
from wfc_runtime.workspace.copies.worktree import worktree_path
from wfc_runtime.workspace.trust import Untrusted, is_trusted


class OwnSettings:
    """A worker's, for one workspace or repository. They are read at its start, so that no run can widen them."""

    def __init__(self, folder: Path, choices: Choices) -> None:
        self.folder, self.config = folder, load_config(folder)
        self._sandbox = load_sandbox_settings(folder)
        self._rules = AgentSet(rules=tuple(workspace_rules(folder))).allowing(choices.allow, choices.allow_all).rules

    def cap(self, agents: AgentSet) -> AgentSet:
        """The sandbox opens what the worker's settings say, since it is the worker's files that it guards."""
        return replace(agents, sandbox=agents.sandbox and self._sandbox).within(self._rules)


class WorkerScope:
    def __init__(
        self,
        workspaces: Iterable[Path],
        add_dirs: Iterable[Path] = (),
        choices: Choices | None = None,
        *,
        clones: Iterable[Clone] = (),
        trust: bool = False,
        agents: Mapping[str, Agent] = {},
    ) -> None:
        self.agents = agents
        self.clones = {place_of_repository(clone.name): clone for clone in clones}
        self._workspaces = [str(folder.resolve()) for folder in workspaces]
        self._add_dirs = [os.path.realpath(folder) for folder in add_dirs]
        folders = {workspace: Path(workspace) for workspace in self._workspaces}
        for folder in folders.values():
            if not (trust or is_trusted(folder)):
                raise Untrusted(folder)
        folders |= {place: clone.folder for place, clone in self.clones.items()}
        self._own = {place: OwnSettings(folder, choices or Choices()) for place, folder in folders.items()}
        self.places = tuple(self._own)

    def own_settings(self, record: StoredRun) -> OwnSettings:
        if (own := self._own.get(place_of(record))) is None:
            raise Refusal(f"it does not serve {place_of(record)}", code="not_permitted")
        return own

    def require_roots(self, record: StoredRun) -> None:
        served = (*self._workspaces, *self._add_dirs, os.path.realpath(worktree_path(record.id)))
        for root in record.run.settings.roots:
            if not is_inside(root, served):
                raise Refusal(
                    f"it does not serve the folder {root}, which takes `wfc worker --add-dir`", code="not_permitted"
                )
            if not os.path.isdir(root):
                raise Refusal(
                    f"it has no folder {root}; without a shared volume, launch with --remote", code="missing_workspace"
                )


class CappedExecutor(LiveExecutor):
    """Work is done by a capped copy of the agents. The run keeps its own, since its next owner has other limits."""

    def __init__(self, record: StoredRun, scope: WorkerScope, store: Store) -> None:
        self._record, self._scope, self._store = record, scope, store
        super().__init__(record.agents, scope.agents)

    def use_agents(self, agents: bytes) -> None:
        super().use_agents(agents)
        self._capped: LiveExecutor | Suspended
        try:
            self._capped = LiveExecutor(msgspec.json.encode(self._usable()), self._scope.agents)
        except Refusal as refusal:
            self._capped = Suspended("provider", f"the worker on {socket.gethostname()} cannot go on: {refusal}")

    async def take_turn(self, turn: Turn, context: WorkContext) -> TurnResult:
        await confirm_claim(self._store)
        return self._capped if isinstance(self._capped, Suspended) else await self._capped.take_turn(turn, context)

    async def poll(self, poll: Poll, context: WorkContext) -> PollResult:
        await confirm_claim(self._store)
        return self._capped if isinstance(self._capped, Suspended) else await self._capped.poll(poll, context)

    async def admit(self, command: str, work: Work, context: WorkContext) -> Failed | Suspended | None:
        return self._capped if isinstance(self._capped, Suspended) else await self._capped.admit(command, work, context)

    def _usable(self) -> AgentSet:
        """The run's agents within this worker's rules. Raises `Refusal` if they cannot work here at all."""
        self._scope.require_roots(self._record)
        return self._scope.own_settings(self._record).cap(self._agents)
