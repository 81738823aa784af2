"""A run's checkpoints, read as what the run did to its files."""

import contextlib
import os
import posixpath
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path

import platformdirs
from msgspec.structs import replace

from wfc_compiler.errors import Refusal
from wfc_compiler.text import one_line
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.node_ref import NodeRef, parse_ref
from wfc_runtime.core.state import FileSummary
from wfc_runtime.core.values import RUN_DIRS
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.store.database import Database
from wfc_runtime.workspace.checkpoints.history import History
from wfc_runtime.workspace.checkpoints.patches import patches_of
from wfc_runtime.workspace.checkpoints.store import CheckpointStore
from wfc_runtime.workspace.checkpoints.timeline import WORKSPACE, Interval, Span, owners_of, pairs_of, unrecorded_work
from wfc_runtime.workspace.checkpoints.tracker import Tracker
from wfc_runtime.workspace.repository import Repository

MAX_SUMMARY_FILES = 1000
NAMED_AT_MOST = 5


class RunFiles:
    """Its methods call git, and so belong in a thread."""

    def __init__(self, record: StoredRun) -> None:
        settings = record.run.settings
        if settings.checkpoints is None:
            raise Refusal(f"the run {record.id} has no checkpoints: {why_no_checkpoints(record)}", code="no_checkpoint")
        self.record = record
        self.timeline = record.timeline
        self.workspace = Path(settings.roots[0])
        self.settings = settings.checkpoints
        self.prefix = settings.checkpoints.prefix

    @cached_property
    def store(self) -> CheckpointStore:
        found = CheckpointStore.find(self.record.id, None)
        for folder in (self.workspace, Path(self.record.home)):
            if found is None and folder.is_dir():
                found = CheckpointStore.find(self.record.id, Repository.around(folder))
        if found is None:
            raise Refusal(f"the checkpoints of the run {self.record.id} are not on this machine", code="no_checkpoint")
        return found

    def history(self, intervals: Iterable[Interval], *, run_dir: str | None = None) -> History:
        """What is in `run.dir` is left out; or with `run_dir`, the id of a run, moved to that run's."""
        pairs = [(before, after) for before, after in pairs_of(intervals) if before != after]
        history = History.read(self.store, pairs) if pairs else History()
        history.move_files(lambda path: self.moved_to(run_dir, path))
        return history

    def chooser(self, ref: NodeRef | None) -> Callable[[Span], bool]:
        """Tells whether a span belongs to that part of the run; to any, with None."""
        plan = self.record.run.plan
        return lambda span: ref is None or is_named(plan, ref, span.node, span.iterations, span.attempt)

    def folder_of(self, name: str) -> Path:
        return self.workspace if name == WORKSPACE else Path(self.settings.folder_of(name))

    def name_of(self, folder: str | None) -> str:
        """The reverse of `folder_of`."""
        copies = f"{self.settings.copies}/"
        return folder.removeprefix(copies).partition("/")[0] if folder and folder.startswith(copies) else WORKSPACE

    def tracker(self, folder: str, database: Database) -> Tracker:
        return Tracker(
            self.folder_of(folder),
            lambda repository: CheckpointStore.find_or_create(self.record.id, repository, shared=database.shared),
            previous=self.timeline.latest(folder),
            excluded=_own_paths(database),
            max_file_bytes=self.settings.max_file_bytes,
        )

    def close_open_spans(self, database: Database) -> None:
        """For looking at a run whose process died: its turns own the changes up to now. This is not stored."""
        for span in () if self.record.run.settings.remote else self.timeline.open_spans():
            if span.kind == "turn" and self.folder_of(span.folder).is_dir():
                with contextlib.closing(self.tracker(span.folder, database)) as tracker:
                    after = tracker.take()
                self.timeline.put(replace(span, closed=self.timeline.next_number(), after=after, uncertain=True))

    def notes_on(self, intervals: Sequence[Interval], history: History) -> list[str]:
        notes = []
        if crashed := [span for span in owners_of(intervals) if span.uncertain]:
            notes.append(
                f"Uncertain: wfc died during {named(crashed)}, so all that changed until the run was picked up "
                "again counts as its work."
            )
        if missed := unrecorded_work(intervals):
            notes.append(f"A checkpoint around {named(missed)} is missing, so what changed then is left out.")
        if history.uncovered:
            notes.append(f"Ignored until then, and perhaps not new, so left alone: {self.listed(history.uncovered)}.")
        return notes

    def moved_to(self, run_id: str | None, path: str) -> str | None:
        runs = f"{self.prefix}{RUN_DIRS}/"
        if not path.startswith(runs):
            return path
        _, slash, inside = path.removeprefix(runs).partition("/")
        return f"{runs}{run_id}/{inside}" if run_id and slash else None

    def shown(self, path: str) -> str:
        """From the workspace, and with any bytes that are not UTF-8 replaced."""
        relative = posixpath.relpath(f"/{path}", f"/{self.prefix}") if self.prefix else path
        return os.fsencode(relative).decode(errors="replace")

    def listed(self, paths: Iterable[str]) -> str:
        return listed([self.shown(path) for path in sorted(paths)])

    def summary(self) -> FileSummary:
        history = self.history(self.timeline.intervals(WORKSPACE))
        patches = patches_of(self.store, history.files, "names") if history.files else []
        changes = {self.shown(patch.path): patch.change for patch in patches[:MAX_SUMMARY_FILES]}
        notes = []
        if unkept := [patch.path for patch in patches if not patch.kept]:
            notes.append(f"too large or unreadable, and so not in the checkpoints: {self.listed(unkept)}")
        missed = [span for span in self.timeline.spans if span.closed is not None and not (span.before and span.after)]
        if missed:
            notes.append(f"no checkpoint could be taken around {named(missed)}, so those changes cannot be undone")
        return FileSummary(changes, max(0, len(patches) - MAX_SUMMARY_FILES), tuple(notes))

    def require_recorded(self, intervals: Sequence[Interval], way_out: str) -> None:
        if missed := unrecorded_work(intervals):
            raise Refusal(
                f"a checkpoint around {named(missed)} is missing, so what changed then is not known. {way_out}",
                code="no_checkpoint",
            )


