"""The real control API, driver, core and store on a virtual clock, in a "process" that can be made to crash."""

import asyncio
import contextlib
from pathlib import Path
from unittest import mock

from wfc_compiler.analysis.pipeline import Context, analyse_data
from wfc_compiler.errors import Refusal
from wfc_compiler.machine.plan import make_plan
from wfc_runtime.config import Limits
from wfc_runtime.core.apply import apply
from wfc_runtime.core.events import Control, Retry, Revised
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.state import FINAL, Checkpointing, Settings
from wfc_runtime.engine.host import Host
from wfc_runtime.engine.journal import StoreError, new_run_id
from wfc_runtime.service.launch import new_record
from wfc_runtime.service.owner import Owner
from wfc_runtime.service.rerun.relaunch import RerunRequest
from wfc_runtime.service.rerun.service import plan_rerun
from wfc_runtime.service.revision import compile_revision
from wfc_runtime.service.workspace_settings import copies_folder
from wfc_runtime.workspace.stop_files import check_file, stamp_files


class Crash(StoreError):
    pass


class Rig:
    """Stands between the driver and the store, and in for the world, so it sees every commit and every effect.

    `actor` has `turn(turn, context)` and `poll(poll)`. `crashes` maps a commit's number to "before" or "after".
    With `recorder`, the class to take them with, the run has checkpoints.
    """

    def __init__(self, runs, folder, actor, crashes=(), recorder=None):
        self.runs, self.folder, self.actor, self.crashes = runs, Path(folder), actor, dict(crashes)
        self.recorder = recorder
        self.commits = 0
        self.phases = set()  # That a commit has found some region in.
        self.turns_taken = 0  # As committed.
        self.statuses = {}  # As committed, by node, iterations and attempt.
        self.held = None  # Whether a pause was requested, as committed.
        self.cursors = {}
        self.processes = {}  # By serial.
        self.handed_over = False
        self.dead = False
        self.turns, self.polls = [], []
        self.accepted = []  # Controls whose effect was committed.
        self.refusals = []
        runs.store.database.hand_over = lambda *_: None
        runs.store.database.expects_owner = lambda _: True
        self._boot()

    def __enter__(self):
        self._patches = contextlib.ExitStack()
        self._patches.enter_context(mock.patch("wfc_runtime.engine.driver.apply", self._apply))
        self._patches.enter_context(mock.patch("wfc_runtime.service.owner.LiveRecorder", self.recorder))
        return self

    def __exit__(self, *error):
        self._patches.close()

    def _boot(self):
        self.dead, self._uncommitted = False, []
        host = Host(self, asyncio.get_running_loop().time)
        owner = self.runs.owner = Owner(self.runs.store, {}, host=host, executor_for=lambda record: self)
        owner._serve_inbox = lambda: None  # Every control comes from this process.

    # What a user does.

    async def start(self, recipe, inputs=None, dialect=None, **limits):
        self._compile(recipe, dialect)
        while self.held is None:
            async with self._surviving():
                await self.runs.start(self._new_record(inputs, limits))

    async def rerun(self, old, recipe, dialect=None, start=None, **limits):
        """Start a rerun of the run `old`, and return its preview."""
        self._compile(recipe, dialect)
        while self.held is None:
            async with self._surviving():
                fresh, request = self._new_record(None, limits), RerunRequest(start=start)
                rerun = await plan_rerun(self.runs, self.runs.store.load(old)[0], fresh, request)
                await rerun.start()
        return rerun.preview

    def _compile(self, recipe, dialect):
        self.recipe, self.plan = recipe, LoadedPlan(make_plan(analyse_data(recipe, dialect=dialect).require()))

    def _new_record(self, inputs, limits):
        self.id, self.limits = new_run_id(), Limits(**limits)
        checkpoints = self.recorder and Checkpointing("", 2**20, copies_folder(self.id))
        settings = Settings((str(self.folder),), inputs or {}, limits=self.limits, checkpoints=checkpoints)
        return new_record(self.plan, settings, asyncio.get_running_loop().time(), run_id=self.id)

    async def send(self, control, detach=False):
        """Whether it was accepted. A crash loses the answer, but the commit tells."""
        before = len(self.accepted)
        try:
            async with self._surviving():
                await self.runs.send(self.id, control, detach=detach)
        except Refusal as refusal:
            self.refusals.append(str(refusal))
        return len(self.accepted) > before

    async def interrupt(self):
        async with self._surviving():
            await self.runs.owner.stop()

    async def rest(self, seconds=None):
        """The run once nothing drives it, or after `seconds`."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self.handed_over or self.runs.is_driving(self.id):
                    async with self._surviving():
                        if not self.runs.is_driving(self.id):
                            adopt = self.runs.owner.adopt(self.id, self.runs.store.lock(self.id), None, drive=True)
                            await asyncio.shield(adopt)
                        await self.runs.rest(self.id)
        async with self._surviving():
            pass
        return self.runs.view(self.id)

    def history(self):
        return self.runs.view(self.id, history=True)

    @contextlib.asynccontextmanager
    async def _surviving(self):
        await self._reboot_if_dead()
        with contextlib.suppress(Crash):
            yield
        await self._reboot_if_dead()

    async def _reboot_if_dead(self):
        if self.dead:
            await asyncio.gather(*(d.rest() for d in self.runs.owner.drivers.values()), return_exceptions=True)
            self._boot()

    # The journal.

    def commit(self, commits):
        self.commits += 1
        when = self.crashes.get(self.commits)
        if when != "before":
            assert not self.runs.store.commit(commits)
            for commit in commits:
                self._observe(commit)
        if when:
            self.dead = True
            raise Crash("the process died")
        return ()

    def lines_of(self, record, execution):
        return self.runs.store.lines_of(record, execution)

    def _observe(self, commit):
        changes, state = commit.changes, commit.record.run.state
        self.accepted += self._uncommitted
        self._uncommitted = []
        self.plan = commit.record.run.plan
        self.phases.update(region.at.phase for region in commit.record.run.regions())
        for key, execution in changes.executions.items():
            was = self.statuses.get(key)
            assert was not in FINAL or was == execution.status, f"{key} was {was}, and is {execution.status}"
            is_held = self.held and state.pause_requested and not was
            assert not (is_held and execution.serial), f"{key} began in a pause"
            retried = any(isinstance(control, Retry) for control in self.accepted)
            assert execution.attempt == 1 or retried or self._has_retries(key[0]), f"{key} came back by itself"
            self.statuses[key] = execution.status
        self.cursors |= {key: kept.cursor for key, kept in changes.node_states.items()}
        self.held = state.pause_requested
        self.handed_over = commit.hand_over is not None
        self.limits = commit.record.run.settings.limits
        if state.turns > self.turns_taken and self.limits.max_turns and not state.cancelled:
            assert state.turns <= self.limits.max_turns, "a turn began past the budget"
        self.turns_taken = state.turns

    def _has_retries(self, node):
        return getattr(self.plan.nodes.get(node), "retries", 0)

    def _apply(self, run, event, now):
        apply(run, event, now)
        if isinstance(event, Control | Revised):
            self._uncommitted.append(event)

    # The world.

    async def take_turn(self, turn, context):
        with self._process(turn):
            turns = [work for work in self.processes.values() if hasattr(work, "agent")]
            assert len(turns) <= self.limits.max_parallel
            self.turns.append(turn)
            return await self.actor.turn(turn, context)

    async def poll(self, poll, context):
        with self._process(poll):
            assert poll.cursor == self.cursors.get(
                (poll.node, poll.iterations[: self.plan.item_depths.get(poll.node, 0)])
            )
            self.polls.append(poll)
            return await self.actor.poll(poll)

    async def check_file(self, check, site):
        return check_file(check, site.roots)

    async def stamp_files(self, paths, site):
        return stamp_files(paths, site.roots)

    async def kill(self, run_id, serials):
        if not self.dead:  # A crashed wfc kills nothing.
            await asyncio.sleep(0.03)
            self.processes = {s: w for s, w in self.processes.items() if serials is not None and s not in serials}

    async def prepare(self, record, request, keep):
        return compile_revision(record, request.control, keep, Context()), record.agents

    async def announce(self, record):
        pass

    @contextlib.contextmanager
    def _process(self, work):
        """Stays behind when its work is cancelled, as a real one would, until it is killed."""
        status = self.statuses.get((work.node, work.iterations, work.attempt))
        assert status in ("running", "aborted"), "it began before its commit"
        item = self.plan.item_depths.get(work.node, 0)
        twins = [other for other in self.processes.values() if other.node == work.node]
        assert all(other.iterations[:item] != work.iterations[:item] for other in twins), "its last attempt lives"
        self.processes[work.serial] = work
        yield
        self.processes.pop(work.serial, None)
