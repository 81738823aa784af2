"""Drives one run until it rests. It decides nothing: it feeds the core, and does as the core says."""

import asyncio
import logging
from collections.abc import Callable, Collection, Coroutine
from typing import Any

from wfc_compiler.errors import Refusal
from wfc_compiler.nodes.rows import Phase
from wfc_compiler.text import storable
from wfc_runtime.core.apply import apply
from wfc_runtime.core.controls import started_nodes
from wfc_runtime.core.events import (
    Adopted,
    AnyWork,
    Cancel,
    Done,
    Event,
    KillAll,
    Resume,
    Stop,
    Stopped,
    Tick,
)
from wfc_runtime.core.pauses import opens_pause
from wfc_runtime.core.state import FINAL
from wfc_runtime.engine.context import DriverContext
from wfc_runtime.engine.executor import Executor
from wfc_runtime.engine.host import Host
from wfc_runtime.engine.journal import Commit, Outcome, StoredRun
from wfc_runtime.engine.lifecycle import NEXT_STATES, DriverState
from wfc_runtime.engine.recorder import Recorder
from wfc_runtime.engine.requests import Request, Revise
from wfc_runtime.engine.stop_file_paths import known_stop_files
from wfc_runtime.engine.subscriptions import Update
from wfc_runtime.system.environment import accept_environment

CLOCK_JUMP_SECONDS = 1  # A smaller difference between the two clocks is not worth an event.

logger = logging.getLogger(__name__)


