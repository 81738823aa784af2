"""Takes a live run's checkpoints, around each turn, program and merge."""

import asyncio
import contextlib
import functools
from collections.abc import Collection, Coroutine, Iterator
from typing import Any

from msgspec.structs import replace

from wfc_compiler.errors import Refusal
from wfc_compiler.nodes.rows import Phase
from wfc_runtime.core.copies import copies_needed, copies_to_come
from wfc_runtime.core.events import Conflicted, Fork, Forked, Merge, Merged
from wfc_runtime.core.node_ref import NodeRef
from wfc_runtime.core.values import RUN_DIRS
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.engine.stop_file_paths import stop_files_of
from wfc_runtime.messages import Failed, Poll, Suspended, Turn, Work
from wfc_runtime.ports import WorkContext
from wfc_runtime.service.recorder.copies import Copies
from wfc_runtime.service.recorder.merging import CopyMerge, take_back
from wfc_runtime.service.recorder.trackers import Trackers
from wfc_runtime.service.run_files import RunFiles
from wfc_runtime.store.database import Database
from wfc_runtime.workspace.checkpoints.timeline import Span
from wfc_runtime.workspace.copies.layout import has_uncommitted_work


class LiveRecorder:
    def __init__(self, record: StoredRun, database: Database) -> None:
        self._record, self._timeline = record, record.timeline
        self._files = RunFiles(record)
        self._trackers = Trackers(self._files, database)
        self._copies = Copies(self._files, self._trackers)
        self._open: dict[int, tuple[Span, Collection[str]]] = {}  # By serial, each with the paths that it forces.
        self._merges: dict[int, CopyMerge | None] = {}  # By serial; None if the branch recorded nothing.
        self._merged: set[int] = set()  # Serials.
        self.summary = record.run.state.files
        self._summarised_at = self._timeline.version if self.summary else -1

    # Around a piece of work.

    async def prepare(self, work: Work, context: WorkContext) -> Failed | Suspended | None:
        held = await self._copies.make_ready(self._files.name_of(work.folder), context)
        return Failed(held.message) if held and not isinstance(work, Turn | Poll) else held

    async def begin(self, work: Work, context: WorkContext) -> Span | None:
        folder, line = self._files.name_of(work.folder), self._record.run.state.log_size
        if isinstance(work, Merge):
            branch, forced = work.branch, await self._prepare_merge(work, folder)
            number, before = await self._take(folder, forced, context, may_reuse=True)
            span = Span(
                number, "merge", branch.node, branch.iterations, work.attempt, line, folder, before, copy=branch.copy
            )
        elif isinstance(work, Turn) and self._is_recorded(work):
            forced = self._forced(folder, *work.deliverables)
            number, before = await self._take(folder, forced, context, may_reuse=True)
            span = Span(number, "turn", work.node, work.iterations, work.attempt, line, folder, before)
        else:
            if isinstance(work, Turn | Poll):
                self._trackers[folder].expire()
            return None
        self._open[work.serial] = self._timeline.put(span), forced
        return span

    async def end(self, serials: Collection[int], context: WorkContext | None = None) -> None:
        for serial in serials:
            if serial not in self._open:
                continue
            span, forced = self._open[serial]
            succeeded = context is not None and serial in self._merged
            if span.kind == "merge" and not succeeded and not await self._take_back(span, context):
                del self._open[serial]  # It stays open in the timeline, for `recover`.
                continue
            number, after = await self._take(span.folder, forced, context)
            if succeeded and self._is_being_stopped(serial):
                continue  # The run will not hear of this merge, so the stop has to take it back.
            if self._open.pop(serial, None):
                self._timeline.put(replace(span, closed=number, after=after, succeeded=succeeded))

    async def recover(self) -> None:
        own = [span for span, _ in self._open.values()]
        for span in self._timeline.open_spans():
            tracker = self._trackers[span.folder]
            # A control may come from a machine that lacks the files, and then they are for the next owner to look at.
            if span not in own and tracker.workspace.is_dir():
                if span.kind == "merge":
                    await tracker.call(functools.partial(take_back, self._files, span))
                number, after = await self._take(span.folder, self._forced(span.folder), None)
                # A merge that was taken back changed nothing, whatever a person has done since.
                before = after if span.kind == "merge" else span.before
                self._timeline.put(
                    replace(span, closed=number, before=before, after=after, uncertain=span.kind == "turn")
                )

    # Copies.

    async def fork(self, work: Fork) -> Forked:
        folder, line = self._files.name_of(work.folder), self._record.run.state.log_size
        tracker = self._trackers[folder]

        def look() -> tuple[str, bool]:
            checkpoint = tracker.take(self._forced(folder), may_reuse=True)
            return checkpoint, has_uncommitted_work(tracker.scanner.store, checkpoint, tracker.scanner.repository)

        with _explained("no checkpoint could be taken to copy from"):
            checkpoint, dirty = await tracker.call(look)
        for node, iterations, copy in work.branches:
            number = self._timeline.next_number()
            span = Span(number, "fork", node, iterations, work.attempt, line, folder, checkpoint, checkpoint, number)
            self._timeline.put(replace(span, copy=copy, succeeded=True, dirty=dirty))
        return Forked(tuple(branch.copy for branch in work.branches))

    async def merge(self, work: Merge) -> Merged | Conflicted:
        span, merge = self._open[work.serial][0], self._merges.pop(work.serial)
        tracker = self._trackers[span.folder]
        with _explained(f"{span.ref} could not be merged"):
            if span.before is None:  # What it replaced could not be brought back.
                raise Refusal("no checkpoint could be taken before it", code="no_checkpoint")
            result = await tracker.call(
                lambda: merge.carry_out(tracker.scanner, span, work.keep) if merge else Merged()
            )
        if isinstance(result, Merged):
            self._merged.add(work.serial)
        return result

    async def _prepare_merge(self, work: Merge, folder: str) -> Collection[str]:
        """Returns the paths that the checkpoints around it must have."""
        await self.recover()  # An earlier try may have been left half done.
        name, tracker = work.branch.copy, self._trackers[folder]
        self._merges[work.serial] = None
        self._copies.on_disk.add(name)  # Even if someone has removed it, git has to be told that it is gone.
        if not (intervals := self._timeline.intervals(name)):
            return self._forced(folder)
        with _explained(f"{NodeRef(work.branch.node, work.branch.iterations)} could not be merged"):
            copy, source = self._trackers[name], self._copies.top_of(name)
            last = await copy.call(lambda: copy.take(may_reuse=True)) if source else intervals[-1].after
            if last is None:
                raise Refusal("its last checkpoint is missing", code="no_checkpoint")
            merge = CopyMerge(self._files, name, last, source, stop_files_of(self._record.run))
            self._merges[work.serial] = merge
            return self._forced(folder, *await tracker.call(lambda: merge.ignored_targets(tracker.scanner.repository)))

    def tidy(self) -> Coroutine[Any, Any, None] | None:
        if not self._copies.has_any:
            return None
        return self._copies.tidy(copies_needed(self._record.run), copies_to_come(self._record.run))

    # The summary.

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
        self._trackers.close()

    def _is_recorded(self, turn: Turn) -> bool:
        return self._files.settings.functions or turn.agent not in self._record.run.settings.functions

    def _is_being_stopped(self, serial: int) -> bool:
        region = self._record.run.schedule.working.get(serial)
        return region is None or region.at.phase is Phase.STOPPING

    def _forced(self, folder: str, *deliverables: str) -> Collection[str]:
        return (*deliverables, str(self._files.folder_of(folder) / RUN_DIRS / self._record.id))

    async def _take(
        self, folder: str, forced: Collection[str], context: WorkContext | None, *, may_reuse: bool = False
    ) -> tuple[int, str | None]:
        """Its number in the timeline, and the checkpoint. One that cannot be taken never fails the work."""
        tracker, checkpoint = self._trackers[folder], None
        try:
            checkpoint = await tracker.call(lambda: tracker.take(forced, may_reuse=may_reuse))
        except Refusal as refusal:
            if context:
                context.log("note", f"no checkpoint could be taken: {refusal}")
        return self._timeline.next_number(), checkpoint

    async def _take_back(self, span: Span, context: WorkContext | None) -> bool:
        try:
            await self._trackers[span.folder].call(lambda: take_back(self._files, span))
        except Refusal as refusal:
            if context:
                context.log(
                    "note", f"the merge of {span.ref} is half done, and will be taken back on resuming: {refusal}"
                )
            return False
        return True


@contextlib.contextmanager
def _explained(what_failed: str) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise Refusal(f"{what_failed}: {refusal}", refusal.code) from None
