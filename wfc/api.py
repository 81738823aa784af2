"""The Python API, which `import wfc` loads on first use."""

import asyncio
import contextvars
import functools
import inspect
import json
import os
import sys
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, Literal, ParamSpec, Self, TypedDict, TypeVar, Unpack, cast

from msgspec import Struct

from wfc_compiler import ir
from wfc_compiler.analysis.pipeline import Analysis, analyse_data
from wfc_compiler.diagnostics.report import Diagnostic
from wfc_compiler.errors import Refusal as Refusal
from wfc_compiler.machine.plan import Plan, make_plan
from wfc_runtime import messages
from wfc_runtime.agents.agent_set import Choices
from wfc_runtime.core.events import Cancel, PauseRun, Permit, Reply, Resume, Retry
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.state import Line
from wfc_runtime.engine.requests import AnyControl, Revise
from wfc_runtime.ports import WorkContext
from wfc_runtime.service.launch import Options, Target, find_target, prepare_run
from wfc_runtime.service.view import RunView as RunView
from wfc_runtime.service.view import describe
from wfc_runtime.testing.scenarios.executor import SEVERITIES
from wfc_runtime.workspace.discovery import find_recipe
from wfc_runtime.workspace.project import Project

if TYPE_CHECKING:
    from wfc_runtime.store.store import Listing

P = ParamSpec("P")
T = TypeVar("T")
StrPath = str | os.PathLike[str]
Recipe = StrPath | Mapping[str, Any]


class Workflow:
    """A compiled recipe in its workspace. Any number of runs can share one."""

    def __init__(self, target: Target, project: Project) -> None:
        self._target, self._project = target, project
        target.program.prepare()
        self.plan: Plan = target.program.plan
        self.name: str = self.plan.recipe.name
        self.inputs: Mapping[str, str] = self.plan.recipe.inputs  # Each with its hint.
        self.nodes: Mapping[str, ir.Node] = target.program.nodes  # By id, in declaration order.

    def __repr__(self) -> str:
        return f"<Workflow {self.name!r} in {self._project.workspace}>"

    def module(self) -> str:
        """The machines as `transitions` code, as `wfc compile` writes them."""
        from wfc_compiler.emit.module import render_module

        return render_module(self.plan)

    def diagram(self, language: Literal["mermaid", "dot"] = "mermaid") -> str:
        """The picture that `wfc graph` prints."""
        from wfc_compiler.emit.diagrams import draw_recipe

        return draw_recipe(self.plan.recipe).render(language)


def validate(recipe: Recipe, *, workspace: StrPath = ".", add_dirs: Iterable[StrPath] = ()) -> Sequence[Diagnostic]:
    """Every error and warning in a recipe: a file, a discovered name, or plain data."""
    project = _project(workspace, add_dirs)
    if isinstance(recipe, Mapping):
        return _analyse(recipe, project).diagnostics
    return find_recipe(project, os.fspath(recipe), fall_back=False).analysis.diagnostics


def compile(recipe: Recipe, *, workspace: StrPath = ".", add_dirs: Iterable[StrPath] = ()) -> Workflow:
    """Compile a recipe, or load a plan's file. If it is not valid, `Refusal` is raised with its errors."""
    project = _project(workspace, add_dirs)
    if isinstance(recipe, Mapping):
        return Workflow(Target(LoadedPlan(make_plan(_analyse(recipe, project).require()))), project)
    return Workflow(find_target(project, os.fspath(recipe)), project)


def _project(workspace: StrPath, add_dirs: Iterable[StrPath]) -> Project:
    folders = [Path(workspace), *map(Path, add_dirs)]
    for folder in folders:
        if not folder.is_dir():
            raise Refusal(f"there is no folder {folder}")
    return Project(folders[0], folders[1:])


def _analyse(recipe: Mapping[str, Any], project: Project) -> Analysis:
    return analyse_data(dict(recipe), project.context)


class Turn(Struct, frozen=True):
    """What a function is given as an agent."""

    text: str  # The rendered prompt, or the reply on a later turn.
    node: str
    iterations: tuple[int, ...]  # The count, from 1, of each enclosing repeat.
    run_id: str
    workspace: str
    model: str | None
    effort: str | None


