"""Prepares a rerun, says what it would do, and starts it."""

import asyncio
import functools
from collections.abc import Collection
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from wfc_compiler.errors import Refusal
from wfc_runtime.core.node_ref import NodeRef
from wfc_runtime.core.state import Execution
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.messages import Usage
from wfc_runtime.service.going_back import FilesPreview, held_still, require_at_rest
from wfc_runtime.service.launch import prepare_run, started_now
from wfc_runtime.service.outside import commands_outside
from wfc_runtime.service.rerun.files import RerunFiles, look_back
from wfc_runtime.service.rerun.past import Key, Past
from wfc_runtime.service.rerun.relaunch import RerunRequest, relaunch_of
from wfc_runtime.service.rerun.replay import Replay
from wfc_runtime.service.rerun.reuse import find_reuse
from wfc_runtime.service.run_files import RunFiles, listed, why_no_checkpoints
from wfc_runtime.service.runs import Runs
from wfc_runtime.service.totals import seconds_at_work
from wfc_runtime.service.undo import executions_named
from wfc_runtime.service.workspace_settings import set_up_worktree
from wfc_runtime.workspace.checkpoints.store import remove_store
from wfc_runtime.workspace.copies.worktree import add_worktree, worktree_folder
from wfc_runtime.workspace.repository import Repository


class Start(Struct, frozen=True):
    node: str
    reason: str


class RerunPreview(Struct):
    run: str  # The old one.
    reused: list[str]  # Each as `NODE#2.1`.
    redone: list[str]  # What the old run began and the new one does not reuse.
    starts: list[Start]  # Where the new run goes on. With none, there is nothing to run.
    saved: Usage
    saved_seconds: float
    files: FilesPreview
    worktree: str | None = None


class Rerun:
    """Nothing is changed or stored until `start`."""

    def __init__(self, runs: Runs, old: StoredRun, fresh: StoredRun, request: RerunRequest) -> None:
        self._runs, self._old, self._fresh, self._request = runs, old, fresh, request
        self.preview: RerunPreview
        self._replay: Replay
        self._files: RerunFiles | None = None

    async def plan(self) -> None:
        runs, old, start = self._runs, self._old, self._request.start
        record, executions = runs.store.load(old.id, history=True, timeline=True)
        self._old = record
        past = Past(record, executions, runs.store.recorded_lines(record, ("prompt", "reply", "output", "echo")))
        barred: dict[Key, str] = {}
        if start is not None:
            named = executions_named(record, executions, start)
            barred = {(each.node, each.iterations): "--from names it" for each in named}
        await asyncio.to_thread(self._plan, past, barred)
        if self._files and (line := self._files.first_line_undone) is not None:
            self.preview.files.outside = commands_outside(runs, record, line)

    async def start(self, *, detach: bool = False) -> str:
        """Put the files back, store the new run and set it going. Returns its id."""
        runs, fresh, seen = self._runs, self._fresh, self._old.run.state.log_size
        async with held_still(runs, self._old.id) as old:
            if old.run.state.log_size != seen:
                await self.plan()
            elif self._files:  # Someone may have edited a file since the preview.
                self.preview.files = replace(
                    await asyncio.to_thread(self._files.preview), outside=self.preview.files.outside
                )
            if conflicts := self.preview.files.conflicts:
                raise Refusal(
                    f"someone else has changed {listed(conflicts)} too, and going back would lose that, so nothing "
                    f"was done. Set those edits aside first, or work in a new folder: wfc rerun {old.id} --worktree",
                    code="conflict",
                )
            record = replace(fresh, run=self._replay.hand_over())
            try:
                await self._set_files(record)
            except BaseException:
                if self._files:  # No run will own the checkpoints that were handed on.
                    await asyncio.to_thread(remove_store, fresh.id, Repository.around(Path(fresh.home)))
                raise
        record.run.settings = started_now(record.run.plan, record.run.settings)
        if self._files:
            await asyncio.to_thread(self._files.freshen_stop_files)
        return await runs.start(record, detach=detach)

    async def _set_files(self, record: StoredRun) -> None:
        if self._files:
            await asyncio.to_thread(self._files.carry_out, shared=self._runs.store.database.shared)
            record.timeline = self._files.timeline()
        elif self.preview.worktree:
            await asyncio.to_thread(add_worktree, Path(record.home), record.id)
        if self.preview.worktree:
            await set_up_worktree(record.run.settings, record.environment)

    def _plan(self, past: Past, barred: dict[Key, str]) -> None:
        old, fresh = past.record, self._fresh
        files = RunFiles(old) if old.run.settings.checkpoints else None
        if files:
            files.close_open_spans(self._runs.store.database)
        looking_back = functools.partial(look_back, files, fresh) if files else lambda *_: None
        replay = self._replay = find_reuse(past, fresh, barred, looking_back)
        self._files = RerunFiles(files, fresh, replay) if files else None
        if self._files:
            files_preview = self._files.preview()
        else:
            files_preview = FilesPreview(notes=[f"No file is put back: {why_no_checkpoints(old)}."])
        reused = [event.subject for event in replay.reused if isinstance(event.subject, Execution)]
        keys = {(each.node, each.iterations) for each in reused}
        paid_for = [attempt for key in keys for attempt in past.attempts[key]]
        self.preview = RerunPreview(
            run=old.id,
            reused=[str(NodeRef(each.node, each.iterations)) for each in reused],
            redone=[
                str(each.ref) for each in past.events if isinstance(each.subject, Execution) and each.key not in keys
            ],
            starts=[Start(str(NodeRef(*key)), replay.reason_at(key)) for key in replay.frontier()],
            saved=sum((each.usage for each in paid_for if each.usage), Usage()),
            saved_seconds=sum(seconds_at_work(each, each.started) for each in paid_for),
            files=files_preview,
            worktree=fresh.run.settings.roots[0] if fresh.run.settings.project else None,
        )


async def prepare_rerun(runs: Runs, run: str, request: RerunRequest, *, provided: Collection[str] = ()) -> Rerun:
    old = require_at_rest(runs, run)
    fresh = await prepare_run(*relaunch_of(old, request), provided=provided)
    return await plan_rerun(runs, old, fresh, request)


async def plan_rerun(runs: Runs, old: StoredRun, fresh: StoredRun, request: RerunRequest) -> Rerun:
    """`fresh` is what `prepare_run` made of `relaunch_of`."""
    settings = replace(fresh.run.settings, rerun_of=old.id)
    if request.options.worktree or old.run.settings.project:
        folder = await asyncio.to_thread(worktree_folder, Path(fresh.home), fresh.id)
        settings = replace(settings, roots=(str(folder), *settings.roots[1:]), project=fresh.home)
    fresh.run.settings = settings
    rerun = Rerun(runs, old, fresh, request)
    await rerun.plan()
    return rerun
