"""A run's idle agents: spares started ahead of the steps that may come next, and those kept for a step's next turn.

A spare is a process with no session. The session, which reads the instructions and the files, opens when its step
starts. So a spare calls no model, and the step sees what it would have seen with a process of its own.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from wfc_runtime.agents.acp.agent import RunningAgent
from wfc_runtime.agents.backends import Backend
from wfc_runtime.agents.profiles.brief import Brief
from wfc_runtime.messages import NextStep
from wfc_runtime.ports import WorkContext

SPARE_DELAY_SECONDS = 0.3  # The turn under way has the processor until it has called its model.
IDLE_SECONDS = 5.0  # How long an agent waits for a turn once the work that wanted it has ended.
REPLY_SECONDS = 30.0  # The same, for one whose step has asked a question.

# Gives the steps that may come next, with their needs.
NextUp = Callable[[], Awaitable[list[tuple[NextStep, Backend, Brief]]]]


class _Idle(Struct, eq=False):
    agent: RunningAgent
    starting: asyncio.Task[bool] | None = None  # For a spare: whether it started.
    step: NextStep | None = None  # That it was last held for.
    holders: int = 0  # How many pieces of work in flight that step may follow.
    expiry: asyncio.TimerHandle | None = None

    def suits(self, backend: Backend, brief: Brief) -> bool:
        return (self.agent.backend, self.agent.brief) == (backend, brief)


class AgentPool:
    def __init__(self) -> None:
        self._idle: list[_Idle] = []  # Oldest first.
        self._closing: set[asyncio.Task[None]] = set()
        self._in_flight = 0

    async def close(self) -> None:
        for idle in list(self._idle):
            self._discard(idle)
        await self._closed()

    @contextlib.contextmanager
    def working(self, context: WorkContext, next_up: NextUp) -> Iterator[Callable[[], None]]:
        """Around each turn or program. Once it calls what this yields, spares are held for what may follow it."""
        holding = contextlib.ExitStack()

        def look_ahead() -> None:
            holding.close()  # If the turn has moved to another back end, so will those after it.
            holding.callback(asyncio.create_task(self._hold_spares(context, next_up)).cancel)

        context.before_leaving(self.close)
        self._in_flight += 1
        try:
            yield look_ahead
        finally:
            self._in_flight -= 1
            holding.close()

    async def take(self, backend: Backend, brief: Brief, context: WorkContext, session: str | None) -> RunningAgent:
        """The agent that still has `session` open, or else a spare, or else one that has yet to be started."""
        agent = await self._kept(backend, brief, session) or await self._spare(backend, brief)
        if agent:
            agent.hand_to(context.spawner)
        self._make_room(context)
        if not agent:
            await self._wait_for_room(context)
        return agent or RunningAgent(backend, brief, context.spawner)

    async def give_back(self, agent: RunningAgent, keep_seconds: float | None) -> None:
        """Keep it for a further turn of its step, which also takes its closing off the next step's path."""
        # An MCP server of the user's may hold a port or a lock that the next step's copy of it needs.
        if keep_seconds is None or not agent.backend.profile.tested or agent.brief.servers:
            await agent.close()
        else:
            self._idle.append(idle := _Idle(agent))
            self._expire(idle, keep_seconds)

    async def _kept(self, backend: Backend, brief: Brief, session: str | None) -> RunningAgent | None:
        for idle in self._idle:
            if idle.starting is None and idle.agent.client.session_id == session:
                same_brief = replace(brief, timeout=idle.agent.brief.timeout)  # A later turn has less of it left.
                if idle.suits(backend, same_brief) and idle.agent.process.exit_code is None:
                    return self._remove(idle)
                self._discard(idle)
                break
        if session:
            await self._closed()  # Two processes must not have one session open.
        return None

    async def _spare(self, backend: Backend, brief: Brief) -> RunningAgent | None:
        idle = min(self._spares(backend, brief), key=lambda each: each.holders > 0, default=None)
        if idle is None or idle.starting is None:
            return None
        agent, usable = self._remove(idle), False
        try:
            usable = await asyncio.shield(idle.starting) and agent.is_fresh()
        finally:
            if not usable:
                self._discard(idle)
        return agent if usable else None

    async def _hold_spares(self, context: WorkContext, next_up: NextUp) -> None:
        held: list[_Idle] = []
        try:
            await asyncio.sleep(SPARE_DELAY_SECONDS)
            self._make_room(context)
            for step, backend, brief in await next_up():
                # Branches that lead to the same step share its spare.
                spares = [each for each in self._spares(backend, brief) if each.step == step or not each.holders]
                idle = max(spares, key=lambda each: each.holders, default=None)
                if idle := idle or await self._start_spare(backend, brief, context):
                    held.append(idle)
                    idle.step, idle.holders = step, idle.holders + 1
                    self._expire(idle, None)
            await asyncio.Future()  # Until the work ends.
        finally:
            for idle in held:
                idle.holders -= 1
                if not idle.holders and idle in self._idle:
                    self._expire(idle, IDLE_SECONDS)

    def _spares(self, backend: Backend, brief: Brief) -> list[_Idle]:
        return [idle for idle in self._idle if idle.starting and idle.suits(backend, brief)]

    async def _start_spare(self, backend: Backend, brief: Brief, context: WorkContext) -> _Idle | None:
        if not backend.profile.tested:
            return None  # There is no telling what it reads as it starts.
        self._make_room(context, for_another=True)
        await self._wait_for_room(context, for_another=True)
        if self._in_flight + len(self._idle) >= context.site.max_parallel:
            return None
        agent = RunningAgent(backend, brief, context.spawner.spare())
        self._idle.append(idle := _Idle(agent, asyncio.create_task(agent.start_ahead())))
        return idle

    def _make_room(self, context: WorkContext, *, for_another: bool = False) -> None:
        """Keep to `max_parallel`. One spare does not push out another that is held."""
        excess = max(0, self._in_flight + len(self._idle) + for_another - context.site.max_parallel)
        candidates = sorted(self._idle, key=lambda idle: idle.holders > 0)
        for idle in [idle for idle in candidates if not (for_another and idle.holders)][:excess]:
            self._discard(idle)

    async def _wait_for_room(self, context: WorkContext, *, for_another: bool = False) -> None:
        """An agent that is closing still takes up memory."""
        if self._in_flight + len(self._idle) + len(self._closing) + for_another > context.site.max_parallel:
            await self._closed()

    def _expire(self, idle: _Idle, seconds: float | None) -> None:
        if idle.expiry:
            idle.expiry.cancel()
        idle.expiry = None if seconds is None else asyncio.get_running_loop().call_later(seconds, self._discard, idle)

    def _remove(self, idle: _Idle) -> RunningAgent:
        self._expire(idle, None)
        if idle in self._idle:
            self._idle.remove(idle)
        return idle.agent

    def _discard(self, idle: _Idle) -> None:
        self._remove(idle)
        self._closing.add(task := asyncio.create_task(_end(idle)))
        task.add_done_callback(self._closing.discard)

    async def _closed(self) -> None:
        if self._closing:
            await asyncio.wait(self._closing)


async def _end(idle: _Idle) -> None:
    if idle.starting:
        idle.starting.cancel()
        await asyncio.wait([idle.starting])
        await idle.agent.spawner.stop()  # It may be too early in its start to notice that its input has closed.
    await idle.agent.close()
