"""Gives each of a run's turns to the program or coding agent that its step names."""

from wfc_runtime.agents.acp.turn import take_turn
from wfc_runtime.agents.agent_set import AgentSet
from wfc_runtime.messages import Failed, Turn, TurnResult
from wfc_runtime.ports import WorkContext


class Dispatcher:
    async def take_turn(self, agents: AgentSet, turn: Turn, context: WorkContext) -> TurnResult:
        if program := agents.programs.get(turn.agent):
            return await program.take_turn(turn, context)
        if not (spec := agents.roles.get(turn.agent)):
            return Failed(f"the agent `{turn.agent}` is not part of this run")
        needs_permission = not turn.vetted and agents.reaches_further(turn.agent)
        if needs_permission and (refused := await agents.admit(f"wfc-agent {turn.agent}", turn, context)):
            return refused
        return await take_turn(spec, agents.policy(spec, turn, context.site.roots), turn, context)
