"""One piece of work: runs it, and passes what it says back to its run."""

import asyncio
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from msgspec.structs import replace

from wfc_compiler.errors import Refusal
from wfc_compiler.text import storable
from wfc_runtime.core.events import Answered, CheckFile, Done, Logged, SessionOpened, Signalled
from wfc_runtime.engine.requests import Request, Revise
from wfc_runtime.messages import (
    MAX_OUTPUT_BYTES,
    Access,
    Answer,
    Failed,
    Faulted,
    Finished,
    LogKind,
    Poll,
    Severity,
    Suspended,
    Turn,
    TurnResult,
)
from wfc_runtime.ports import Site
from wfc_runtime.workspace.stop_files import check_file

if TYPE_CHECKING:
    from wfc_runtime.engine.driver import Driver

SEVERITIES: dict[str, Severity] = {"completed": "success", "failed": "error", "paused": "warning"}


class DriverContext:
    """The `Link` that agents and watch handlers are given."""

    def __init__(self, driver: "Driver", work: Turn | Poll | CheckFile) -> None:
        self._driver = driver
        self._work = work
        self._timeout: asyncio.Timeout | None = None
        self._questions = 0
        self._time_left = 0.0

    async def perform(self) -> None:
        driver, work = self._driver, self._work
        try:
            if isinstance(work, Turn):
                done = Done(work.node, work.serial, await self._take_turn(work))
            elif isinstance(work, Poll):
                async with driver.engine.polls:
                    done = Done(work.node, work.serial, await driver.executor.poll(work, self))
            else:
                done = Done(work.node, work.serial, check_file(work, self.site.roots))
        except Exception as error:  # An agent may be a user's own function; its fault is the step's, not the run's.
            reason = str(error) if isinstance(error, Refusal) else f"{type(error).__name__}: {error}"
            await driver.executor.kill(driver.record.id, {work.serial})
            done = Done(work.node, work.serial, Failed(storable(reason)))
        driver.finish_work(done)

    async def _take_turn(self, turn: Turn) -> TurnResult:
        driver = self._driver
        seconds = driver.run.settings.limits.turn_timeout
        try:
            async with asyncio.timeout(seconds) as self._timeout:
                result = await driver.executor.take_turn(turn, self)
        except TimeoutError:
            if not (self._timeout and self._timeout.expired()):
                raise
            result = Suspended("timeout", f"the turn ran past its timeout of {seconds:g} s")
        if isinstance(result, Finished):
            if len(result.output) > MAX_OUTPUT_BYTES:
                return Failed(f"the output is larger than {MAX_OUTPUT_BYTES // 2**20} MB")
            if not (result.output.isascii() and result.message.isascii()):
                return replace(result, output=storable(result.output), message=storable(result.message))
        elif isinstance(result, Faulted) or (isinstance(result, Suspended) and result.reason == "timeout"):
            await driver.executor.kill(driver.record.id, {turn.serial})
        return result

    @property
    def site(self) -> Site:
        return Site(self._driver.record.id, self._driver.run.settings.roots)

    def log(self, kind: LogKind, text: str) -> None:
        self._driver.post(Logged(self._work.node, self._work.serial, kind, storable(text)), urgent=False)

    async def ask(self, access: Access) -> bool | None:
        if (asker := self._driver.engine.asker) is None:
            return None
        self._hold_timeout(+1)
        try:
            given = await asker(self._work.node, access)
        finally:
            self._hold_timeout(-1)
        if given is None:
            return None
        allowed, always = given
        await self._driver.commit(Answered(self._work.node, self._work.serial, Answer(access, allowed), always))
        return allowed

    async def admit(self, command: str) -> Failed | Suspended | None:
        return await self._driver.executor.admit(command, self._work, self)

    async def signal(self, severity: Severity, message: str) -> None:
        await self._driver.commit(Signalled(self._work.node, self._work.serial, severity, storable(message)))

    async def keep_session(self, session: str) -> None:
        await self._driver.commit(SessionOpened(self._work.node, self._work.serial, session))

    async def transcript(self) -> Sequence[tuple[LogKind, str]]:
        driver = self._driver
        lines = driver.engine.journal.lines_of(driver.record, driver.run.entries[self._work.node])
        return [(line.kind, line.text) for line in lines if line.kind != "status"]

    async def replace_remaining(self, steps: Sequence[Any]) -> None:
        self._require_top_level()
        document = json.dumps({"steps": steps}, indent=1)
        await self._driver.handle(Request(Revise("update_workflow.json", document, vetted=False)))

    async def set_status(self, status: Literal["completed", "failed", "paused"], message: str) -> None:
        self._require_top_level()
        signal = Signalled(self._work.node, self._work.serial, SEVERITIES[status], storable(message), overriding=True)
        await self._driver.commit(signal)

    def _require_top_level(self) -> None:
        if not (isinstance(self._work, Turn) and self._work.top_level):
            raise Refusal("only a top-level step may update its workflow", code="not_permitted")

    def _hold_timeout(self, change: int) -> None:
        """Time spent waiting for a person does not count. An agent may have several questions open at once."""
        self._questions += change
        timeout, now = self._timeout, self._driver.loop.time()
        if timeout is None or timeout.expired() or self._work.serial not in self._driver.work:
            return
        if (deadline := timeout.when()) is not None:
            self._time_left = deadline - now
        timeout.reschedule(None if self._questions else now + self._time_left)
