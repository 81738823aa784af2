"""Takes in the remote runs of the repositories that a worker serves, and clears away their folders."""

import asyncio
from collections.abc import Container
from pathlib import Path

from msgspec.structs import replace
from sqlmodel import col, select

from wfc_runtime.agents.agent_set import AgentSet
from wfc_runtime.agents.agent_spec import check_enforceable
from wfc_runtime.agents.backends import default_backend, find_backend
from wfc_runtime.core.events import Revised
from wfc_runtime.core.state import FINAL
from wfc_runtime.engine.journal import Commit, StoredRun, StoreError
from wfc_runtime.engine.requests import Request
from wfc_runtime.messages import Finished, Poll, Polled, PollResult, Turn, TurnResult
from wfc_runtime.ports import WorkContext
from wfc_runtime.service.remote.revision import prepare_remotely
from wfc_runtime.store.queue import place_of
from wfc_runtime.store.store import Store
from wfc_runtime.store.tables import RunRow
from wfc_runtime.worker.folders import WorkerFolder, remove_all
from wfc_runtime.worker.recorder import RemoteRecorder
from wfc_runtime.worker.relocation import relocate_run, relocated_agents
from wfc_runtime.worker.run_clone import RunClone
from wfc_runtime.worker.scope import CappedExecutor, WorkerScope

FILES_PUT_BACK = (
    "You were interrupted, and the workspace has been restored from a checkpoint. "
    "Some of your changes may be gone, so look at the files before you go on."
)


class RemoteRuns:
    def __init__(self, store: Store, scope: WorkerScope, folder: WorkerFolder) -> None:
        self._store, self._scope, self._folder = store, scope, folder

    def take_in(self, record: StoredRun) -> tuple["RemoteExecutor", RemoteRecorder]:
        """For a run that this worker has just come to own."""
        folder, own = self._folder.of(record.id), self._scope.own_settings(record)
        relocate_run(record.run, folder, own.config.checkpoints.max_transfer_bytes)
        clone = RunClone(record, self._store, self._scope.clones[place_of(record)], folder)
        moved = Commit(record, record.run.take_changes(), True, (), spans=record.timeline.take_changes())
        if self._store.commit([moved]):
            raise StoreError(f"another process has taken over the run {record.id}")
        recorder = RemoteRecorder(record, self._store, clone)
        return RemoteExecutor(record, self._scope, self._store, clone, recorder), recorder

    async def sweep(self, driven: Container[str]) -> None:
        """A paused run keeps its folder, with all that `setup` installed. So does any whose changes were not sent."""
        run_ids = [run_id for run_id in self._folder.run_ids() if run_id not in driven]
        with self._store.session() as session:
            statuses = dict(session.exec(select(RunRow.id, RunRow.status).where(col(RunRow.id).in_(run_ids))).all())
        for run_id in run_ids:
            folder = self._folder.of(run_id)
            if run_id not in statuses or (statuses[run_id] in FINAL and not folder.has_unsent_changes()):
                folder.discard()
        await asyncio.to_thread(remove_all, self._folder.discarded())


class RemoteExecutor(CappedExecutor):
    """No work starts, and no result stands, while the database lacks the files."""

    def __init__(
        self, record: StoredRun, scope: WorkerScope, store: Store, clone: RunClone, recorder: RemoteRecorder
    ) -> None:
        self._clone, self._recorder = clone, recorder
        super().__init__(record, scope, store)

    async def take_turn(self, turn: Turn, context: WorkContext) -> TurnResult:
        if held := await self._recorder.held(turn):
            return held
        result = await super().take_turn(self._after_any_takeover(turn), context)
        if isinstance(result, Finished) and (held := await self._recorder.save(turn, context)):
            return replace(held, usage=result.usage)
        return result

    async def poll(self, poll: Poll, context: WorkContext) -> PollResult:
        result = await super().poll(poll, context)
        return (await self._recorder.save(poll, context) if isinstance(result, Polled) else None) or result

    async def prepare(self, record: StoredRun, request: Request, keep: int) -> tuple[Revised | None, bytes]:
        await self._clone.lay_out()
        return await prepare_remotely(record, request, keep, Path(record.run.settings.roots[0]), self._usable())

    def _usable(self) -> AgentSet:
        """The run names its back ends, and the worker says what they are."""
        agents = relocated_agents(self._agents, self._record.run, self._clone.folder)
        own, specs = self._scope.own_settings(self._record), {}
        for name, spec in agents.specs.items():
            backend = spec.backend.name or agents.backend or default_backend(own.config, own.folder, None)
            specs[name] = replace(spec, backend=find_backend(backend, own.config, own.folder))
            check_enforceable(name, specs[name], agents.rules)
        return own.cap(replace(agents, specs=specs))

    def _after_any_takeover(self, turn: Turn) -> Turn:
        """An agent's session may remember edits that the last checkpoint does not have."""
        was_cut_short = (turn.node, turn.iterations) in self._clone.cut_short
        self._clone.cut_short.discard((turn.node, turn.iterations))
        if was_cut_short and turn.again and not turn.answered and turn.agent in self._agents.specs:
            return replace(turn, again=False, text=f"{turn.text}\n\n{FILES_PUT_BACK}")
        return turn
