"""One turn of a coding agent: find it a process, and hand over to an `Exchange`."""

from collections.abc import Callable

from wfc_compiler.errors import Refusal
from wfc_runtime.agents.acp.bookmark import Bookmark
from wfc_runtime.agents.acp.exchange import Exchange
from wfc_runtime.agents.acp.opening import SessionLost
from wfc_runtime.agents.acp.pool import IDLE_SECONDS, REPLY_SECONDS, AgentPool
from wfc_runtime.agents.acp.setup import Setup
from wfc_runtime.messages import Failed, Finished, Turn, TurnResult
from wfc_runtime.ports import WorkContext
from wfc_runtime.system.processes import OutputTooLarge


async def take_turn(
    setup: Setup, turn: Turn, context: WorkContext, pool: AgentPool, on_ready: Callable[[], None]
) -> TurnResult:
    """`on_ready` is called once the agent has started, and has its session."""
    backend = setup.spec.backend

    async def attempt(earlier: Bookmark | None) -> TurnResult:
        agent = await pool.take(backend, setup.brief, context, earlier.session if earlier else None)
        keep_seconds = None
        try:
            exchange = Exchange(agent, setup, turn, context)
            result = await exchange.run(earlier, on_ready)
            if isinstance(result, Finished):
                keep_seconds = REPLY_SECONDS if exchange.awaits_reply else IDLE_SECONDS
            return result
        finally:
            await pool.give_back(agent, keep_seconds)

    bookmark = Bookmark.read(turn.session) if turn.session else None
    try:
        try:
            return await attempt(bookmark if bookmark and bookmark.backend in (None, backend.name) else None)
        except SessionLost as error:
            note = f"the agent session could not be loaded ({error}), so a new one is given its transcript"
            context.log("note", note)
            await context.spawner.stop()
            return await attempt(None)
    except (Refusal, OutputTooLarge) as error:
        return Failed(str(error))
