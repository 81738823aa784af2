"""Puts the files as they were when the reused work ended, and hands its checkpoints on to the new run."""

import os
import tempfile
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from wfc_compiler.errors import Refusal
from wfc_runtime.core.events import CheckFile, FileChecked
from wfc_runtime.core.values import RUN_DIRS
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.engine.stop_file_paths import known_stop_files
from wfc_runtime.messages import Turn
from wfc_runtime.service.going_back import (
    FilesPreview,
    bring_back_ignored,
    note_taken_back,
    notes_on_rewind,
    preview_of,
    taken_back,
)
from wfc_runtime.service.rerun.replay import Replay
from wfc_runtime.service.run_files import RunFiles
from wfc_runtime.workspace.checkpoints.history import History
from wfc_runtime.workspace.checkpoints.rewind import Rewind, plan_rewind
from wfc_runtime.workspace.checkpoints.store import CheckpointStore
from wfc_runtime.workspace.checkpoints.timeline import WORKSPACE, Span, Timeline, cut_before, owners_of
from wfc_runtime.workspace.copies.layout import lay_out
from wfc_runtime.workspace.copies.worktree import add_worktree, branch_of, worktree_path
from wfc_runtime.workspace.git import GitError
from wfc_runtime.workspace.repository import Repository, require_repository
from wfc_runtime.workspace.run_dirs import make_run_dir
from wfc_runtime.workspace.stop_files import check_file


class RerunFiles:
    """Its methods call git, and so belong in a thread."""

    def __init__(self, old: RunFiles, new: StoredRun, replay: Replay) -> None:
        self._old, self._new, self._replay = old, new, replay
        self._last_lines = {event.folder: event.line for event in replay.reused}
        self._home = Path(new.home)
        self._in_worktree = new.run.settings.project is not None
        intervals = old.timeline.intervals(WORKSPACE)
        cut = cut_before(intervals, lambda span: not self._is_reused(span))
        self._earlier, self._later = intervals[:cut], intervals[cut:]
        self._cut = self._later[0].before if self._later else intervals[-1].after if intervals else None
        self._rewind: Rewind | None = None

    @property
    def first_line_undone(self) -> int | None:
        return min((span.line for span in self._old.timeline.spans if not self._is_reused(span)), default=None)

    def preview(self) -> FilesPreview:
        old = self._old
        if self._in_worktree:
            if self._cut is None and (self._earlier or self._later):
                raise Refusal("the checkpoint to start from is missing; go back further with --from", "no_checkpoint")
            return FilesPreview()
        old.require_recorded(self._later, "To start from an earlier one in a new folder, add --worktree")
        if self._cut is None and not self._earlier:
            return FilesPreview()
        repository = require_repository(self._home, "rerun")
        self._rewind = rewind = self._plan(repository, self._undone, taken_back(old))
        bring_back_ignored(old, repository, rewind)
        notes = old.notes_on(self._later, self._undone) + notes_on_rewind(old, rewind)
        return preview_of(old, rewind.restoration, rewind.conflicts, notes)

    def carry_out(self, *, shared: bool) -> None:
        old, new, repository = self._old, self._new, require_repository(self._home, "rerun")
        if new.run.settings.checkpoints and old.timeline.spans:
            store = CheckpointStore.find_or_create(new.id, repository, shared=shared, umask=old.store.umask)
            store.inherit(old.store)
        if self._in_worktree and self._cut is None:
            add_worktree(self._home, new.id)
        elif self._in_worktree:
            lay_out(old.store, str(self._cut), repository, worktree_path(new.id), branch=branch_of(new.id))
            there = Repository(Path(new.run.settings.roots[0]))
            # All is there already, but for `run.dir`, which has a new name.
            self._plan(there, History(), set()).restoration.carry_out(old.store, there, "wfc rerun")
        elif self._rewind:
            note_taken_back(old, self._undone.files)
            self._rewind.restoration.carry_out(old.store, repository, f"wfc rerun {old.record.id}")

        if (run_dir := Path(new.run.settings.roots[0], RUN_DIRS, new.id)).is_dir():
            make_run_dir(str(run_dir))  # For the file that has git ignore it.

    def timeline(self) -> Timeline:
        """The reused work's spans, so that the new run's diff and undo take it in."""
        replay, timeline = self._replay, Timeline()
        for span in self._old.timeline.spans if self._new.run.settings.checkpoints else ():
            if span.kind != "fork" and self._is_reused(span) and span.node in replay.run.plan.nodes:
                execution = replay.execution((span.node, span.iterations))
                line = replay.lines.get(span.opened, execution.first_line if execution else 0)
                copy = span.copy and replay.copies.get(span.copy, f"earlier-{span.copy}")
                timeline.put(replace(span, attempt=1, line=line, folder=replay.copies[span.folder], copy=copy))
        for fork in replay.forks:
            number = timeline.next_number()
            timeline.put(replace(fork, opened=number, closed=number))
        return timeline

    def freshen_stop_files(self) -> None:
        """One that reused work wrote, and that has ended no loop since, counts as written by the new run."""
        new, replay = self._new, self._replay
        workspace = Path(new.run.settings.roots[0])
        wanted = [path for work in replay.waiting.values() if isinstance(work, Turn) for path in work.deliverables]
        spent_at = {os.path.normpath(workspace / path): line for path, line in replay.spent_at.items()}
        for path in {*known_stop_files(new.run), *wanted}:
            if Path(path).is_relative_to(workspace) and os.path.isfile(path):
                since = [each for each in self._earlier if owners_of([each])[0].line > spent_at.get(path, -1)]
                history = self._old.history(since, run_dir=new.id)
                if history.rewrote(self._old.prefix + os.path.relpath(path, workspace)):
                    os.utime(path)

    @cached_property
    def _kept(self) -> History:
        return self._old.history(self._earlier, run_dir=self._new.id)

    @cached_property
    def _undone(self) -> History:
        return self._old.history(self._later)

    def _plan(self, repository: Repository, undone: History, missing: set[str]) -> Rewind:
        return plan_rewind(
            self._old.store,
            repository,
            self._kept,
            undone,
            "back",
            cut=str(self._cut),
            new_branch=branch_of(self._new.id),
            restore_earlier=missing,
        )

    def _is_reused(self, span: Span) -> bool:
        """Earlier attempts count with the last, which built on what they left."""
        return span.line <= self._last_lines.get(span.folder, -1) + 0.5


