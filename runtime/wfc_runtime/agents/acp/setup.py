"""All that an agent, on one back end, works under for a turn."""

import asyncio

from msgspec import Struct

from wfc_runtime.agents.agent_set import AgentSet
from wfc_runtime.agents.agent_spec import AgentSpec, needs_command_tool
from wfc_runtime.agents.confinement import sandbox_settings
from wfc_runtime.agents.profiles.brief import Brief
from wfc_runtime.agents.step_tools import STEP_TOOLS
from wfc_runtime.config import SandboxTable
from wfc_runtime.messages import Access, Turn
from wfc_runtime.permissions.policy import Policy
from wfc_runtime.ports import WorkContext


class Setup(Struct, frozen=True):
    spec: AgentSpec
    policy: Policy
    sandbox: SandboxTable | None
    brief: Brief


async def setup_for(agents: AgentSet, spec: AgentSpec, turn: Turn, context: WorkContext) -> Setup:
    confinement = spec.backend.profile.confinement
    roots = (turn.folder or context.site.workspace, *context.site.roots[1:])
    sandbox = await sandbox_settings(agents, context) if spec.wants_shell and confinement else None
    policy = await asyncio.to_thread(agents.policy, spec, turn, roots, sandboxed=sandbox is not None)
    rules = (*policy.rules, *(policy.ceiling.rules if policy.ceiling else ()))
    brief = Brief(
        roots=roots,
        environment=context.spawner.env,
        tools=policy.tools,
        step_tools=tuple(STEP_TOOLS),
        servers=tuple(spec.servers),
        guarded_reads=policy.restricts("fs_read"),
        free_search=not policy.restricts("web_search") and policy.judge(Access("web_search", "")).effect == "allow",
        sandboxed=sandbox is not None,
        command_tool=(sandbox is not None and confinement == "tool") or needs_command_tool(spec, rules),
        timeout=turn.timeout or context.site.turn_timeout,
    )
    return Setup(spec, policy, sandbox, brief)
