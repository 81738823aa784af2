"""One piece of work: performs it, and passes what it says back to its run."""

import asyncio
import contextlib
import json
import traceback
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterator, Sequence
from typing import Any, Literal, Protocol, TypeVar

from wfc_compiler.errors import Refusal
from wfc_runtime.core.events import (
    AccessRefused,
    Answered,
    AnswerSpent,
    AnyWork,
    Blocked,
    CheckFile,
    Done,
    Event,
    Fork,
    Logged,
    Merge,
    Result,
    SessionOpened,
    Signalled,
    Stamped,
    Tick,
)
from wfc_runtime.core.freshness import stop_files_near
from wfc_runtime.core.log import RanOutside
from wfc_runtime.core.lookahead import steps_after
from wfc_runtime.engine.executor import Executor
from wfc_runtime.engine.host import Host
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.engine.recorder import Recorder
from wfc_runtime.engine.requests import Request, Revise
from wfc_runtime.engine.storable import made_storable
from wfc_runtime.messages import (
    MAX_OUTPUT_BYTES,
    SEVERITY_OF_STATUS,
    Access,
    Answer,
    Failed,
    Faulted,
    Finished,
    LogKind,
    NextStep,
    Poll,
    Severity,
    Suspended,
    Turn,
)
from wfc_runtime.ports import Site
from wfc_runtime.system.processes import Spawner

T = TypeVar("T")


class RunDriver(Protocol):
    """A driver, as its work sees it."""

    host: Host
    record: StoredRun
    executor: Executor
    closers: set[Callable[[], Coroutine[Any, Any, None]]]
    recorder: Recorder | None

    def post(self, event: Event, *, urgent: bool = True) -> None: ...

    async def commit(self, event: Event) -> None: ...

    async def handle(self, request: Request) -> None: ...


