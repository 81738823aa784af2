"""Plays a scenario: drives its run in a scratch workspace, and acts as the person who replies and controls."""

import asyncio
import copy
import os
import tempfile
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from wfc_compiler import ir
from wfc_compiler.analysis.inputs import check_inputs
from wfc_compiler.diagnostics.rule import quote
from wfc_compiler.errors import Refusal
from wfc_compiler.machine.states import State
from wfc_compiler.nodes.rows import Phase, Trigger
from wfc_runtime.config import Limits, with_limits
from wfc_runtime.core.events import Approve, Reply
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.node_ref import NodeRef, parse_ref
from wfc_runtime.core.nodes.approval import ApprovalExecution
from wfc_runtime.core.region import Region
from wfc_runtime.core.state import Execution, Iterations, Line
from wfc_runtime.engine.driver import Driver
from wfc_runtime.engine.host import Host
from wfc_runtime.engine.journal import Journal, StoredRun, StoreError, new_run_id
from wfc_runtime.engine.requests import AnyControl, Request
from wfc_runtime.engine.subscriptions import Update
from wfc_runtime.messages import Work
from wfc_runtime.service.launch import Options, new_record, settings_for
from wfc_runtime.service.view import RunView, describe
from wfc_runtime.testing.scenarios.clock import run_virtually, virtual_time
from wfc_runtime.testing.scenarios.controls import control_of, trigger_of
from wfc_runtime.testing.scenarios.executor import ScriptedExecutor
from wfc_runtime.testing.scenarios.files import write_files
from wfc_runtime.testing.scenarios.journal import MemoryJournal
from wfc_runtime.testing.scenarios.outcomes import Outcome, outcomes_of
from wfc_runtime.testing.scenarios.scenario import DEFAULT_ANSWER, Scenario, ScriptedAnswer, ScriptedControl
from wfc_runtime.testing.scenarios.scripts import Scripts

if TYPE_CHECKING:
    from wfc_runtime.store.store import Store

MAX_WORK = 250_000  # Turns and polls in one scenario.
_NO_OPTIONS = Options()
_NOT_STARTED = (Phase.DECIDING, Phase.SKIPPED, Phase.UNDECIDED, Phase.PASSED, Phase.CANCELLED)
_INSTANT = 1e-4  # Seconds by which a timer may be early.


class Played(Struct):
    """What came of a scenario."""

    view: RunView
    lines: list[Line]
    starts: list[NodeRef]  # Every node, each time that it started.
    executions: dict[tuple[str, Iterations], Execution]  # The last attempt in each iteration.
    outcomes: set[Outcome]
    prompts: dict[str, list[tuple[Iterations, str]]]
    problems: list[str]  # What kept the script from being followed.


class _Answer(NamedTuple):
    """One that a person is about to give."""

    due: float
    region: Region
    question: int
    scripted: ScriptedAnswer


def play(
    plan: LoadedPlan,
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
        inputs=check_inputs(plan.recipe, {**scenario.inputs, **options.inputs}),
        accept_stale_files=options.accept_stale_files or scenario.accept_stale_files,
    )
    with tempfile.TemporaryDirectory(prefix="wfc-scenario-") as folder:
        workspace, run_id = os.path.realpath(folder), new_run_id()
        write_files(scenario.files, workspace, run_id)
        settings = settings_for(plan.recipe, (workspace,), with_limits(limits or Limits(), scenario.limits), options)
        record = new_record(plan, replace(settings, dry=True), start, label=options.label, run_id=run_id)
        release = store.lock(record.id) if store else None
        try:
            return run_virtually(_Director(record, scenario, store or MemoryJournal()).direct(), start)
        finally:
            if release:
                release()


