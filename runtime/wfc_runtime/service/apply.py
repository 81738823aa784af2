"""Brings the changes of a run that worked elsewhere into a working tree."""

import asyncio
from pathlib import Path

from wfc_compiler.errors import Refusal
from wfc_runtime.core.state import Side
from wfc_runtime.service.going_back import FilesPreview, preview_of, require_at_rest
from wfc_runtime.service.remote.checkpoints import fetch_checkpoints
from wfc_runtime.service.run_files import RunFiles, listed
from wfc_runtime.service.runs import Runs
from wfc_runtime.workspace.checkpoints.timeline import WORKSPACE
from wfc_runtime.workspace.checkpoints.versions import Change
from wfc_runtime.workspace.copies.layout import is_all_committed
from wfc_runtime.workspace.copies.merge import plan_merge
from wfc_runtime.workspace.repository import Repository, require_repository


async def apply_changes(
    runs: Runs, run: str, workspace: Path, *, keep: Side | None = None, dry_run: bool = False
) -> FilesPreview:
    """A dry run lists any conflicts; otherwise they are refused, unless `keep` settles them."""
    files = RunFiles(require_at_rest(runs, run))
    await fetch_checkpoints(files, runs.store, workspace)
    await asyncio.to_thread(files.close_open_spans, runs.store.database)
    return await asyncio.to_thread(_apply, files, workspace, keep, dry_run)


def _apply(files: RunFiles, workspace: Path, keep: Side | None, dry_run: bool) -> FilesPreview:
    run_id, settings = files.record.id, files.record.run.settings
    repository = require_repository(workspace, "apply")
    source = Repository.around(files.workspace) if files.workspace.is_dir() and not settings.remote else None
    if source and source.top == repository.top:
        message = f"the run worked in this folder; if its changes were undone, use: wfc undo {run_id} --redo"
        raise Refusal(message, code="wrong_state")
    if not (intervals := files.timeline.intervals(WORKSPACE)):
        return FilesPreview()
    base, theirs, store = intervals[0].before, intervals[-1].after, files.store
    if base is None or theirs is None:
        raise Refusal("the run's first or last checkpoint is missing, so its changes are not known", "no_checkpoint")
    [delta], heads = store.deltas([(base, theirs)]), store.heads([base, theirs])
    _require_related(files, repository, heads[base].commit)
    uncovered = files.history(intervals).uncovered
    changes = {path: each for path, each in delta.files.items() if files.moved_to(None, path) and path not in uncovered}
    merge = plan_merge(
        store,
        repository,
        changes,
        Change(heads[base].commit, heads[theirs].commit),
        source=source.top if source else None,
        with_commits=_started_clean(files, base),
        keep=keep,
    )
    notes = []
    if merge.commits_left_out:
        notes.append("Its commits cannot join this branch as they are, so their changes come uncommitted.")
    if merge.skipped:
        notes.append(f"Too large to have been kept, so not brought: {files.listed(merge.skipped)}.")
    preview = preview_of(files, merge.restoration, merge.conflicts, notes)
    if preview.conflicts and not dry_run:
        raise Refusal(
            f"the run's changes to {listed(preview.conflicts)} conflict with those here, so nothing was done. "
            "To choose a side for those files, add --keep workspace or --keep copy",
            code="conflict",
        )
    if not dry_run:
        merge.restoration.carry_out(store, repository, f"wfc apply {run_id}")
    return preview


def _started_clean(files: RunFiles, first: str) -> bool:
    """If not, its commits may hold work that the user had not committed."""
    settings = files.record.run.settings
    if settings.remote:
        return is_all_committed(files.store, settings.remote.start)
    is_from_head = settings.project is not None and not settings.rerun_of
    return is_from_head or is_all_committed(files.store, first)


def _require_related(files: RunFiles, repository: Repository, base: str | None) -> None:
    files.store.borrow(repository)
    here = repository.head().commit
    if base and not (here and files.store.git.run("merge-base", base, here, accept=(0, 1))):
        raise Refusal(f"{repository.top} has no history in common with the run's repository", code="git_error")
