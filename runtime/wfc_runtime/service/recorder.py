"""Takes a live run's checkpoints, around each turn and program."""

import asyncio
from collections.abc import Collection

from msgspec.structs import replace

from wfc_compiler.errors import Refusal
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.messages import Poll, Turn, Work
from wfc_runtime.ports import WorkContext
from wfc_runtime.service.run_files import RUN_DIRS, RunFiles
from wfc_runtime.store.database import Database
from wfc_runtime.workspace.checkpoints.timeline import WORKSPACE, Span
from wfc_runtime.workspace.checkpoints.tracker import Tracker


class LiveRecorder:
    def __init__(self, record: StoredRun, database: Database) -> None:
        self._record, self._timeline, self._database = record, record.timeline, database
        self._files = RunFiles(record)
        self._trackers: dict[str, Tracker] = {}
        self._open: dict[int, tuple[Span, tuple[str, ...]]] = {}  # By serial, each with the paths that it forces.
        self.summary = record.run.state.files
        self._summarised_at = self._timeline.version if self.summary else -1

    async def begin(self, work: Work, context: WorkContext) -> Span | None:
        if not self._is_recorded(work):
            if isinstance(work, Turn | Poll):
                self._tracker(WORKSPACE).expire()
            return None
        assert isinstance(work, Turn)
        folder, line = WORKSPACE, self._record.run.state.log_size
        forced = (*work.deliverables, str(self._tracker(folder).workspace / RUN_DIRS / self._record.id))
        number, checkpoint = await self._take(folder, forced, context, may_reuse=True)
        span = Span(number, "turn", work.node, work.iterations, work.attempt, line, folder, checkpoint)
        self._open[work.serial] = self._timeline.put(span), forced
        return span

    async def end(self, serials: Collection[int], context: WorkContext | None = None) -> None:
        for serial in serials:
            if serial in self._open:
                span, forced = self._open[serial]
                number, checkpoint = await self._take(span.folder, forced, context)
                if self._open.pop(serial, None):
                    self._timeline.put(replace(span, closed=number, after=checkpoint))

    async def recover(self) -> None:
        for span in self._timeline.open_spans():
            # A control may come from a machine that lacks the files, and then they are for the next owner to look at.
            if self._tracker(span.folder).workspace.is_dir():
                number, checkpoint = await self._take(span.folder, (), None)
                self._timeline.put(replace(span, closed=number, after=checkpoint, uncertain=True))

    def is_summary_stale(self) -> bool:
        return self._summarised_at != self._timeline.version

    async def summarise(self) -> None:
        version, snapshot = self._timeline.version, replace(self._record, timeline=self._timeline.copy())
        try:
            self.summary = await asyncio.to_thread(RunFiles(snapshot).summary)
        except (Refusal, OSError):  # The run's own outcome matters more than a list of its files.
            self.summary = None
        self._summarised_at = version

    def close(self) -> None:
        for tracker in self._trackers.values():
            tracker.close()

    def _is_recorded(self, work: Work) -> bool:
        if not isinstance(work, Turn):
            return False
        return self._files.settings.functions or work.agent not in self._record.run.settings.functions

    async def _take(
        self, folder: str, forced: Collection[str], context: WorkContext | None, *, may_reuse: bool = False
    ) -> tuple[int, str | None]:
        """Its number in the timeline, and the checkpoint. One that cannot be taken never fails the work."""
        tracker, checkpoint = self._tracker(folder), None
        try:
            checkpoint = await tracker.call(lambda: tracker.take(forced, may_reuse=may_reuse))
        except Refusal as refusal:
            if context:
                context.log("note", f"no checkpoint could be taken: {refusal}")
        return self._timeline.next_number(), checkpoint

    def _tracker(self, folder: str) -> Tracker:
        if folder not in self._trackers:
            self._trackers[folder] = self._files.tracker(folder, self._database)
        return self._trackers[folder]
