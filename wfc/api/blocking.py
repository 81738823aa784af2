"""Starts and controls runs from code that has no event loop."""

import asyncio
import functools
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

from wfc.api.client import AsyncClient, Launch
from wfc.api.functions import Function
from wfc.api.observing import Observer
from wfc.api.workflow import Recipe, StrPath, Workflow
from wfc_runtime.service.view import RunView

P = ParamSpec("P")
T = TypeVar("T")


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

    def subscribe(self, observer: Observer) -> Callable[[], None]:
        return self._client.subscribe(observer)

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
    approve = _blocking(AsyncClient.approve)
    reject = _blocking(AsyncClient.reject)
    retry = _blocking(AsyncClient.retry)
    revise = _blocking(AsyncClient.revise)
    diff = _blocking(AsyncClient.diff)
    undo = _blocking(AsyncClient.undo)
    apply = _blocking(AsyncClient.apply)
    rerun = _blocking(AsyncClient.rerun)
    preview_rerun = _blocking(AsyncClient.preview_rerun)


def run(
    workflow: Workflow | Recipe,
    inputs: Mapping[str, Any] | None = None,
    *,
    agents: Mapping[str, Function] | None = None,
    db: StrPath | None = None,
    **launch: Unpack[Launch],
) -> RunView:
    """Create one run and drive it until it pauses or ends."""
    with Client(db, agents=agents) as client:
        return client.run(workflow, inputs, **launch)
