"""Takes a run's changes back, or puts them back again."""

import asyncio
from collections.abc import Sequence

from wfc_compiler.errors import Refusal
from wfc_runtime.core.state import FINAL, Execution
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.service.going_back import (
    FilesPreview,
    bring_back_ignored,
    held_still,
    note_taken_back,
    notes_on_rewind,
    preview_of,
    require_at_rest,
    taken_back,
)
from wfc_runtime.service.outside import commands_outside
from wfc_runtime.service.run_files import RunFiles, is_named, listed, ref_in, refuse_if_remote
from wfc_runtime.service.runs import Runs
from wfc_runtime.workspace.checkpoints.rewind import plan_rewind
from wfc_runtime.workspace.checkpoints.timeline import WORKSPACE, Interval, cut_before, owners_of
from wfc_runtime.workspace.repository import require_repository


async def undo(
    runs: Runs, run: str, *, start: str | None = None, redo: bool = False, dry_run: bool = False
) -> FilesPreview:
    """From the node `start` on, or the whole run. A dry run lists any conflicts; otherwise they are refused."""
    record = require_at_rest(runs, run)
    refuse_if_remote(record, "undo")
    if dry_run:
        return await _undo(runs, record, start, redo=redo, dry_run=True)
    async with held_still(runs, run) as record:
        return await _undo(runs, record, start, redo=redo, dry_run=False)


async def _undo(runs: Runs, record: StoredRun, start: str | None, *, redo: bool, dry_run: bool) -> FilesPreview:
    files = RunFiles(record)
    first = None
    if start is not None:
        _, executions = runs.store.load(record.id, history=True, outputs=False)
        first = min(executions_named(record, executions, start), key=lambda each: each.first_line)
    await asyncio.to_thread(files.close_open_spans, runs.store.database)
    intervals = files.timeline.intervals(WORKSPACE)
    cut = 0 if first is None else _cut_at(files, intervals, first)
    files.require_recorded(intervals[cut:], "Choose a later node with --from")
    if cut == len(intervals):
        return FilesPreview()
    preview = await asyncio.to_thread(_rewind, files, intervals, cut, redo=redo, dry_run=dry_run)
    if not redo:
        preview.outside = commands_outside(runs, record, min(span.line for span in owners_of(intervals[cut:])))
    if not redo and record.run.state.status not in FINAL:
        preview.notes.append("The run is paused. If it is resumed, it will not do its finished steps again.")
    return preview


def _rewind(files: RunFiles, intervals: list[Interval], cut: int, *, redo: bool, dry_run: bool) -> FilesPreview:
    run_id, repository = files.record.id, require_repository(files.workspace, "undo")
    later = files.history(intervals[cut:])
    rewind = plan_rewind(
        files.store,
        repository,
        files.history(intervals[:cut]),
        later,
        "forward" if redo else "back",
        cut=str(intervals[cut].before),
        new_branch=f"wfc/{run_id}-{'redo' if redo else 'undo'}",
    )
    if not redo:
        bring_back_ignored(files, repository, rewind)
    notes = files.notes_on(intervals[cut:], later) + notes_on_rewind(files, rewind)
    preview = preview_of(files, rewind.restoration, rewind.conflicts, notes)
    if dry_run:
        return preview
    if preview.conflicts:
        raise Refusal(
            f"someone else has changed {listed(preview.conflicts)} too, and that would be lost, so nothing was done. "
            f"Set those edits aside first, or start again in a new folder with: wfc rerun {run_id} --worktree",
            code="conflict",
        )
    note_taken_back(files, taken_back(files) - later.files.keys() if redo else taken_back(files) | later.files.keys())
    rewind.restoration.carry_out(files.store, repository, f"wfc undo {run_id}")
    return preview


def executions_named(record: StoredRun, executions: Sequence[Execution], node: str) -> list[Execution]:
    """With those inside them."""
    plan = record.run.plan
    ref = ref_in(plan, node)
    named = [each for each in executions if is_named(plan, ref, each.node, each.iterations, each.attempt)]
    named = [each for each in named if each.status not in ("pending", "skipped")]
    if not named:
        raise Refusal(f"{str(ref)!r} never started in the run {record.id}", code="unknown_node")
    return named


def _cut_at(files: RunFiles, intervals: list[Interval], first: Execution) -> int:
    """What was done in a copy goes back with the whole of its merge."""
    around = files.record.run.plan.ancestors(first.node)
    merges = [
        span
        for span in owners_of(intervals)
        if span.kind == "merge" and span.node in around and span.ref.covers(first.iterations)
    ]
    line = min((span.line for span in merges), default=first.first_line)
    return cut_before(intervals, lambda span: span.line >= line)
