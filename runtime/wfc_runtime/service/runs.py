"""The control API: every front door starts, reads and steers runs through `Runs`, and holds no rules of its own."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

import msgspec
from msgspec.structs import replace

from wfc_compiler.errors import Refusal
from wfc_runtime.agents.user_settings import save_rule
from wfc_runtime.core.events import Approve, Cancel, Permit, Reply, Resume
from wfc_runtime.core.node_ref import parse_ref
from wfc_runtime.core.pauses import pauses_of
from wfc_runtime.core.run import Run
from wfc_runtime.core.state import FINAL
from wfc_runtime.engine.driver import Driver
from wfc_runtime.engine.host import Asker
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.engine.requests import AnyControl, Request
from wfc_runtime.engine.subscriptions import Subscriber
from wfc_runtime.ports import Agent
from wfc_runtime.service.file_deletion import delete_files, projects_with_files
from wfc_runtime.service.owner import Owner
from wfc_runtime.service.reader import RunReader
from wfc_runtime.service.requester import requester
from wfc_runtime.service.view import RunView, describe
from wfc_runtime.store.deletion import delete_runs, ended_before
from wfc_runtime.store.listing import Listing
from wfc_runtime.system.children import stop_runs
from wfc_runtime.system.environment import is_within_work_of, offered_environment
from wfc_runtime.system.run_folder import having_folders, remove_run_folder
from wfc_runtime.system.signals import first_of

ANSWER_SECONDS = 45  # Under the store's REQUEST_SECONDS. Checking a revision can mean starting an agent.
ANSWER_POLL_SECONDS = 0.02


class Runs(RunReader):
    """The runs in one database, to start and steer as well as to read.

    Leaving `async with` interrupts any run that this object is still driving.
    """

    def __init__(self, db: str | None = None, agents: Mapping[str, Agent] | None = None) -> None:
        super().__init__(db)
        self.owner = Owner(self.store, agents or {})

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        try:
            await self.owner.stop()
        finally:
            self.store.close()

    def view(self, run: str, *, history: bool = False, old_outputs: bool = True, files: bool = False) -> RunView:
        if not history and (driver := self.owner.drivers.get(run)):
            return describe(driver.record, None, self.flags)
        return super().view(run, history=history, old_outputs=old_outputs, files=files)

    def subscribe(self, subscriber: Subscriber) -> Callable[[], None]:
        """Hear of each commit to a run that this object drives. Returns a function that ends the subscription."""
        return self.owner.host.subscriptions.subscribe(subscriber)

    def ask_with(self, asker: Asker) -> None:
        """Put requests for access to a person during the turn, rather than pause for them."""
        self.owner.host.asker = asker

    async def interrupt(self) -> None:
        """Stop the processes of every run that this object drives, and leave each paused."""
        await self.owner.stop()

    async def start(self, record: StoredRun, *, detach: bool = False) -> str:
        """Store a run from `launch.prepare_run` and set it going, here or in a process of its own."""
        await self.owner.create(record, drive=not detach)
        return record.id

    async def send(
        self,
        run: str,
        control: AnyControl,
        *,
        detach: bool = False,
        allow: Sequence[str] = (),
        allow_all: bool = False,
        save: bool = False,
        new_env: bool = False,
    ) -> str:
        """Returns the run's id once its owner has accepted the control.

        If it has no owner and the control lets it move, it is driven here, or with `detach` in a process of its own.
        `allow` and `allow_all` add rules to the run. `save` keeps what a `Permit` allows as a rule for later runs.
        With `new_env` the run goes on with this process's environment, in place of that of its launch.
        """
        run_id = self.store.find(run)
        if isinstance(control, Permit | Approve) or (isinstance(control, Reply) and not control.is_guidance):
            control = self._bind_to_question(run_id, control)
        elif isinstance(control, Resume):  # What cures a provider's refusal is often a new key.
            new_env = new_env or any(pause.reason == "provider" for pause in self.headline(run_id).pauses)
        if (
            save
            and isinstance(control, Permit)
            and control.access
            and (control.access.arguments or control.access.diff)
        ):
            control = replace(control, scope="prefix")  # A rule cannot name arguments, and the log must say so.
        request = Request(control, tuple(allow), allow_all, new_env)
        try:
            encoded = msgspec.json.encode(request)
        except UnicodeEncodeError:
            raise Refusal("that is not UTF-8 text", code="usage") from None
        # A cancel may leave a `finally` to run.
        drive = not detach and (request.sets_moving or isinstance(control, Cancel))
        with offered_environment(run_id) if new_env else contextlib.nullcontext():
            if driver := self.owner.drivers.get(run_id):
                await driver.handle(request)
            elif release := self.store.lock(run_id):
                await self.owner.adopt(run_id, release, request, drive=drive)
            else:
                await self._send_to_owner(run_id, request, self.store.post(run_id, encoded), drive)
        if save and isinstance(control, Permit) and control.access:
            save_rule(control.access, Path(self.load(run_id).home), control.scope)
        return run_id

    async def cancel(self, run: str, door: str) -> str:
        """Returns once the run's processes are gone. `door` says how it was asked for, such as "on the page"."""
        return (await self.wait(await self.send(run, Cancel(by=requester(door))))).id

    def is_driving(self, run_id: str) -> bool:
        return run_id in self.owner.drivers

    async def rest(self, run_id: str) -> None:
        """Wait until this process has stopped driving the run."""
        if driver := self.owner.drivers.get(run_id):
            await driver.rest()

    async def result(self, run: str) -> RunView:
        """The run's view once it has paused or ended, whoever drives it."""
        if driver := self.owner.drivers.get(run):
            await self._rest_or_await_approval(driver)
            return describe(driver.record, None, self.flags)
        return self.view((await self.wait(run)).id)

    async def wait(self, run: str, until: Callable[[Listing], bool] | None = None) -> Listing:
        """Wait until the run pauses or ends, whoever drives it; or for what `until` accepts."""
        await self.rest(run)
        return await super().wait(run, until)

    async def delete(self, *runs: str) -> list[str]:
        """Delete runs that have ended: all of these, or none."""
        listings = [self.headline(run) for run in runs]
        for run in listings:
            if run.status not in FINAL:
                raise Refusal(
                    f"the run {run.id} has not ended; stop it first with: wfc cancel {run.id}{self.flags}",
                    code="wrong_state",
                )
        return await self._delete([run.id for run in listings])

    async def delete_older(self, seconds: float) -> list[str]:
        """Delete the runs that ended at least so long ago."""
        return await self._delete(ended_before(self.store, time.time() - seconds))

    async def _delete(self, run_ids: Sequence[str]) -> list[str]:
        projects = projects_with_files(self.store, run_ids)
        deleted = delete_runs(self.store, list(dict.fromkeys(run_ids)))
        await stop_runs(deleted)
        await asyncio.to_thread(delete_files, {run_id: projects[run_id] for run_id in deleted if run_id in projects})
        for run_id in having_folders(deleted):
            remove_run_folder(run_id)
        return deleted

    async def _rest_or_await_approval(self, driver: Driver) -> None:
        """A driver stays for an approval's timeout, but the caller may be the one who is to answer."""
        if not driver.run.plan.has_timed_approval:
            await driver.rest()
            return
        changed = asyncio.Event()
        unsubscribe = self.subscribe(lambda _: changed.set())
        try:
            while not driver.left.done() and not _awaits_approval(driver.run):
                changed.clear()
                await first_of(driver.rest(), changed.wait())
        finally:
            unsubscribe()
        if driver.left.done():
            await driver.rest()  # Raises what made it leave.

    def _bind_to_question(self, run_id: str, answer: Reply | Permit | Approve) -> Reply | Permit | Approve:
        """So that an answer sent twice cannot also answer the node's next question."""
        if isinstance(answer, Approve) and is_within_work_of(run_id):
            raise Refusal("an approval takes a person, and this is one of the run's own steps", code="not_permitted")
        run = self.load(run_id).run
        ref = None if answer.node is None else parse_ref(answer.node, run.plan.nodes)
        reason = {Reply: "need_input", Permit: "permission", Approve: "approval"}[type(answer)]
        asked = [
            pause
            for pause in pauses_of(run)
            if pause.reason == reason and (ref is None or (ref.id == pause.node and ref.covers(pause.iterations)))
        ]
        if isinstance(answer, Reply) and not asked and answer.question is None:
            return replace(answer, is_guidance=True)
        if isinstance(answer, Approve) and not asked and answer.question is None:
            subject = "no node of the run is" if answer.node is None else f"{answer.node!r} is not"
            raise Refusal(f"{subject} waiting for an approval", code="wrong_state")
        if len(asked) != 1:
            return answer
        if isinstance(answer, Permit) and answer.access is None:
            answer = replace(answer, access=asked[0].access)
        return replace(answer, question=asked[0].question) if answer.question is None else answer

    async def _send_to_owner(self, run_id: str, request: Request, ticket: int, drive: bool) -> None:
        give_up = time.monotonic() + ANSWER_SECONDS
        try:
            while (answer := self.store.collect(ticket)) is None and time.monotonic() < give_up:
                if release := self.store.lock(run_id):  # The owner has gone, perhaps answering as it went.
                    if (answer := self.store.collect(ticket, withdraw=True)) is None:
                        return await self.owner.adopt(run_id, release, request, drive=drive)
                    release()
                    break
                await asyncio.sleep(ANSWER_POLL_SECONDS)
        finally:
            late_answer = self.store.collect(ticket, withdraw=True)
        if (answer := late_answer if answer is None else answer) is None:
            raise Refusal(
                f"the process that drives the run has not answered in {ANSWER_SECONDS} s; is it suspended?",
                code="no_answer",
            )
        if answer.code:
            raise Refusal(answer.message, code=answer.code)
        return None


def _awaits_approval(run: Run) -> bool:
    return run.state.status == "paused" and any(pause.reason == "approval" for pause in pauses_of(run))
