"""What a run, or a part of one, changed in its files."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from wfc_runtime.core.node_ref import NodeRef
from wfc_runtime.service.remote.checkpoints import fetch_checkpoints
from wfc_runtime.service.run_files import RunFiles, named, ref_in
from wfc_runtime.service.runs import Runs
from wfc_runtime.workspace.checkpoints.patches import ChangeKind, Detail, patches_of
from wfc_runtime.workspace.checkpoints.timeline import WORKSPACE, Interval, Span, owners_of, with_companions


class FileDiff(Struct):
    path: str  # From the workspace.
    change: ChangeKind
    old_path: str | None  # If it was renamed.
    added: int  # Lines.
    removed: int
    binary: bool
    patch: str  # As `git diff` prints it, with paths from the top of the repository.


class Diff(Struct):
    files: list[FileDiff]
    notes: list[str]  # What to know in order to read it rightly.


async def diff(runs: Runs, run: str, node: str | None = None, *, detail: Detail = "patch") -> Diff:
    """With `detail="binary patch"`, `os.fsencode` of each patch gives bytes that `git apply` takes."""
    record, _ = runs.store.load(runs.store.find(run), outputs=False, timeline=True)
    ref = None if node is None else ref_in(record.run.plan, node)
    files, is_running = RunFiles(record), runs.headline(record.id).status == "running"
    await fetch_checkpoints(files, runs.store, Path())

    def work_out() -> Diff:
        if not is_running:
            files.close_open_spans(runs.store.database)
        return _diff(files, ref, detail)

    return await asyncio.to_thread(work_out)


def _diff(files: RunFiles, ref: NodeRef | None, detail: Detail) -> Diff:
    is_chosen = files.chooser(ref)
    intervals = files.timeline.intervals(WORKSPACE) if ref is None else _intervals_of(files, ref, is_chosen)
    history = files.history(intervals)
    patches = patches_of(files.store, history.files, detail) if history.files else []
    notes = files.notes_on(intervals, history)
    if others := [span for span in owners_of(intervals) if not is_chosen(span)]:
        notes.insert(0, f"{named(others)} ran at once with {ref} in one folder, so their changes are shown together.")
    if going_on := [span for span in files.timeline.open_spans() if is_chosen(span) and span.kind == "turn"]:
        notes.append(f"What {named(going_on)} is changing now is not shown yet.")
    merged = {span.copy for span in files.timeline.spans if span.kind == "merge" and span.succeeded}
    if any(span.folder not in (WORKSPACE, *merged) for span in owners_of(intervals)) and patches:
        notes.append("This was done in an isolated copy, and some or all of it has not reached the workspace.")
    if unkept := [patch.path for patch in patches if not patch.kept]:
        notes.append(f"Too large or unreadable, so named and not shown: {files.listed(unkept)}.")
    errors = "surrogateescape" if detail == "binary patch" else "replace"
    shown = [
        FileDiff(
            files.shown(patch.path),
            patch.change,
            patch.old_path and files.shown(patch.old_path),
            patch.added,
            patch.removed,
            patch.binary or not patch.kept,
            patch.patch.decode(errors=errors),
        )
        for patch in patches
    ]
    return Diff(shown, notes)


def _intervals_of(files: RunFiles, ref: NodeRef, is_chosen: Callable[[Span], bool]) -> list[Interval]:
    """A branch stands for what it did in its copy, and a container around it for what was merged."""
    depth = max(len(ref.iterations), len(files.record.run.plan.places[ref.id].loops))
    chosen = [span for span in files.timeline.spans if is_chosen(span)]
    own_copies = {span.copy for span in chosen if span.copy and span.node == ref.id and len(span.iterations) <= depth}
    inner_copies = {span.copy for span in chosen if span.copy} - own_copies
    return [
        interval
        for folder in dict.fromkeys(span.folder for span in chosen if span.folder not in inner_copies)
        for interval in with_companions(
            files.timeline.intervals(folder), lambda span: is_chosen(span) and span.copy not in own_copies
        )
    ]
