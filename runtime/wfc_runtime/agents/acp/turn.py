"""One turn of a coding agent: start it, open or load the step's session, and hand over to an `Exchange`."""

from wfc_compiler.errors import Refusal
from wfc_runtime.agents.acp.agent import RunningAgent
from wfc_runtime.agents.acp.bookmark import Bookmark
from wfc_runtime.agents.acp.exchange import Exchange
from wfc_runtime.agents.acp.opening import SessionLost
from wfc_runtime.agents.agent_spec import AgentSpec, needs_command_tool
from wfc_runtime.agents.profiles.brief import Brief
from wfc_runtime.agents.step_tools import STEP_TOOLS
from wfc_runtime.config import SandboxTable
from wfc_runtime.messages import Access, Failed, Turn, TurnResult
from wfc_runtime.permissions.policy import Policy
from wfc_runtime.ports import WorkContext
from wfc_runtime.system.processes import OutputTooLarge


async def take_turn(
    spec: AgentSpec, policy: Policy, sandbox: SandboxTable | None, turn: Turn, context: WorkContext
) -> TurnResult:
    try:
        try:
            return await _attempt(
                spec, policy, sandbox, turn, context, Bookmark.read(turn.session) if turn.session else None
            )
        except SessionLost as error:
            context.log(
                "note", f"the agent session could not be loaded ({error}), so a new one is given its transcript"
            )
            await context.spawner.stop()
            return await _attempt(spec, policy, sandbox, turn, context, None)
    except (Refusal, OutputTooLarge) as error:
        return Failed(str(error))


async def _attempt(
    spec: AgentSpec,
    policy: Policy,
    sandbox: SandboxTable | None,
    turn: Turn,
    context: WorkContext,
    earlier: Bookmark | None,
) -> TurnResult:
    rules = (*policy.rules, *(policy.ceiling.rules if policy.ceiling else ()))
    by_tool = sandbox is not None and spec.backend.profile.confinement == "tool"
    brief = Brief(
        roots=context.site.roots,
        environment=context.spawner.env,
        tools=policy.tools,
        step_tools=tuple(STEP_TOOLS),
        servers=tuple(spec.servers),
        guarded_reads=policy.restricts("fs_read"),
        free_search=not policy.restricts("web_search") and policy.judge(Access("web_search", "")).effect == "allow",
        sandboxed=sandbox is not None,
        command_tool=by_tool or needs_command_tool(spec, rules),
        timeout=context.site.turn_timeout,
    )
    agent = RunningAgent(spec.backend, brief, context.spawner)
    try:
        return await Exchange(agent, spec, policy, sandbox, turn, context).run(earlier)
    finally:
        await agent.close()