class Result(Struct, frozen=True):
    """What a function returns when text, which signals `success`, is not enough."""

    output: str = ""
    signal: ir.Signal | None = "success"
    message: str = ""  # The question for `need_input`, the reason for `error`.


Function = Callable[[Turn], str | Result | Awaitable[str | Result]]


class _FunctionAgent:
    def __init__(self, function: Function, threads: ThreadPoolExecutor) -> None:
        self._function = function
        self._threads = None if inspect.iscoroutinefunction(function) else threads

    async def take_turn(self, turn: messages.Turn, context: WorkContext) -> messages.TurnResult:
        site = context.site
        given = Turn(turn.text, turn.node, turn.iterations, site.run_id, site.workspace, turn.model, turn.effort)
        result: object
        if self._threads is None:
            result = await cast(Awaitable[object], self._function(given))
        else:
            in_context = contextvars.copy_context().run
            result = await asyncio.get_running_loop().run_in_executor(self._threads, in_context, self._function, given)
            if inspect.isawaitable(result):  # From a lambda or an object that only wraps an async function.
                result = await result
        match result:
            case str():
                return messages.Finished(result, "success")
            case Result(str(output), "success" | "need_input" | "error" | None as signal, str(message)):
                return messages.Finished(output, signal and SEVERITIES[signal], message)
        return messages.Failed(f"the agent {turn.agent!r} returned {result!r:.200}, not text or a valid wfc.Result")


class Launch(TypedDict, total=False):
    """The flags of `wfc run`."""

    backend: str
    model: str
    effort: str
    label: str
    allow: Sequence[str]
    allow_all: bool
    limits: Mapping[str, float | None]  # By their names in `wfc.toml`.
    accept_stale_files: bool
    worktree: bool
    trust: bool


class AsyncClient:
    """Starts and controls runs in one database. Runs that move at the same time share its connection and commits.

    `run` is an id or a unique prefix. A control returns once the run has paused or ended, or with `wait=False` once it
    has been accepted. Leaving `async with` interrupts the runs that are still moving; `resume` takes them up again.
    """

    def __init__(self, db: StrPath | None = None, *, agents: Mapping[str, Function] | None = None) -> None:
        # Compiling should not have to import these, and a run should not have to wait for them.
        from wfc_runtime.service.live import LiveExecutor
        from wfc_runtime.service.runs import Runs

        # The runs' own `max_parallel` is the limit; a thread starts only when none is free.
        self._threads = ThreadPoolExecutor(sys.maxsize, "wfc-agent")
        self._agents = {name: _FunctionAgent(function, self._threads) for name, function in (agents or {}).items()}
        self._runs = Runs(None if db is None else os.fspath(db), self._agents)
        self._runs.owner.executor_for = lambda record: LiveExecutor(record.crew, self._agents)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    async def close(self) -> None:
        try:
            await self._runs.__aexit__()
        finally:
            self._threads.shutdown(wait=False)

    async def start(
        self, workflow: Workflow | Recipe, inputs: Mapping[str, str] | None = None, **launch: Unpack[Launch]
    ) -> str:
        """Create a run, set it moving and return its id."""
        workflow = workflow if isinstance(workflow, Workflow) else compile(workflow)
        options = _options(inputs or {}, launch)
        record = await prepare_run(workflow._target, workflow._project, options, provided=self._agents)
        return await self._runs.start(record)

    async def run(
        self, workflow: Workflow | Recipe, inputs: Mapping[str, str] | None = None, **launch: Unpack[Launch]
    ) -> RunView:
        """Create a run and drive it until it pauses or ends."""
        return await self.wait(await self.start(workflow, inputs, **launch))

    async def wait(self, run: str) -> RunView:
        """Wait until the run pauses or ends, whichever process drives it."""
        if driver := self._runs.owner.engine.drivers.get(run):
            await self._runs.rest(run)
            return describe(driver.record, None, self._runs.flags)
        return self._runs.view((await self._runs.wait(run)).id)

    async def view(self, run: str, *, history: bool = False) -> RunView:
        """Where the run stands. `history` adds the nodes of every earlier iteration."""
        return self._runs.view(run, history=history)

    async def log(self, run: str, node: str | None = None) -> Sequence[Line]:
        return self._runs.log(run, node)

    async def runs(self) -> Sequence["Listing"]:
        """Newest first."""
        return self._runs.listing()

    async def pause(self, run: str, *, wait: bool = True) -> RunView:
        return await self._send(run, PauseRun(), wait)

    async def cancel(self, run: str, *, wait: bool = True) -> RunView:
        return await self._send(run, Cancel(), wait)

    async def resume(
        self,
        run: str,
        *,
        node: str | None = None,
        extend: int | None = None,
        complete_loop: bool = False,
        limits: Mapping[str, float | None] | None = None,
        wait: bool = True,
    ) -> RunView:
        return await self._send(run, Resume(node, extend, complete_loop, dict(limits or {})), wait)

    async def reply(self, run: str, text: str, *, node: str | None = None, wait: bool = True) -> RunView:
        return await self._send(run, Reply(text, node), wait)

    async def allow(self, run: str, *, node: str | None = None, always: bool = False, wait: bool = True) -> RunView:
        return await self._send(run, Permit("allow", node, always), wait)

    async def deny(self, run: str, *, node: str | None = None, wait: bool = True) -> RunView:
        return await self._send(run, Permit("deny", node), wait)

    async def retry(self, run: str, node: str | None = None, *, wait: bool = True) -> RunView:
        return await self._send(run, Retry(node), wait)

    async def revise(self, run: str, steps: Sequence[Mapping[str, Any]]) -> RunView:
        """Replace the top-level nodes that have not started. It does not resume a paused run."""
        return await self._send(run, Revise("<revision>.json", json.dumps({"steps": steps}, indent=2)), False)

    async def _send(self, run: str, control: AnyControl, wait: bool) -> RunView:
        run_id = await self._runs.send(run, control)
        return await self.wait(run_id) if wait else self._runs.view(run_id)


