"""Starts and controls runs from asyncio code."""

import json
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack, get_args

from msgspec.structs import replace

from wfc.api.functions import Function, FunctionAgent
from wfc.api.observing import Observer, subscriber_for
from wfc.api.workflow import Recipe, StrPath, Workflow, compile
from wfc_compiler.errors import Refusal
from wfc_runtime.agents.agent_set import Choices, OnAsk
from wfc_runtime.core.events import Approve, Cancel, PauseRun, Permit, Reply, Resume, Retry
from wfc_runtime.core.state import Line, Side
from wfc_runtime.engine.requests import AnyControl, Revise
from wfc_runtime.messages import Scope
from wfc_runtime.service.apply import apply_changes
from wfc_runtime.service.diff import Diff, diff
from wfc_runtime.service.going_back import FilesPreview
from wfc_runtime.service.launch import Options, prepare_run
from wfc_runtime.service.rerun.relaunch import RerunRequest
from wfc_runtime.service.rerun.service import Rerun, RerunPreview, prepare_rerun
from wfc_runtime.service.runs import Runs
from wfc_runtime.service.undo import undo
from wfc_runtime.service.view import RunView
from wfc_runtime.store.listing import Listing


class Launch(TypedDict, total=False):
    """The flags of `wfc run`."""

    backend: str
    model: str
    effort: str
    label: str
    allow: Sequence[str]
    allow_all: bool
    on_ask: OnAsk
    limits: Mapping[str, float | None]  # By their names in `wfc.toml`.
    accept_stale_files: bool
    worktree: bool
    trust: bool
    checkpoints: bool  # In place of `[checkpoints] enabled`. Functions take them only if this is true.


