"""Plays a scenario: drives its run in a scratch workspace, and acts as the person who replies and controls."""

import asyncio
import json
import os
import tempfile
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from wfc_compiler import ir
from wfc_compiler.diagnostics.rule import quote
from wfc_compiler.errors import Refusal
from wfc_compiler.machine.states import State
from wfc_compiler.nodes.rows import Trigger
from wfc_runtime.config import Limits, with_limits
from wfc_runtime.core.events import Cancel, PauseRun, Permit, Reply, Resume, Retry
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.region import Region
from wfc_runtime.core.state import Line
from wfc_runtime.engine.driver import Driver
from wfc_runtime.engine.host import Host
from wfc_runtime.engine.journal import Journal, StoredRun, StoreError
from wfc_runtime.engine.requests import AnyControl, Request, Revise
from wfc_runtime.engine.subscriptions import Update
from wfc_runtime.service.launch import Options, new_record, settings_for
from wfc_runtime.service.view import RunView, describe
from wfc_runtime.testing.scenarios.clock import run_virtually, virtual_time
from wfc_runtime.testing.scenarios.executor import ScriptedExecutor, write_files
from wfc_runtime.testing.scenarios.journal import MemoryJournal
from wfc_runtime.testing.scenarios.outcomes import Outcome, outcome_of
from wfc_runtime.testing.scenarios.scenario import Scenario, ScriptedControl

if TYPE_CHECKING:
    from wfc_runtime.store.store import Store

MAX_WORK = 250_000  # Turns and polls in one scenario.
_NO_OPTIONS = Options()


class Played(Struct):
    """What came of a scenario."""

    view: RunView
    lines: list[Line]
    starts: list[str]  # Every node, each time that it started.
    outcomes: set[Outcome]
    prompts: dict[str, list[str]]
    problems: list[str]  # What kept the script from being followed.


def play(
    program: LoadedPlan,
    scenario: Scenario,
    *,
    options: Options = _NO_OPTIONS,
    limits: Limits | None = None,
    store: "Store | None" = None,
    start: float = 0,
) -> Played:
    """A dry run brings `options`, which win over the scenario; `limits`, which lose to it; and its store and time."""
    options = replace(
        options,
        inputs={**scenario.inputs, **options.inputs},
        accept_stale_files=options.accept_stale_files or scenario.accept_stale_files,
    )
    with tempfile.TemporaryDirectory(prefix="wfc-scenario-") as folder:
        workspace = os.path.realpath(folder)
        write_files(scenario.files, workspace)
        settings = settings_for(program.recipe, (workspace,), with_limits(limits or Limits(), scenario.limits), options)
        record = new_record(program, replace(settings, dry=True), start, label=options.label)
        release = store.lock(record.id) if store else None
        try:
            return run_virtually(_Director(record, scenario, store or MemoryJournal()).direct(), start)
        finally:
            if release:
                release()


