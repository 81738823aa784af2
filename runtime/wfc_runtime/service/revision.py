"""Checks a request to revise a run, and works out the plan and agents that it would bring."""

import asyncio
from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec.structs import replace

from wfc_compiler import ir
from wfc_compiler.analysis.pipeline import Analysis, Context, analyse_revision
from wfc_compiler.errors import Refusal
from wfc_compiler.machine.plan import make_plan
from wfc_compiler.syntax.source import Source
from wfc_runtime.agents.agent_set import AgentSet, Choices
from wfc_runtime.agents.resolution import resolve_agents
from wfc_runtime.core.events import Revised
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.engine.requests import Revise
from wfc_runtime.permissions.policy import Policy
from wfc_runtime.permissions.revisions import REVISING, NeedsPermission
from wfc_runtime.service.preflight import preflight
from wfc_runtime.service.protection import protecting
from wfc_runtime.service.revision_changes import describe_changes, weakened_gates
from wfc_runtime.workspace.project import Project
from wfc_runtime.workspace.trust import Untrusted, is_trusted


async def check_revision(
    record: StoredRun, revise: Revise, keep: int, agents: AgentSet, provided: Collection[str]
) -> tuple[Revised, AgentSet]:
    """Raises `Refusal` unless the whole revised recipe is valid, and its author may make it."""
    revised, agents = await asyncio.to_thread(_resolve, record, revise, keep, agents, provided)
    recipe = revised.plan.recipe
    await preflight(replace(recipe, children=recipe.children[keep:]), agents, record.run.settings, record.id)
    return revised, agents


def _resolve(
    record: StoredRun, revise: Revise, keep: int, agents: AgentSet, provided: Collection[str]
) -> tuple[Revised, AgentSet]:
    settings, plan, workspace = record.run.settings, record.run.plan, Path(record.home)
    author = plan.nodes.get(revise.step or "")
    add_dirs = [root for root in settings.roots if root != str(workspace)]
    policy = agents.authors_policy(author.agent if isinstance(author, ir.Step) else None, (str(workspace), *add_dirs))
    project = Project(workspace, add_dirs, None if revise.vetted else policy.why_unreadable)
    analysis = _analyse(record, revise, keep, project.context)
    recipe = analysis.require()
    gates = weakened_gates(*_to_come(record, recipe, keep), [*agents.programs, *settings.functions])
    if not revise.vetted:
        _require_permission(revise, gates, policy)
    agents = resolve_agents(
        recipe, workspace, project.config, Choices(), base=agents, provided=provided, vetted=revise.vetted
    )
    if agents.uses_workspace and not (settings.trusted or revise.trusted or is_trusted(workspace)):
        raise Untrusted(workspace)
    if revise.vetted:
        agents = protecting(agents, recipe, analysis.files, workspace)
    return _revised(record, revise, keep, analysis, gates), agents


def compile_revision(record: StoredRun, revise: Revise, keep: int, context: Context) -> Revised:
    """For a run that has no real agents, and so needs no permission."""
    return _revised(record, revise, keep, _analyse(record, revise, keep, context), ())


def _analyse(record: StoredRun, revise: Revise, keep: int, context: Context) -> Analysis:
    return analyse_revision(record.run.plan.recipe, keep, Source.of(revise.name, revise.text), context)


def _to_come(record: StoredRun, revised: ir.Recipe, keep: int) -> tuple[Sequence[ir.Node], Sequence[ir.Node]]:
    """Before the revision, and after it."""
    return ir.children_of(record.run.plan.recipe)[keep:], ir.children_of(revised)[keep:]


def _revised(record: StoredRun, revise: Revise, keep: int, analysis: Analysis, gates: tuple[str, ...]) -> Revised:
    recipe = analysis.require()
    who = "a person" if revise.vetted else f"the step {revise.step!r}" if revise.step else "a chat's model"
    account = f"{who} {describe_changes(*_to_come(record, recipe, keep))}"
    if gates:
        account += f", which {' and '.join(gates)}"
    warnings = (f"warning: {d.file}:{d.line}: {d.message}" for d in analysis.diagnostics if d.severity == "warning")
    return Revised(make_plan(recipe), revise.vetted, tuple(warnings), account)


def _require_permission(revise: Revise, gates: tuple[str, ...], policy: Policy) -> None:
    if revise.step:  # Its own turn applies the rules, since only there can a person be asked.
        if revise.permitted is None or not set(gates) <= set(revise.permitted):
            raise NeedsPermission(gates)
        return
    judgement = policy.judge(REVISING)
    if judgement.effect == "deny":
        raise Refusal(f"a model may not revise this run: {judgement.reason}", code="not_permitted")
    if judgement.effect == "ask" or (gates and judgement.effect != "allow"):
        raise Refusal(f"{NeedsPermission(gates)}; they can make it with `wfc revise`", code="not_permitted")