def _options(inputs: Mapping[str, str], launch: Launch) -> Options:
    for name in launch.keys() - Launch.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {name!r}; a recipe's inputs go in one mapping, after the recipe")
    for name, value in inputs.items():
        if not isinstance(value, str):
            raise Refusal(f"the input {name!r} must be text, not {type(value).__name__}")
    if isinstance(allow := launch.get("allow", ()), str):
        allow = [allow]
    return Options(
        inputs,
        Choices(
            launch.get("backend"),
            launch.get("model"),
            launch.get("effort"),
            tuple(allow),
            launch.get("allow_all", False),
        ),
        launch.get("limits", {}),
        launch.get("label"),
        launch.get("accept_stale_files", False),
        launch.get("worktree", False),
        launch.get("trust", os.environ.get("WFC_TRUST") == "1"),
    )


def _blocking(
    method: Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Client", P], T]:
    @functools.wraps(method)
    def call(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._runner.run(method(self._client, *args, **kwargs))

    return call


class Client:
    """`AsyncClient` for code that has no event loop. Its runs move while any of its methods is being called."""

    def __init__(self, db: StrPath | None = None, *, agents: Mapping[str, Function] | None = None) -> None:
        self._client = AsyncClient(db, agents=agents)
        self._runner = asyncio.Runner()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        with self._runner:
            self._runner.run(self._client.close())

    start = _blocking(AsyncClient.start)
    run = _blocking(AsyncClient.run)
    wait = _blocking(AsyncClient.wait)
    view = _blocking(AsyncClient.view)
    log = _blocking(AsyncClient.log)
    runs = _blocking(AsyncClient.runs)
    pause = _blocking(AsyncClient.pause)
    cancel = _blocking(AsyncClient.cancel)
    resume = _blocking(AsyncClient.resume)
    reply = _blocking(AsyncClient.reply)
    allow = _blocking(AsyncClient.allow)
    deny = _blocking(AsyncClient.deny)
    retry = _blocking(AsyncClient.retry)
    revise = _blocking(AsyncClient.revise)


def run(
    workflow: Workflow | Recipe,
    inputs: Mapping[str, str] | None = None,
    *,
    agents: Mapping[str, Function] | None = None,
    db: StrPath | None = None,
    **launch: Unpack[Launch],
) -> RunView:
    """Create one run and drive it until it pauses or ends."""
    with Client(db, agents=agents) as client:
        return client.run(workflow, inputs, **launch)
