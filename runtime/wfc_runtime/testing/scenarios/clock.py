"""An event loop that skips ahead where another would sleep, so that the real driver waits an hour in no time."""

import asyncio
import selectors
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


class Stalled(RuntimeError):
    """Every task is waiting, and no timer is set. A socket cannot wake a virtual loop."""


class _Skipper(selectors.SelectSelector):
    def __init__(self, now: float) -> None:
        super().__init__()
        self.now = now

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout is None:
            raise Stalled("every task is waiting for something that no timer will bring")
        self.now += timeout
        return []


class _VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self, start: float) -> None:
        self._skipper = _Skipper(start)
        super().__init__(self._skipper)
        # Adding the default nanosecond to a large time changes nothing, and a timer due now would then never fire.
        self._clock_resolution = 1e-5

    def time(self) -> float:
        return self._skipper.now

    def run_in_executor(self, executor: Any, func: Callable[..., T], *args: Any) -> "asyncio.Future[T]":  # type: ignore[override]
        """At once, since the clock would not wait for a thread."""
        future: asyncio.Future[T] = self.create_future()
        try:
            future.set_result(func(*args))
        except Exception as error:
            future.set_exception(error)
        return future


def run_virtually(main: Coroutine[Any, Any, T], start: float = 0) -> T:
    """Like `asyncio.run`, on a clock that stands at `start` and moves only when every task waits."""
    with asyncio.Runner(loop_factory=lambda: _VirtualLoop(start)) as runner:
        return runner.run(main)


def virtual_time() -> float:
    """The clock for a `Host` within `run_virtually`."""
    return asyncio.get_running_loop().time()