class AsyncClient:
    """Starts and controls runs in one database. Runs that move at the same time share its connection and commits.

    `run` is an id or a unique prefix. A control returns once the run has paused or ended, or with `wait=False` once it
    has been accepted. Leaving `async with` interrupts the runs that are still moving; `resume` takes them up again.
    """

    def __init__(self, db: StrPath | None = None, *, agents: Mapping[str, Function] | None = None) -> None:
        # The runs' own `max_parallel` is the limit; a thread starts only when none is free.
        self._threads = ThreadPoolExecutor(sys.maxsize, "wfc-agent")
        self._agents = {name: FunctionAgent(function, self._threads) for name, function in (agents or {}).items()}
        self._runs = Runs(None if db is None else os.fspath(db), self._agents)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    async def close(self) -> None:
        try:
            await self._runs.__aexit__()
        finally:
            self._threads.shutdown(wait=False)

    def subscribe(self, observer: Observer) -> Callable[[], None]:
        """Have `observer` called with each line that this client's runs store. Returns a function that stops that."""
        return self._runs.subscribe(subscriber_for(observer))

    async def start(
        self, workflow: Workflow | Recipe, inputs: Mapping[str, Any] | None = None, **launch: Unpack[Launch]
    ) -> str:
        """Create a run, set it moving and return its id."""
        workflow = workflow if isinstance(workflow, Workflow) else compile(workflow)
        options = _options(inputs or {}, launch, self._agents)
        record = await prepare_run(workflow._target, workflow._project, options, provided=self._agents)
        return await self._runs.start(record)

    async def run(
        self, workflow: Workflow | Recipe, inputs: Mapping[str, Any] | None = None, **launch: Unpack[Launch]
    ) -> RunView:
        """Create a run and drive it until it pauses or ends."""
        return await self.wait(await self.start(workflow, inputs, **launch))

    async def wait(self, run: str) -> RunView:
        """Wait until the run pauses or ends, whichever process drives it."""
        return await self._runs.result(run)

    async def view(self, run: str, *, history: bool = False) -> RunView:
        """Where the run stands. `history` adds the nodes of every earlier iteration."""
        return self._runs.view(run, history=history)

    async def log(self, run: str, node: str | None = None) -> Sequence[Line]:
        return self._runs.log(run, node)

    async def runs(self) -> Sequence[Listing]:
        """Newest first."""
        return self._runs.listing()

    async def pause(self, run: str, *, wait: bool = True) -> RunView:
        return await self._send(run, PauseRun(), wait)

    async def cancel(self, run: str, *, now: bool = False, wait: bool = True) -> RunView:
        """`now` skips every `finally`."""
        return await self._send(run, Cancel(now=now), wait)

    async def resume(
        self,
        run: str,
        *,
        node: str | None = None,
        extend: int | None = None,
        complete_loop: bool = False,
        keep: Side | None = None,
        limits: Mapping[str, float | None] | None = None,
        new_env: bool = False,
        wait: bool = True,
    ) -> RunView:
        """After a conflict, `keep` says whose version of those files stays: the "workspace"'s or the "copy"'s."""
        control = Resume(node, extend, complete_loop, dict(limits or {}), keep=_side(keep))
        return await self._send(run, control, wait, new_env)

    async def reply(
        self, run: str, text: str, *, node: str | None = None, new_env: bool = False, wait: bool = True
    ) -> RunView:
        return await self._send(run, Reply(text, node), wait, new_env)

    async def allow(
        self,
        run: str,
        *,
        node: str | None = None,
        always: bool = False,
        scope: Scope = "same",
        new_env: bool = False,
        wait: bool = True,
    ) -> RunView:
        """`scope` is "once" for a single call, "same" for repeats too, or "prefix" for the request's `prefixes`."""
        if scope not in get_args(Scope):
            raise Refusal(f'scope must be "once", "same" or "prefix", not {scope!r}', code="usage")
        return await self._send(run, Permit("allow", node, always, scope=scope), wait, new_env)

    async def deny(self, run: str, *, node: str | None = None, new_env: bool = False, wait: bool = True) -> RunView:
        return await self._send(run, Permit("deny", node), wait, new_env)

    async def approve(
        self,
        run: str,
        *,
        node: str | None = None,
        choice: str | None = None,
        comment: str = "",
        new_env: bool = False,
        wait: bool = True,
    ) -> RunView:
        return await self._send(run, Approve(True, node, choice, comment), wait, new_env)

    async def reject(
        self, run: str, *, node: str | None = None, comment: str = "", new_env: bool = False, wait: bool = True
    ) -> RunView:
        return await self._send(run, Approve(False, node, comment=comment), wait, new_env)

    async def retry(self, run: str, node: str | None = None, *, new_env: bool = False, wait: bool = True) -> RunView:
        return await self._send(run, Retry(node), wait, new_env)

    async def revise(self, run: str, steps: Sequence[Mapping[str, Any]]) -> RunView:
        """Replace the top-level nodes that have not started. It does not resume a paused run."""
        return await self._send(run, Revise("<revision>.json", json.dumps({"steps": steps}, indent=2)), False)

    async def diff(self, run: str, node: str | None = None) -> Diff:
        """What the run changed in its files, or what one of its nodes did."""
        return await diff(self._runs, run, node)

    async def undo(
        self, run: str, *, start: str | None = None, redo: bool = False, dry_run: bool = False
    ) -> FilesPreview:
        """Take the run's changes back, from the node `start` on; or with `redo` put them back again."""
        return await undo(self._runs, run, start=start, redo=redo, dry_run=dry_run)

    async def apply(
        self, run: str, *, workspace: StrPath = ".", keep: Side | None = None, dry_run: bool = False
    ) -> FilesPreview:
        """Bring the changes of a run that worked elsewhere into `workspace`."""
        return await apply_changes(self._runs, run, Path(workspace).resolve(), keep=_side(keep), dry_run=dry_run)

    async def rerun(
        self,
        run: str,
        workflow: Workflow | Recipe | None = None,
        inputs: Mapping[str, Any] | None = None,
        *,
        start: str | None = None,
        wait: bool = True,
        **launch: Unpack[Launch],
    ) -> RunView:
        """Start a new run that reuses this one's work, up to the first step that differs or that `start` names."""
        run_id = await (await self._prepare_rerun(run, workflow, inputs, start, launch)).start()
        return await self.wait(run_id) if wait else self._runs.view(run_id)

    async def preview_rerun(
        self,
        run: str,
        workflow: Workflow | Recipe | None = None,
        inputs: Mapping[str, Any] | None = None,
        *,
        start: str | None = None,
        **launch: Unpack[Launch],
    ) -> RerunPreview:
        """What `rerun` would reuse, redo and save. Nothing is changed."""
        return (await self._prepare_rerun(run, workflow, inputs, start, launch)).preview

    async def _prepare_rerun(
        self,
        run: str,
        workflow: Workflow | Recipe | None,
        inputs: Mapping[str, Any] | None,
        start: str | None,
        launch: Launch,
    ) -> Rerun:
        options = _options(inputs or {}, launch, self._agents)
        request = RerunRequest(start=start, options=options, on_ask=launch.get("on_ask"))
        if isinstance(workflow, Mapping):
            old = self._runs.load(run)
            workflow = compile(workflow, workspace=old.home, add_dirs=old.run.settings.roots[1:])
        if isinstance(workflow, Workflow):
            workspace, *added = map(Path, workflow._project.roots)
            request = replace(request, recipe=workflow._target, workspace=workspace, add_dirs=added)
        elif workflow is not None:
            request = replace(request, recipe=os.fspath(workflow))
        return await prepare_rerun(self._runs, run, request, provided=self._agents)

    async def _send(self, run: str, control: AnyControl, wait: bool, new_env: bool = False) -> RunView:
        run_id = await self._runs.send(run, control, new_env=new_env)
        return await self.wait(run_id) if wait else self._runs.view(run_id)


def _side(keep: Side | None) -> Side | None:
    if keep not in (None, *get_args(Side)):
        raise Refusal(f'keep must be "workspace" or "copy", not {keep!r}', code="usage")
    return keep


def _options(inputs: Mapping[str, Any], launch: Launch, agents: Mapping[str, FunctionAgent]) -> Options:
    for name in launch.keys() - Launch.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {name!r}; a recipe's inputs go in one mapping, after the recipe")
    if isinstance(allow := launch.get("allow", ()), str):
        allow = [allow]
    if (on_ask := launch.get("on_ask", "pause")) not in get_args(OnAsk):
        raise Refusal(f'on_ask must be "pause" or "deny", not {on_ask!r}', code="usage")
    return Options(
        inputs,
        Choices(
            launch.get("backend"),
            launch.get("model"),
            launch.get("effort"),
            tuple(allow),
            launch.get("allow_all", False),
            on_ask,
        ),
        launch.get("limits", {}),
        launch.get("label"),
        launch.get("accept_stale_files", False),
        launch.get("worktree", False),
        launch.get("trust", os.environ.get("WFC_TRUST") == "1"),
        launch.get("checkpoints"),
        {name: agent.digest for name, agent in agents.items()},
    )