class _Director:
    def __init__(self, record: StoredRun, scenario: Scenario, journal: Journal) -> None:
        self._record, self._run = record, record.run
        self._executor = ScriptedExecutor(scenario, record.run.plan.nodes, self._on_work)
        self._host = Host(journal, virtual_time)
        self._replies = {self._ref(node): deque(texts) for node, texts in scenario.replies.items()}
        self._approvals = Scripts(scenario.approvals, record.run.plan.nodes, DEFAULT_ANSWER)
        self._asking: deque[Region] = deque()  # Approvals that have yet to take their item of the script.
        self._answers: list[_Answer] = []
        self._controls = deque(scenario.controls)
        self._sent = 0  # Of the first control's `times`.
        self._work = 0
        self._changed = asyncio.Event()
        self._lines: list[Line] = []
        self._starts: list[NodeRef] = []
        self._executions: dict[tuple[str, Iterations], Execution] = {}
        self._prompts: dict[str, list[tuple[Iterations, str]]] = {}
        self._started: set[tuple[str, tuple[int, ...], int]] = set()
        self._outcomes: set[Outcome] = set()
        self._problems = self._executor.problems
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
            if self._asking:
                await self._hear(self._asking.popleft())
            elif request := self._next_reply() or self._next_answer() or self._next_control(self._is_due):
                await self._send(request)
            elif self._is_over() and not (self._controls and self._is_early(self._controls[0])):
                self._report_leftovers()
                break
            else:
                await self._changed.wait()
        view = describe(self._record)
        played = Played(
            view,
            [*self._lines],
            [*self._starts],
            self._copy_executions(),
            {*self._outcomes},
            self._prompts,
            self._problems,
        )
        await self._driver.stop()
        return played

    async def _adopt(self, request: Request | None) -> None:
        self._driver = Driver(self._host, self._record, self._executor)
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
        if not any(self._replies.values()):
            return None
        for region in self._run.regions():
            for ref, texts in self._replies.items() if region.at.phase is Phase.WAITING else ():
                if texts and _names(ref, region.execution):
                    return Reply(texts.popleft(), question=region.execution.question)
        return None

    async def _hear(self, region: Region) -> None:
        """An approval has been asked for."""
        if region.at.phase is not Phase.APPROVING:
            return
        approval = region.execution
        assert isinstance(approval, ApprovalExecution)
        scripted, _ = self._approvals.take(approval.node, approval.iterations)
        if scripted.answer == "none":
            self._outcomes.add(Outcome(approval.node, "waiting"))
        else:
            self._answers.append(_Answer(virtual_time() + scripted.duration, region, approval.question, scripted))
            asyncio.get_running_loop().call_later(scripted.duration, self._changed.set)
        await self._on_work(approval, approval.message)

    def _next_answer(self) -> Approve | None:
        self._answers = [each for each in self._answers if _is_open(each)]
        answer = min(self._answers, key=lambda each: each.due, default=None)
        if answer is None or virtual_time() < answer.due - _INSTANT:
            return None
        self._answers.remove(answer)
        scripted = answer.scripted
        write_files(scripted.writes, self._run.settings.roots[0], self._record.id)
        return Approve(scripted.answer != "reject", None, scripted.choice, scripted.comment, answer.question)

    def _next_control(self, is_due: Callable[[ScriptedControl], bool]) -> AnyControl | None:
        if not (self._controls and is_due(scripted := self._controls[0])):
            return None
        self._sent = (self._sent + 1) % scripted.times
        if not self._sent:
            self._controls.popleft()
        return control_of(scripted)

    def _is_due(self, control: ScriptedControl) -> bool:
        if control.at is not None:
            return not self._is_early(control)
        if control.during is not None:
            return False
        # An answer goes as soon as its node waits for one, whatever other branches are doing.
        trigger, ref = trigger_of(control), control.node and self._ref(control.node)
        waiting = (region for region in self._run.regions() if trigger and region.takes(trigger))
        return self._is_over() or any(not ref or _names(ref, region.execution) for region in waiting)

    def _is_early(self, control: ScriptedControl) -> bool:
        return control.at is not None and virtual_time() < self._record.created + control.at - _INSTANT

    def _is_over(self) -> bool:
        """Whether the run rests, or has only watches left that would poll for ever."""
        if self._answers:
            return False
        if not self._driver.state.can_commit:
            return True
        if not (idle := self._executor.idle_for_good) or self._run.state.status != "running":
            return False
        return not self._run.settings.limits.max_time and all(
            (region.execution.node, region.execution.iterations) in idle
            and region.at.phase is not Phase.STOPPING
            and _has_no_timeout(region.current.node)
            for region in (*self._run.schedule.busy, *self._run.deadlines)
        )

    def _report_leftovers(self) -> None:
        if self._controls:
            control = self._controls[0]
            self._problems.append(
                f"the control `{control.do}` was never sent: {quote(str(control.during))} did not run"
            )
        for ref, texts in self._replies.items():
            if texts:
                self._problems.append(f"{quote(str(ref))} never waited for the reply {quote(texts[0])}")

    def _ref(self, text: str) -> NodeRef:
        return parse_ref(text, self._run.plan.nodes)

    def _copy_executions(self) -> dict[tuple[str, Iterations], Execution]:
        """As they stand, since stopping the driver changes those that are at work."""
        return self._executions | {key: copy.copy(live) for key, live in self._run.executions.items()}

    async def _on_work(self, work: Work | Execution, text: str | None) -> None:
        def is_meant(control: ScriptedControl) -> bool:
            return control.during is not None and _names(self._ref(control.during), work)

        if text is not None:
            self._prompts.setdefault(work.node, []).append((work.iterations, text))
        self._work += 1
        if self._work == MAX_WORK + 1:
            self._problems.append(f"the scenario was stopped after {MAX_WORK:,} turns and polls")
        while control := self._next_control(is_meant):
            # The control may cancel this very piece of work.
            await asyncio.shield(self._send(control))

    def _on_update(self, update: Update) -> None:
        self._lines += update.events
        for execution in sorted(update.executions, key=lambda each: each.attempt):
            self._executions[execution.node, execution.iterations] = execution
        self._changed.set()

    def _observe(self, region: Region, left: State, trigger: Trigger) -> None:
        self._outcomes.update(outcomes_of(region, left, trigger))
        if region.at.phase is Phase.APPROVING:
            self._asking.append(region)
        for node in (*region.at.within, None if region.at.phase in _NOT_STARTED else region.at.node):
            if node is not None:
                execution = self._run.find(node, region.execution)
                assert execution is not None
                if (start := (node, execution.iterations, execution.first_line)) not in self._started:
                    self._started.add(start)
                    self._starts.append(NodeRef(node, execution.iterations))


def _names(ref: NodeRef, work: Work | Execution) -> bool:
    return ref.id == work.node and ref.covers(work.iterations)


def _is_open(answer: _Answer) -> bool:
    return answer.region.at.phase is Phase.APPROVING and answer.region.execution.question == answer.question


def _has_no_timeout(node: ir.Node) -> bool:
    return isinstance(node, ir.Watch) and not node.idle_timeout