def look_back(old: RunFiles, new: StoredRun, check: CheckFile, folder: str, line: float) -> FileChecked | None:
    """Judge a stop file as it was in the old run at that line. None if no checkpoint can say."""
    spans = [span for span in old.timeline.spans if span.folder == folder and span.line <= line and span.after]
    base = check.folder or new.run.settings.roots[0]
    relative = os.path.relpath(os.path.join(base, check.path), base)
    if not spans or relative.startswith(".."):
        return None
    path = old.moved_to(old.record.id, old.prefix + relative)
    last = str(max(spans, key=lambda span: span.closed or 0).after)
    version = old.store.versions(last).get(str(path))
    if (version is None and old.store.unrecorded([last])[last].covers(str(path))) or (
        version and version.kind != "file"
    ):
        return None
    with tempfile.TemporaryDirectory() as scratch, old.store.reader() as reader:
        if version:
            Path(scratch, "stop.json").write_bytes(reader.read(version.blob))
        checked = check_file(replace(check, path="stop.json"), [os.path.realpath(scratch)])
    if not isinstance(checked, FileChecked):
        raise GitError(checked.message)
    earlier = [each for each in old.timeline.intervals(folder) if each.owners[0].line <= line]
    since = new.run.settings.since
    is_fresh = old.history(earlier, run_dir=old.record.id).rewrote(str(path))
    return FileChecked(replace(checked.verdict, path=check.path), since if is_fresh else 0, since)