class Driver:
    def __init__(
        self,
        host: Host,
        record: StoredRun,
        executor: Executor,
        on_leave: Callable[[], None] | None = None,
        recorder: Recorder | None = None,
    ) -> None:
        """Nothing happens until `adopt`."""
        self.host, self.record, self.run, self.executor = host, record, record.run, executor
        self._loop = asyncio.get_running_loop()
        self.left: asyncio.Future[None] = self._loop.create_future()  # Fails with what made it abandon the run.
        self.closers: set[Callable[[], Coroutine[Any, Any, None]]] = set()  # Of what its work has kept open.
        self._on_leave = on_leave
        self.recorder = recorder
        self._summarising = False
        self._work: dict[int, asyncio.Task[None]] = {}  # By serial.
        self._chores: set[asyncio.Task[object]] = set()
        self._open_requests = 0  # The run must stay owned for these.
        self._answers: list[tuple[int, Outcome]] = []
        self._commit_waiters: list[asyncio.Future[None]] = []
        self._timer: asyncio.TimerHandle | None = None
        self._committed_launch = self._launch() if record.epoch else None
        self._committed_status = self.run.state.status
        # A run whose last event lies in the future has had its clock put back.
        self._clock_offset = max(host.clock(), self.run.state.clock) - self._loop.time()
        self.state = DriverState.RECOVERING
        self._enter(DriverState.RECOVERING)

    # For the run's owner.

    async def adopt(self, *, interrupted: bool, request: Request | None = None, drive: bool) -> None:
        """Take over a stored run, end what its last owner left in flight, and put `request` to it."""
        self._open_requests += 1
        try:
            had_ended = self.run.state.status in FINAL
            self._enter(DriverState.RECOVERING)
            await self._stop_work_in_flight()
            if self.recorder:
                await self.recorder.recover()
            if not self.state.can_commit:
                return
            self._apply(Adopted(interrupted))
            self._enter(DriverState.PARKED)
            # If the last owner died on the point of ending the run, it has ended now, as these two would have it.
            just_ended = not had_ended and self.run.state.status in FINAL
            if request and not (just_ended and isinstance(request.control, Resume | Cancel)):
                await self._put(request)
            if drive and self.state is DriverState.PARKED:
                self._enter(DriverState.DRIVING)
                self.post(Tick())
        finally:
            self._open_requests -= 1
            await self._committed()

    async def handle(self, request: Request, ticket: int | None = None) -> None:
        """Returns once the request's effect is committed. A refusal is raised, or is the answer to its `ticket`."""
        self._open_requests += 1
        answer = Outcome()
        try:
            await self._put(request)
        except Refusal as refusal:
            if ticket is None:
                raise
            answer = Outcome(refusal.code, storable(str(refusal)))
        finally:
            self._open_requests -= 1
            self._schedule()
        if ticket is not None:
            self._answers.append((ticket, answer))
        await self._committed()

    def look_at_clock(self) -> None:
        """Call this now and then, since a timer goes by the loop's clock and would wake late after a sleep."""
        if self.state is DriverState.DRIVING and self._account_for_jump(self.host.clock()):
            self._schedule()

    def park(self) -> None:
        """Let the work in flight finish, and then hand the run over."""
        if self.state is DriverState.DRIVING:
            self._enter(DriverState.PARKED)
            self.post(Tick())

    async def stop(self, *, interrupted: bool = True) -> None:
        """End the run's processes, and leave it paused, or else running for another process to take."""
        if self.state.can_commit:
            await self.adopt(interrupted=interrupted and self.run.has_more_to_do(), drive=False)
        await self.rest()

    async def rest(self) -> None:
        """Wait until it has left the run. Others wait too, so a waiter that is cancelled must not cancel `left`."""
        await asyncio.shield(self.left)

    @property
    def is_staying(self) -> bool:
        """Whether it will be here for a request. One that is parked is about to leave, unless it has work to finish."""
        return self.state is DriverState.DRIVING or (self.state is DriverState.PARKED and bool(self._work))

    # For its work.

    def post(self, event: Event, *, urgent: bool = True) -> None:
        if self.state.can_commit:
            try:
                self._apply(event)
            except Exception as error:  # The run may be half changed, and nobody awaits a timer or a piece of work.
                self.abandon(error)
            self._schedule(urgent=urgent)

    async def commit(self, event: Event) -> None:
        self.post(event)
        await self._committed()

    # For the committer.

    def prepare_commit(self) -> Commit:
        run, launch = self.run, self._launch()
        relaunched, self._committed_launch = launch != self._committed_launch, launch
        answers, self._answers = self._answers, []
        if self.recorder:
            run.state.files = None if run.state.status == "running" else self.recorder.summary
        if self._has_long_to_wait():
            self._enter(DriverState.PARKED)
        hand_over = run.next_needed() if self.state is DriverState.PARKED and self._is_between_work() else None
        stop_files = known_stop_files(run) if relaunched else ()
        spans = self.record.timeline.take_changes()
        return Commit(self.record, run.take_changes(), relaunched, answers, hand_over, stop_files, spans)

    def carry_out(self, commit: Commit) -> None:
        for command in commit.changes.commands:
            if isinstance(command, Stop):
                self._chore(self._stop_one(command, self._cancel([command.serial])))
            elif isinstance(command, KillAll):
                self._chore(self.executor.kill(self.record.id, None))
            elif self.state is DriverState.DRIVING:
                self._work[command.serial] = self._loop.create_task(self._perform(command))
        before, self._committed_status = self._committed_status, self.run.state.status
        has_rested = self._committed_status not in (before, "running")
        if has_rested or (self._committed_status == "running" and opens_pause(self.run, commit.changes)):
            self._chore(self.executor.announce(self.record))
        if self.recorder and (tidying := self.recorder.tidy()):
            self._chore(tidying)
        self._wake_waiters(None)
        self._set_timer()
        self._leave_if_done()
        changes, handed_over = commit.changes, commit.hand_over is not None
        self.host.subscriptions.publish(Update(self.record, changes.lines, handed_over, changes.executions.values()))

    def abandon(self, error: Exception) -> None:
        """Nothing more can be committed, so nothing may go on running."""
        if not self.state.can_commit:
            return
        if not isinstance(error, Refusal):
            logger.error("gave up on the run %s, which stands as last committed", self.record.id, exc_info=error)
        self._enter(DriverState.ABANDONING)
        self.host.committer.withdraw(self)
        self._wake_waiters(error)
        self._chore(self._give_up(error))

    # The lifecycle.

    def _enter(self, state: DriverState) -> None:
        assert state is self.state or state in NEXT_STATES[self.state], f"from {self.state} to {state}"
        self.state = state
        self.run.parked = state is not DriverState.DRIVING

    def _is_between_work(self) -> bool:
        if self._open_requests or self._work or not self.run.has_more_to_do():
            return False
        return all(region.at.phase is not Phase.STOPPING for region in self.run.schedule.working.values())

    def _has_long_to_wait(self) -> bool:
        run, linger = self.run, self.host.linger
        if linger is None or not run.deadlines or self.state is not DriverState.DRIVING:
            return False
        is_far_off = min(run.deadlines.values()) > run.state.clock + linger
        return is_far_off and self._is_between_work() and run.is_only_waiting()

    def _leave_if_done(self) -> None:
        if self._work or self._chores or self._open_requests or self.host.committer.is_pending(self):
            return
        if self.state.can_commit and not (self.state is DriverState.DRIVING and self.run.has_more_to_do()):
            if self.closers:
                self._chore(self.closers.pop()())  # Which ends by coming back here.
                return
            self._leave()
            self.left.set_result(None)

    async def _give_up(self, error: Exception) -> None:
        try:
            await self._stop_work_in_flight()
            while self.closers:
                await self.closers.pop()()
        finally:
            self._leave()
            self.left.set_exception(error)
            self.left.exception()  # Whoever cares awaits it; asyncio need not report it too.

    def _leave(self) -> None:
        self._enter(DriverState.LEFT)
        self._set_timer()
        if self.recorder:
            self.recorder.close()
        if self._on_leave:
            self._on_leave()

    # Events in.

    def _apply(self, event: Event) -> None:
        now = self.host.clock()
        self._account_for_jump(now)
        apply(self.run, event, now)

    def _account_for_jump(self, now: float) -> bool:
        """The loop's clock is never set, and stops while the machine sleeps, so comparing the two shows both."""
        jump = now - self._loop.time() - self._clock_offset
        if abs(jump) < CLOCK_JUMP_SECONDS:
            return False
        self._clock_offset += jump
        apply(self.run, Tick(slept=jump) if jump > 0 else Tick(put_back=-jump), now)
        return True

    async def _put(self, request: Request) -> None:
        control, record = request.control, self.record
        has_ended = self.run.state.status in FINAL
        if isinstance(control, Cancel) and has_ended and await self.executor.kill(record.id, None):
            return  # All that was left to cancel was what its steps had left running.
        event: Event
        if isinstance(control, Revise):
            event, agents = await self._check_revision(request)
        elif request.allow or request.allow_all:
            event, agents = control, (await self.executor.prepare(record, request, 0))[1]
        else:
            event, agents = control, record.agents
        self._apply(event)
        if request.new_env and (offered := accept_environment(record.id)) is not None:
            record.environment, self.run.state.keeps_environment = offered, True
        if agents != record.agents:
            record.agents = agents
            self.executor.use_agents(agents)

    async def _check_revision(self, request: Request) -> tuple[Event, bytes]:
        while True:
            keep = started_nodes(self.run)
            revised, agents = await self.executor.prepare(self.record, request, keep)
            assert revised is not None
            if keep == started_nodes(self.run):  # Otherwise a node started while it was being checked.
                return revised, agents

    def _set_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        if self.run.deadlines and self.state is DriverState.DRIVING:
            due = min(self.run.deadlines.values())
            self._timer = self._loop.call_later(due - self.host.clock(), self._on_timer, due)

    def _on_timer(self, due: float) -> None:
        # The loop's clock is not the run's, and may be a little ahead.
        if not self._account_for_jump(now := self.host.clock()):
            apply(self.run, Tick(), max(due, now))
        self._schedule()

    # Commits.

    def _launch(self) -> tuple[object, ...]:
        return self.run.plan, self.run.settings, self.record.agents

    def _schedule(self, *, urgent: bool = True) -> None:
        if not self.state.can_commit or self._summarising:
            return
        if self.recorder and self.run.state.status != "running" and self.recorder.is_summary_stale():
            self._summarising = True
            self.host.committer.withdraw(self)
            self._chore(self._summarise(self.recorder))
        else:
            self.host.committer.schedule(self, urgent=urgent)

    async def _summarise(self, recorder: Recorder) -> None:
        """Whoever sees that the run has come to rest must see its changed files too, so the commit waits for them."""
        try:
            await recorder.summarise()
        finally:
            self._summarising = False
        self._schedule()

    async def _committed(self) -> None:
        if not self.state.can_commit:
            await self.rest()
            return
        waiter: asyncio.Future[None] = self._loop.create_future()
        self._commit_waiters.append(waiter)
        self._schedule()
        await waiter

    def _wake_waiters(self, error: Exception | None) -> None:
        waiters, self._commit_waiters = self._commit_waiters, []
        for waiter in waiters:
            if waiter.done():
                continue
            if error is None:
                waiter.set_result(None)
            else:
                waiter.set_exception(error)

    # Work.

    async def _perform(self, work: AnyWork) -> None:
        done = await DriverContext(self, work).perform()
        if self._work.pop(work.serial, None):
            self.post(done)

    def _cancel(self, serials: Collection[int]) -> list[asyncio.Task[None]]:
        """At once, so that no result of theirs is taken from here on."""
        tasks = [self._work.pop(serial) for serial in serials if serial in self._work]
        return [task for task in tasks if task.cancel()]

    async def _stop_work(self, serials: Collection[int], cancelled: list[asyncio.Task[None]]) -> None:
        await asyncio.gather(*cancelled, return_exceptions=True)
        await self.executor.kill(self.record.id, serials)
        if self.recorder and self.state.can_commit:
            await self.recorder.end(serials)

    async def _stop_one(self, stop: Stop, cancelled: list[asyncio.Task[None]]) -> None:
        await self._stop_work({stop.serial}, cancelled)
        self.post(Done(stop.node, stop.serial, Stopped()))

    async def _stop_work_in_flight(self) -> None:
        serials = {*self.run.schedule.working, *self._work}
        if serials:
            await self._stop_work(serials, self._cancel(serials))

    def _chore(self, chore: Coroutine[Any, Any, object]) -> None:
        task = self._loop.create_task(chore)
        self._chores.add(task)
        task.add_done_callback(self._chore_done)

    def _chore_done(self, task: asyncio.Task[object]) -> None:
        self._chores.discard(task)
        if not task.cancelled() and isinstance(error := task.exception(), Exception):
            self.abandon(error)
        self._leave_if_done()