def ref_in(plan: LoadedPlan, text: str) -> NodeRef:
    ref = parse_ref(text, plan.nodes)
    plan.check_node(ref.id)
    return ref


def is_named(plan: LoadedPlan, ref: NodeRef, node: str, iterations: tuple[int, ...], attempt: int) -> bool:
    """A container stands for all that is in it."""
    return ref.covers(iterations) and ref.attempt in (None, attempt) and ref.id in plan.ancestors(node)


def refuse_if_remote(record: StoredRun, command: str) -> None:
    if record.run.settings.remote:
        raise Refusal(
            f"`wfc {command}` works on a run's own folder, and this run's was on a worker. "
            f"To bring its changes here, use: wfc apply {record.id}",
            code="unsupported",
        )


def why_no_checkpoints(record: StoredRun) -> str:
    settings = record.run.settings
    if settings.dry:
        return "it was a dry run"
    if settings.functions:
        return "Python functions take them only with `checkpoints=True`, in a git repository"
    return "it ran outside a git repository, with `[checkpoints] enabled = false`, or under wfc 0.1"


def named(spans: Iterable[Span]) -> str:
    return listed(list(dict.fromkeys(str(span.ref) for span in spans)))


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - NAMED_AT_MOST} more" if len(names) > NAMED_AT_MOST else ""
    return ", ".join(one_line(name) for name in names[:NAMED_AT_MOST]) + more


def _own_paths(database: Database) -> list[str]:
    """wfc's own files, which must never be put back to how they were, wherever they lie."""
    folders = [platformdirs.user_data_dir("wfc"), platformdirs.user_state_dir("wfc")]
    endings = () if database.shared else ("", "-wal", "-shm", "-journal", ".locks")
    return [*folders, *(os.path.abspath(database.name) + ending for ending in endings)]
