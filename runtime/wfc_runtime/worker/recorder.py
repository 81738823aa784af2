"""Takes a remote run's checkpoints on its worker. Each is in the database before any span names it."""

import asyncio
import collections
import contextlib
import functools
import socket
from collections.abc import Collection

from msgspec.structs import replace

from wfc_compiler.errors import Refusal
from wfc_runtime.core.events import CheckFile, Conflicted, Fork, Forked, Merge, Merged
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.messages import Failed, Poll, Suspended, Turn, Work
from wfc_runtime.ports import WorkContext
from wfc_runtime.service.recorder import LiveRecorder
from wfc_runtime.store.packs import add_pack, packed_checkpoints
from wfc_runtime.store.store import Store
from wfc_runtime.worker.claims import confirm_claim
from wfc_runtime.worker.run_clone import RunClone
from wfc_runtime.workspace.checkpoints.packs import export_pack
from wfc_runtime.workspace.checkpoints.timeline import Span

RECENT_CHECKPOINTS = 16  # A pack leaves out what these have. Each costs git a little time.


class RemoteRecorder(LiveRecorder):
    def __init__(self, record: StoredRun, store: Store, clone: RunClone) -> None:
        super().__init__(record, store.database)
        assert record.run.settings.remote
        self._store, self._clone, self._remote = store, clone, record.run.settings.remote
        self._sent = set(packed_checkpoints(store, record.id))
        self._recent = collections.deque[str](maxlen=RECENT_CHECKPOINTS)
        self._last_sent: dict[str, str] = {}  # By folder.

    async def prepare(self, work: Work, context: WorkContext) -> Failed | Suspended | None:
        held: Failed | Suspended | None = None
        try:
            await self._clone.lay_out()
            if not isinstance(work, CheckFile):
                held = await self._clone.set_up(context)
        except Refusal as refusal:
            held = await self._suspension(f"cannot get the files ready: {refusal}")
        if held and not isinstance(work, Turn | Poll):
            return Failed(held.message)
        return held or await super().prepare(work, context)

    async def held(self, work: Work) -> Suspended | None:
        """Why work in that folder may neither start nor count as finished, if its last checkpoint was not sent."""
        folder = self._files.name_of(work.folder)
        if (reason := self._clone.state.unsent.get(folder)) is None:
            return None
        way_on = f"The files are kept there, in {self._files.folder_of(folder)}"
        return await self._suspension(f"cannot save the run's files: {reason}. {way_on}")

    async def save(self, work: Turn | Poll, context: WorkContext) -> Suspended | None:
        """Send what the work has done. Its result may stand only if this returns None."""
        folder, line = self._files.name_of(work.folder), self._record.run.state.log_size
        forced = self._forced(folder, *(work.deliverables if isinstance(work, Turn) else ()))
        number, taken = await self._take(folder, forced, context)
        if isinstance(work, Poll) and taken != (self._timeline.latest(folder) or self._remote.start):
            # A watch owns no changes, but the next worker must find them.
            span = Span(number, "turn", work.node, work.iterations, work.attempt, line, folder, taken, taken)
            self._timeline.put(replace(span, closed=self._timeline.next_number()))
        return await self.held(work)

    async def fork(self, work: Fork) -> Forked:
        forked, folder = await super().fork(work), self._files.name_of(work.folder)
        for checkpoint in {str(self._timeline.fork_of(copy).before) for copy in forked.copies}:
            try:
                await self._trackers[folder].call(functools.partial(self._send, checkpoint, self._latest(folder)))
            except Refusal as refusal:
                raise Refusal((await self._suspension(f"cannot save the run's files: {refusal}")).message) from None
        return forked

    async def merge(self, work: Merge) -> Merged | Conflicted:
        result, folder = await super().merge(work), self._files.name_of(work.folder)
        self._merged.discard(work.serial)  # So that it is taken back, unless it can be sent.
        await self._take(folder, self._forced(folder), None)
        if held := await self.held(work):
            raise Refusal(held.message)
        if isinstance(result, Merged):
            self._merged.add(work.serial)
        return result

    async def summarise(self) -> None:
        if self._timeline.spans:  # The run may have come to rest before any work needed its files.
            with contextlib.suppress(Refusal):
                await self._clone.lay_out()
        await super().summarise()

    def close(self) -> None:
        super().close()
        self._clone.leave()

    async def _take(
        self, folder: str, forced: Collection[str], context: WorkContext | None, *, may_reuse: bool = False
    ) -> tuple[int, str | None]:
        """One that cannot be taken or sent is the last that was, which is what the next worker would find."""
        tracker, unsent, latest = self._trackers[folder], self._clone.state.unsent, self._latest(folder)
        try:
            taken = await tracker.call(lambda: self._send(tracker.take(forced, may_reuse=may_reuse), latest))
        except Refusal as refusal:
            unsent[folder] = str(refusal)
            return self._timeline.next_number(), self._latest(folder)
        before, self._last_sent[folder] = self._latest(folder), taken
        is_late = unsent.pop(folder, None) is not None
        # Work that begins now is taking up what could not be saved, and so owns those changes.
        return self._timeline.next_number(), before if is_late and may_reuse else taken

    def _latest(self, folder: str) -> str:
        return self._last_sent.get(folder) or self._timeline.latest(folder) or self._remote.start

    def _send(self, checkpoint: str, latest: str) -> str:
        """For a folder's thread."""
        if checkpoint not in self._sent:
            known = {*self._remote.published, *self._sent.intersection((latest, *self._recent.copy()))}
            limit, private = self._files.settings.max_file_bytes, self._clone.state.private
            pack = export_pack(self._files.store, checkpoint, known=known, limit=limit, private=private)
            add_pack(self._store, self._record.id, checkpoint, pack)
            self._sent.add(checkpoint)
            self._recent.append(checkpoint)
        return checkpoint

    async def _suspension(self, trouble: str) -> Suspended:
        await asyncio.sleep(0.1)  # If the trouble is that this worker is being cut off, the run must not pause for it.
        await confirm_claim(self._store)
        return Suspended("workspace", f"the worker on {socket.gethostname()} {trouble}")
