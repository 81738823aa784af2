"""A recorder with no files, whose copies and merges take time, conflict and go wrong."""

import asyncio

from wfc_compiler.errors import Refusal
from wfc_compiler.nodes.rows import Phase
from wfc_runtime.core.events import Conflicted, Forked, Merge, Merged
from wfc_runtime.workspace.checkpoints.timeline import Span


class Copier:
    """It notes each fork and merge in the run's timeline, so that one whose commit is lost never happened."""

    summary = None

    def __init__(self, rng, record, database):
        self._rng, self._record = rng, record
        self._merged = {}

    async def fork(self, work):
        await self._take_time()
        for branch in work.branches:
            self._note("fork", work, branch)
        return Forked(tuple(branch.copy for branch in work.branches))

    async def merge(self, work):
        merged = [span.copy for span in self._record.timeline.spans if span.kind == "merge"]
        assert work.branch.copy not in merged, "a copy was merged twice"
        await self._take_time()
        if work.keep is None and self._rng.random() < 0.2:
            return Conflicted(work.branch.node, ("file",))
        self._merged[work.serial] = work
        return Merged()

    async def end(self, serials, context=None):
        for serial in serials:
            work = self._merged.pop(serial, None)
            if isinstance(work, Merge) and self._record.run.schedule.working[serial].at.phase is Phase.MERGING:
                self._note("merge", work, work.branch)

    async def _take_time(self):
        await asyncio.sleep(self._rng.choice([0, 3 * self._rng.random()]))
        if self._rng.random() < 0.1:
            raise Refusal("the disk is full", code="file_error")

    def _note(self, kind, work, branch):
        timeline = self._record.timeline
        number = timeline.next_number()
        place = branch.node, branch.iterations, work.attempt, 0, work.folder
        timeline.put(Span(number, kind, *place, None, closed=number, copy=branch.copy, succeeded=True))

    async def _nothing(self, *_):
        pass

    prepare = begin = recover = _nothing

    def tidy(self):
        pass

    is_summary_stale = close = tidy


def reaches_the_workspace(folder, record):
    """Whether what was done in that folder has been merged all the way back."""
    settings, spans = record.run.settings, record.timeline.spans
    into = {settings.checkpoints.folder_of(span.copy): span.folder for span in spans if span.kind == "merge"}
    while folder in into:
        folder = into[folder]
    return folder == settings.roots[0]
