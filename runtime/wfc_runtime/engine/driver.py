"""Drives one run until it rests. It decides nothing: it feeds the core, and does as the core says."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from wfc_compiler.errors import Refusal
from wfc_runtime.core.apply import apply
from wfc_runtime.core.controls import started_nodes
from wfc_runtime.core.events import Adopted, Cancel, Done, Event, KillAll, Resume, Stop, Stopped, Tick
from wfc_runtime.core.state import FINAL
from wfc_runtime.engine.committer import GroupCommitter
from wfc_runtime.engine.context import DriverContext
from wfc_runtime.engine.executor import Executor
from wfc_runtime.engine.journal import Commit, StoredRun
from wfc_runtime.engine.requests import Request, Revise


class Driver:
    def __init__(
        self, engine: GroupCommitter, record: StoredRun, executor: Executor, release: Callable[[], None] | None = None
    ) -> None:
        """The run stays parked, with no work starting, until `drive`. `release` gives up its ownership."""
        self.engine, self.record, self.run, self.executor = engine, record, record.run, executor
        self.loop = asyncio.get_running_loop()
        self.rested: asyncio.Future[None] = self.loop.create_future()
        self.work: dict[int, asyncio.Task[None]] = {}  # By serial.
        self.ending = False
        self.linger: float | None = None  # If set, a run with nothing to do for longer than this is handed over.
        self._release = release
        self._chores: set[asyncio.Task[None]] = set()
        self._commit_waiters: list[asyncio.Future[None]] = []
        self._answers: list[tuple[int, str]] = []
        self._launch = self._launch_now() if record.epoch else None
        self._announced = self.run.state.status
        self._timer: asyncio.TimerHandle | None = None
        self._uncommitted = False
        self._adopted = False  # If `adopt` is cut short, the run is left as a crash would leave it.
        self._holds = 0  # Requests being handled, which the run must stay owned for.
        self.run.parked = True
        engine.drivers[record.id] = self

    async def adopt(self, *, interrupted: bool, request: Request | None = None, drive: bool) -> None:
        """Take over a stored run, end what its last owner left in flight, and put `request` to it."""
        self._holds += 1
        try:
            ended = self.run.state.status in FINAL
            self._adopted = False
            await self._kill_work_in_flight()
            self._apply(Adopted(interrupted))
            self._adopted = True
            # If the last owner died on the point of ending the run, it has ended now, as these two would have it.
            just_ended = not ended and self.run.state.status in FINAL
            if request and not (just_ended and isinstance(request.control, Resume | Cancel)):
                await self._put(request)
            if drive:
                self.drive()
        finally:
            self._holds -= 1
            await self._committed()

    def drive(self) -> None:
        self.run.parked = False
        self.post(Tick())

    async def handle(self, request: Request, ticket: int | None = None) -> None:
        """Returns once the request's effect is committed. A refusal is raised, or is the answer to its `ticket`."""
        self._holds += 1
        answer = ""
        try:
            await self._put(request)
        except Refusal as refusal:
            if ticket is None:
                raise
            answer = str(refusal)
        finally:
            self._holds -= 1
            self._schedule()
        if ticket is not None:
            self._answers.append((ticket, answer))
        await self._committed()

    async def stop(self, *, interrupted: bool = True) -> None:
        """End the run's processes, and leave it paused, or else running for another process to take."""
        if not self.ending:
            self.run.parked = True
            await self.adopt(interrupted=interrupted and self.run.has_more_to_do(), drive=False)
        await self.rest()

    async def rest(self) -> None:
        """Wait until it has left the run. Others wait too, so a waiter that is cancelled must not cancel `rested`."""
        await asyncio.shield(self.rested)

    def post(self, event: Event, *, urgent: bool = True) -> None:
        if not self.ending:
            self._apply(event)
            self._schedule(urgent=urgent)

    async def commit(self, event: Event) -> None:
        self.post(event)
        await self._committed()

    def finish_work(self, done: Done) -> None:
        if self.work.pop(done.serial, None):
            self.post(done)

    # The engine calls these.

    def prepare_commit(self) -> Commit:
        run, launch = self.run, self._launch_now()
        relaunched, self._launch = launch != self._launch, launch
        answers, self._answers = self._answers, []
        self._uncommitted = False
        if run.state.status == "running":
            run.state.changed_files = None
        elif self._announced != run.state.status:
            run.state.changed_files = self.executor.changed_files(self.record)
        return Commit(self.record, run.take_changes(), relaunched, answers, self._hand_over_time())

    def carry_out(self, commit: Commit) -> None:
        run = self.run
        for command in commit.changes.commands:
            if isinstance(command, Stop):
                self._chore(self._stop_work(command, self._cancel(command.serial)))
            elif isinstance(command, KillAll):
                self._chore(self.executor.kill(self.record.id, None))
            elif not run.parked:
                self.work[command.serial] = self.loop.create_task(DriverContext(self, command).perform())
        if self._announced != run.state.status:
            self._announced = run.state.status
            if run.state.status != "running":
                self._chore(self.executor.announce(self.record))
        if self._commit_waiters:
            self._wake_waiters(None)
        self._set_timer()
        self._rest_if_done()

    def abandon(self, error: Exception) -> None:
        """Nothing more can be committed, so nothing may go on running."""
        self.ending = True
        self._wake_waiters(error)
        self._chore(self._give_up(error))

    def _apply(self, event: Event) -> None:
        apply(self.run, event, self.engine.clock())

    async def _put(self, request: Request) -> None:
        control, record = request.control, self.record
        revised, crew, keep = None, record.crew, None
        if isinstance(control, Revise):
            while keep != (keep := started_nodes(self.run)):  # A node may start while the revision is being checked.
                revised, crew = await self.executor.prepare(record, request, keep)
            assert revised is not None
            self._apply(revised)
        else:
            if request.allow or request.allow_all:
                _, crew = await self.executor.prepare(record, request, 0)
            self._apply(control)
        if crew != record.crew:
            record.crew = crew
            self.executor.employ(crew)

    def _schedule(self, *, urgent: bool = True) -> None:
        self._uncommitted = True
        self.engine.schedule(self, urgent=urgent)

    async def _committed(self) -> None:
        if self.ending:
            return await self.rest()
        waiter: asyncio.Future[None] = self.loop.create_future()
        self._commit_waiters.append(waiter)
        self._schedule()
        return await waiter

    def _wake_waiters(self, error: Exception | None) -> None:
        waiters, self._commit_waiters = self._commit_waiters, []
        for waiter in waiters:
            if waiter.done():
                continue
            if error is None:
                waiter.set_result(None)
            else:
                waiter.set_exception(error)

    def _launch_now(self) -> tuple[object, ...]:
        return self.run.program, self.run.settings, self.record.crew

    def _hand_over_time(self) -> float | None:
        """When another process will be needed, if this one is leaving a run that has more to do."""
        run = self.run
        if self._holds or self.work or not self._adopted or not run.has_more_to_do():
            return None
        if self.linger is not None and run.deadlines and run.is_only_waiting():
            run.parked |= min(run.deadlines.values()) > run.state.clock + self.linger
        return run.next_needed() if run.parked else None

    def _set_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        if self.run.deadlines and not self.run.parked:
            due = min(self.run.deadlines.values())
            self._timer = self.loop.call_later(due - self.engine.clock(), self._on_timer, due)

    def _on_timer(self, due: float) -> None:
        # The loop's clock is not the engine's, and may run a little ahead.
        apply(self.run, Tick(), max(due, self.engine.clock()))
        self._schedule()

    def _cancel(self, serial: int) -> list[asyncio.Task[None]]:
        task = self.work.pop(serial, None)
        return [task] if task and task.cancel() else []

    async def _stop_work(self, stop: Stop, tasks: list[asyncio.Task[None]]) -> None:
        await asyncio.gather(*tasks, return_exceptions=True)
        await self.executor.kill(self.record.id, {stop.serial})
        self.post(Done(stop.node, stop.serial, Stopped()))

    async def _kill_work_in_flight(self) -> None:
        serials = {entry.serial for entry in self.run.entries.values() if entry.serial is not None} | set(self.work)
        if serials:
            tasks = [task for serial in serials for task in self._cancel(serial)]
            await asyncio.gather(*tasks, return_exceptions=True)
            await self.executor.kill(self.record.id, serials)

    def _chore(self, chore: Coroutine[Any, Any, None]) -> None:
        self._chores.add(task := self.loop.create_task(chore))
        task.add_done_callback(self._chore_done)

    def _chore_done(self, task: asyncio.Task[None]) -> None:
        self._chores.discard(task)
        if not task.cancelled() and isinstance(error := task.exception(), Exception) and not self.ending:
            self.abandon(error)
        self._rest_if_done()

    def _rest_if_done(self) -> None:
        run = self.run
        if self.work or self._chores or self._holds or self._uncommitted or self.ending:
            return
        if run.parked or not run.has_more_to_do():
            self._leave()
            self.rested.set_result(None)

    async def _give_up(self, error: Exception) -> None:
        try:
            await self._kill_work_in_flight()
        finally:
            self._leave()
            self.rested.set_exception(error)
            self.rested.exception()  # Whoever cares awaits it; asyncio need not report it too.

    def _leave(self) -> None:
        self.ending = True
        if self._timer is not None:
            self._timer.cancel()
        del self.engine.drivers[self.record.id]
        if self._release:
            self._release()
