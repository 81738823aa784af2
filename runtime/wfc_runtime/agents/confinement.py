"""Decides whether a run, and each of its turns, has a sandbox."""

import asyncio
from collections.abc import Sequence

from msgspec.structs import replace

from wfc_compiler import ir
from wfc_compiler.errors import Refusal
from wfc_runtime.agents.agent_set import AgentSet
from wfc_runtime.config import SandboxTable
from wfc_runtime.ports import WorkContext
from wfc_runtime.sandbox.trial import why_unavailable
from wfc_runtime.system.environment import inheritable

NO_CHECKPOINTS = (
    "the sandbox is used only where there are checkpoints to go back to; "
    "those need a git repository (`git init`), and must not be turned off"
)


def try_sandbox(agents: AgentSet, recipe: ir.Recipe, roots: Sequence[str], *, checkpointed: bool) -> AgentSet:
    """The set with what a trial at launch shows. Raises `Refusal` if the sandbox is required and missing."""
    if agents.sandbox is None:
        return agents
    has_users = any(spec.wants_shell and spec.backend.profile.confinement for spec in agents.specs.values())
    if has_users or _confined_programs(agents, recipe):
        problem = why_unavailable(inheritable(), roots)
        if problem or not checkpointed:
            agents = replace(agents, why_no_sandbox=problem.with_fix() if problem else NO_CHECKPOINTS)
    reasons = [agents.why_unconfined(spec) for spec in agents.specs.values() if "shell" in spec.tools]
    if (
        agents.sandbox
        and agents.sandbox.enabled
        and (reason := agents.why_no_sandbox or next(filter(None, reasons), ""))
    ):
        raise Refusal(f"wfc.toml has `enabled = true` under [sandbox], but {reason}", code="sandbox_unavailable")
    return agents


def why_it_will_ask(agents: AgentSet, recipe: ir.Recipe) -> str:
    """Empty unless the run will stop at the first command of some step."""
    reasons = {name: agents.why_unconfined(agents.specs[name]) for name in agents.shell_without_rules()}
    is_ruled = any(rule.capability == "shell" and rule.effect == "allow" for rule in agents.rules)
    if agents.on_ask == "pause" and not is_ruled:
        reasons |= dict.fromkeys(_confined_programs(agents, recipe), agents.why_unconfined(None))
    if not (names := [name for name, reason in reasons.items() if reason]):
        return ""
    return f"The run will stop to ask about the commands of {', '.join(names)}, since {reasons[names[0]]}"


async def sandbox_settings(agents: AgentSet, context: WorkContext) -> SandboxTable | None:
    """None if this work has no sandbox. It may be on another machine than the launch was, so the trial is held here."""
    if agents.sandbox is None or not context.checkpointed:
        return None
    if problem := await asyncio.to_thread(why_unavailable, context.spawner.env, context.site.roots):
        if not agents.why_no_sandbox:
            context.log("note", f"commands need permission, since {problem.with_fix()}")
        return None
    return agents.sandbox


def _confined_programs(agents: AgentSet, recipe: ir.Recipe) -> list[str]:
    nodes = (node.id for node in ir.descendants(recipe) if isinstance(node, ir.RunNode) and node.sandbox)
    return [*(name for name, program in agents.programs.items() if program.sandbox), *nodes]
