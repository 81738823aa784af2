"""Python functions as agents."""

import asyncio
import contextvars
import hashlib
import inspect
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

from msgspec import Struct

from wfc_compiler import ir
from wfc_runtime import messages
from wfc_runtime.ports import WorkContext


class Turn(Struct, frozen=True):
    """What a function is given as an agent."""

    text: str  # The rendered prompt, or the reply on a later turn.
    node: str
    iterations: tuple[int, ...]  # The count, from 1, of each enclosing repeat or forEach.
    run_id: str
    workspace: str
    model: str | None
    effort: str | None
    attempt: int = 1
    result_schema: dict[str, Any] | None = None  # The JSON Schema of the step's `result`, if it has one.


class Result(Struct, frozen=True):
    """What a function returns when text, which signals `success`, is not enough."""

    output: str = ""
    signal: ir.Signal | None = "success"
    message: str = ""  # The question for `need_input`, the reason for `error`.
    result: Mapping[str, Any] | None = None  # For a step that declares one.


Function = Callable[[Turn], str | Result | Awaitable[str | Result]]


def _digest_of(function: Function) -> str:
    """Of its own source, and not of what it calls."""
    try:
        text = inspect.getsource(function)
    except (OSError, TypeError):  # It was typed at a prompt, or is a built-in or an object.
        text = getattr(function, "__qualname__", type(function).__qualname__)
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


class FunctionAgent:
    def __init__(self, function: Function, threads: ThreadPoolExecutor) -> None:
        self._function = function
        self._threads = None if inspect.iscoroutinefunction(function) else threads
        self.digest = _digest_of(function)  # Now, since its file may be edited while the program runs.

    async def take_turn(self, turn: messages.Turn, context: WorkContext) -> messages.TurnResult:
        site = context.site
        schema = turn.result_type.json_schema() if turn.result_type else None
        given = Turn(
            turn.text,
            turn.node,
            turn.iterations,
            site.run_id,
            site.workspace,
            turn.model,
            turn.effort,
            turn.attempt,
            schema,
        )
        result: object
        if self._threads is None:
            result = await cast(Awaitable[object], self._function(given))
        else:
            in_context = contextvars.copy_context().run
            result = await asyncio.get_running_loop().run_in_executor(self._threads, in_context, self._call, given)
            if inspect.isawaitable(result):  # From a lambda or an object that only wraps an async function.
                result = await result
        match result:
            case str():
                return messages.Finished(result, "success")
            case Result(str(output), "success" | "need_input" | "error" | None as signal, str(message), fields):
                fields = dict(fields) if isinstance(fields, Mapping) else fields
                return messages.Finished(output, signal and messages.SEVERITY_OF_SIGNAL[signal], message, result=fields)
        return messages.Failed(f"the agent {turn.agent!r} returned {result!r:.200}, not text or a valid wfc.Result")

    def _call(self, turn: Turn) -> object:
        try:
            return self._function(turn)
        except StopIteration as error:  # asyncio cannot carry one out of a thread, and would wait for ever.
            raise RuntimeError("the function raised StopIteration") from error