class DriverContext:
    """The `WorkContext` that agents and watch handlers are given."""

    def __init__(self, driver: RunDriver, work: AnyWork) -> None:
        self._driver = driver
        self._record = driver.record
        self._work = work
        self.site = _site_of(driver.record, work)
        self.checkpointed = False
        self._spawner: Spawner | None = None
        self._severity: Severity | None = None  # Of the last signal.
        self._timeout: asyncio.Timeout | None = None  # While it applies.
        self._time_left = 0.0
        self._holds = 0
        self._stop_files: Collection[str] = ()

    async def perform(self) -> Done:
        result: Result
        recorder = self._driver.recorder
        try:
            result = (recorder and await self._begin(recorder)) or await self._attempt()
        except BaseException as error:  # An agent may be a user's own function; its fault is the step's alone.
            if _must_pass(error):
                raise
            result = self._failure(error)
        finally:
            if self._spawner:
                self._spawner.close()
        if self._went_wrong(result):
            await self._driver.executor.kill(self._record.id, {self._work.serial})
        if self._stop_files:
            await self._stamp(has_ended=True)
        if recorder:
            await recorder.end([self._work.serial], self)
        return Done(self._work.node, self._work.serial, made_storable(result))

    async def _begin(self, recorder: Recorder) -> Failed | Suspended | None:
        if held := await recorder.prepare(self._work, self):
            return held
        if span := await recorder.begin(self._work, self):
            await self._driver.commit(Tick())
            self.checkpointed = span.before is not None
        return None

    async def _attempt(self) -> Result:
        executor, work = self._driver.executor, self._work
        if isinstance(work, Fork | Merge):
            assert self._driver.recorder
            return await (
                self._driver.recorder.fork(work) if isinstance(work, Fork) else self._driver.recorder.merge(work)
            )
        if isinstance(work, CheckFile):
            return await executor.check_file(work, self.site)
        run = self._record.run
        if run.plan.stop_files and (region := run.schedule.working.get(work.serial)):
            self._stop_files = stop_files_near(run, region.execution)
            await self._stamp(has_ended=False)
        if isinstance(work, Poll):
            async with self._driver.host.poll_slots:
                return await self._in_time("poll", executor.poll(work, self))
        result = await self._in_time("turn", executor.take_turn(work, self))
        if isinstance(result, Finished) and len(result.output) > MAX_OUTPUT_BYTES:
            return Failed(f"the output is larger than {MAX_OUTPUT_BYTES // 2**20} MB")
        return result

    async def _stamp(self, *, has_ended: bool) -> None:
        stamps = await self._driver.executor.stamp_files(self._stop_files, self.site)
        self._driver.post(Stamped(self._work.node, self._work.serial, stamps, has_ended), urgent=False)

    async def _in_time(self, kind: str, work: Awaitable[T]) -> T | Suspended:
        own_timeout = self._work.timeout if isinstance(self._work, Turn) else None
        seconds = own_timeout or self.site.turn_timeout
        timeout = self._timeout = asyncio.timeout(seconds)
        try:
            async with timeout:
                return await work
        except TimeoutError:
            if not timeout.expired():
                raise
            return Suspended("timeout", f"the {kind} ran past its timeout of {seconds:g} s")
        finally:
            self._timeout = None

    def _failure(self, error: BaseException) -> Failed:
        if isinstance(error, Refusal):
            return Failed(str(error))
        self.log("stderr", "".join(traceback.format_exception(error)))
        return Failed(f"{type(error).__name__}: {error}".removesuffix(": "))

    def _went_wrong(self, result: Result) -> bool:
        """If so, what the work started ends with it."""
        if isinstance(result, Finished):
            return (result.severity or self._severity) == "error"
        return isinstance(result, Failed | Faulted) or (isinstance(result, Suspended) and result.reason == "timeout")

    # What agents and watch handlers may use.

    @property
    def spawner(self) -> Spawner:
        self._spawner = self._spawner or Spawner(self._record.id, self._work.serial, self._record.environment)
        return self._spawner

    def log(self, kind: LogKind, text: str) -> None:
        self._driver.post(Logged(self._work.node, self._work.serial, kind, made_storable(text)), urgent=False)

    def log_outside(self, command: str) -> None:
        self._driver.post(Logged(self._work.node, self._work.serial, "echo", "", RanOutside(made_storable(command))))

    @contextlib.contextmanager
    def untimed(self) -> Iterator[None]:
        self._hold_timeout(+1)
        try:
            yield
        finally:
            self._hold_timeout(-1)

    async def ask(self, access: Access) -> Answer | None:
        if (asker := self._driver.host.asker) is None:
            return None
        with self.untimed():
            given = await asker(self._work.node, access)
        if given is None:
            return None
        answer, always = given
        await self._commit(Answered(self._work.node, self._work.serial, answer, always))
        return answer

    async def spend(self, answer: Answer) -> None:
        await self._commit(AnswerSpent(self._work.node, self._work.serial, answer))

    async def note_refusal(self, access: Access, reason: str) -> None:
        await self._commit(AccessRefused(self._work.node, self._work.serial, access, reason))

    def note_block(self, reason: str, rule: str | None) -> None:
        self._driver.post(made_storable(Blocked(self._work.node, self._work.serial, reason, rule)))

    async def admit(self, command: str) -> Failed | Suspended | None:
        return await self._driver.executor.admit(command, self._work, self)

    async def signal(self, severity: Severity, message: str) -> None:
        await self._signal(severity, message, overriding=False)

    async def keep_session(self, session: str) -> None:
        await self._commit(SessionOpened(self._work.node, self._work.serial, session))

    async def transcript(self) -> Sequence[tuple[LogKind, str]]:
        lines = self._driver.host.journal.lines_of(self._record, self._record.run.execution_of(self._work))
        return [(line.kind, line.text) for line in lines if line.kind != "status"]

    def next_steps(self, programs: Collection[str]) -> Sequence[NextStep]:
        run = self._record.run
        return () if run.state.pause_requested else steps_after(run, self._work, programs)

    def before_leaving(self, close: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self._driver.closers.add(close)

    async def replace_remaining(self, steps: Sequence[Any], permitted: tuple[str, ...] | None = ()) -> None:
        self._require_top_level()
        document = json.dumps({"steps": steps}, indent=1)
        revise = Revise("update_workflow.json", document, vetted=False, step=self._work.node, permitted=permitted)
        await self._driver.handle(Request(revise))

    async def set_status(self, status: Literal["completed", "failed", "paused"], message: str) -> None:
        self._require_top_level()
        await self._signal(SEVERITY_OF_STATUS[status], message, overriding=True)

    async def _signal(self, severity: Severity, message: str, *, overriding: bool) -> None:
        if severity != "info":
            self._severity = severity
        await self._commit(Signalled(self._work.node, self._work.serial, severity, message, overriding))

    async def _commit(self, event: Event) -> None:
        await self._driver.commit(made_storable(event))

    def _require_top_level(self) -> None:
        if not (isinstance(self._work, Turn) and self._work.top_level):
            raise Refusal("only a top-level step may update its workflow", code="not_permitted")

    def _hold_timeout(self, change: int) -> None:
        """Holds are counted, since an agent may have several questions open at once."""
        self._holds += change
        timeout, now = self._timeout, asyncio.get_running_loop().time()
        if timeout is None or timeout.expired():
            return
        if (deadline := timeout.when()) is not None:
            self._time_left = deadline - now
        timeout.reschedule(None if self._holds else now + self._time_left)


def _site_of(record: StoredRun, work: AnyWork) -> Site:
    settings = record.run.settings
    roots = (work.folder or settings.roots[0], *settings.roots[1:])
    return Site(record.id, roots, settings.limits.turn_timeout, settings.limits.max_parallel)


def _must_pass(error: BaseException) -> bool:
    """Whether the work is being told to stop. A `CancelledError` may also have leaked from a task of its own."""
    if isinstance(error, KeyboardInterrupt | GeneratorExit):
        return True
    task = asyncio.current_task()
    return isinstance(error, asyncio.CancelledError) and task is not None and task.cancelling() > 0