class _Director:
    def __init__(self, record: StoredRun, scenario: Scenario, journal: Journal) -> None:
        self._record, self._run = record, record.run
        self._world = ScriptedExecutor(scenario, self._on_work)
        self._host = Host(journal, virtual_time)
        self._replies = {node: deque(texts) for node, texts in scenario.replies.items()}
        self._controls = deque(scenario.controls)
        self._sent = 0  # Of the first control's `times`.
        self._work = 0
        self._changed = asyncio.Event()
        self._lines: list[Line] = []
        self._starts: list[str] = []
        self._started: set[tuple[str, tuple[int, ...], int]] = set()
        self._outcomes: set[Outcome] = set()
        self._problems = self._world.problems
        self._host.subscriptions.subscribe(self._on_update)
        self._run.schedule.observer = self._observe

    async def direct(self) -> Played:
        for control in self._controls:
            if control.at is not None:
                asyncio.get_running_loop().call_later(control.at, self._changed.set)
        await self._adopt(None)
        while not self._problems:
            self._changed.clear()
            if self._driver.left.done():
                self._driver.left.result()
            if request := self._next_reply() or self._next_control(self._is_due):
                await self._send(request)
            elif self._is_over() and not (self._controls and self._is_early(self._controls[0])):
                self._report_leftovers()
                break
            else:
                await self._changed.wait()
        view = describe(self._record)
        played = Played(view, [*self._lines], self._starts, {*self._outcomes}, self._world.prompts, self._problems)
        await self._driver.stop()
        return played

    async def _adopt(self, request: Request | None) -> None:
        self._driver = Driver(self._host, self._record, self._world)
        self._driver.left.add_done_callback(lambda _: self._changed.set())
        await self._driver.adopt(interrupted=False, request=request, drive=True)

    async def _send(self, control: AnyControl) -> None:
        try:
            await (self._driver.handle if self._driver.state.can_commit else self._adopt)(Request(control))
        except StoreError:
            raise
        except Refusal as refusal:
            self._problems.append(f"a control was refused: {refusal}")

    def _next_reply(self) -> Reply | None:
        for node, texts in self._replies.items():
            if texts and (region := self._run.region_at(node)) and region.at.phase == "waiting":
                return Reply(texts.popleft(), node)
        return None

    def _next_control(self, is_due: Callable[[ScriptedControl], bool]) -> AnyControl | None:
        if not (self._controls and is_due(scripted := self._controls[0])):
            return None
        self._sent = (self._sent + 1) % scripted.times
        if not self._sent:
            self._controls.popleft()
        return _control(scripted)

    def _is_due(self, control: ScriptedControl) -> bool:
        if control.at is not None:
            return not self._is_early(control)
        if control.during is not None:
            return False
        # An answer goes as soon as its node waits for one, whatever other branches are doing.
        trigger = _trigger(control)
        return self._is_over() or (
            trigger is not None
            and any(region.takes(trigger) and control.node in (None, region.at.node) for region in self._run.regions())
        )

    def _is_early(self, control: ScriptedControl) -> bool:
        return control.at is not None and virtual_time() < self._record.created + control.at - 1e-4

    def _is_over(self) -> bool:
        """Whether the run rests, or has only watches left that would poll for ever."""
        if not self._driver.state.can_commit:
            return True
        if not (idle := self._world.idle_for_good) or self._run.state.status != "running":
            return False
        return not self._run.settings.limits.max_time and all(
            region.at.node in idle and region.at.phase != "stopping" and _has_no_timeout(region.current.node)
            for region in self._run.schedule.busy
        )

    def _report_leftovers(self) -> None:
        if self._controls:
            control = self._controls[0]
            self._problems.append(
                f"the control `{control.do}` was never sent: {quote(str(control.during))} did not run"
            )
        for node, texts in self._replies.items():
            if texts:
                self._problems.append(f"{quote(node)} never waited for the reply {quote(texts[0])}")

    async def _on_work(self, node: str) -> None:
        self._work += 1
        if self._work == MAX_WORK + 1:
            self._problems.append(f"the scenario was stopped after {MAX_WORK:,} turns and polls")
        while control := self._next_control(lambda scripted: scripted.during == node):
            # The control may cancel this very piece of work.
            await asyncio.shield(self._send(control))

    def _on_update(self, update: Update) -> None:
        self._lines += update.events
        self._changed.set()

    def _observe(self, region: Region, left: State, trigger: str) -> None:
        if outcome := outcome_of(region, left, trigger):
            self._outcomes.add(outcome)
        for node in (*region.at.within, region.at.node):
            if node is not None:
                execution = self._run.find(node, region.execution)
                assert execution is not None
                if (start := (node, execution.iterations, execution.first_line)) not in self._started:
                    self._started.add(start)
                    self._starts.append(node)


def _has_no_timeout(node: ir.Node) -> bool:
    return isinstance(node, ir.Watch) and not node.idle_timeout


def _trigger(control: ScriptedControl) -> Trigger | None:
    if control.do == "resume":
        return Trigger.EXTEND if control.extend else Trigger.COMPLETE if control.complete_loop else Trigger.RESUME
    return {"reply": Trigger.REPLIED, "allow": Trigger.ANSWERED, "deny": Trigger.ANSWERED}.get(control.do)


def _control(scripted: ScriptedControl) -> AnyControl:
    match scripted.do:
        case "pause":
            return PauseRun()
        case "cancel":
            return Cancel()
        case "resume":
            return Resume(scripted.node, scripted.extend, scripted.complete_loop, dict(scripted.limits))
        case "reply":
            return Reply(scripted.text, scripted.node)
        case "allow" | "deny":
            return Permit(scripted.do, scripted.node, scripted.always)
        case "retry":
            return Retry(scripted.node)
        case "revise":
            return Revise("revision.json", json.dumps({"steps": scripted.steps}, indent=1))
