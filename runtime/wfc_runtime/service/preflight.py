"""Finds out, before any step runs, whether a recipe's paths, watches and models can work."""

from collections.abc import Iterable
from pathlib import Path

from wfc_compiler import ir
from wfc_runtime.agents.acp.probe import check_models
from wfc_runtime.agents.agent_set import AgentSet, Choices
from wfc_runtime.core.state import Settings
from wfc_runtime.core.values import settled_by_inputs
from wfc_runtime.ports import Site
from wfc_runtime.service.workspace_settings import require_copies
from wfc_runtime.settings.refusals import Refusals
from wfc_runtime.watches import check_at_launch
from wfc_runtime.workspace.roots import confine


async def preflight(recipe: ir.Recipe, agents: AgentSet, settings: Settings, run_id: str) -> None:
    """Raises `Refusal`. It may start agents and `gh`, so trust must be settled first."""
    refusals = Refusals()
    for node in ir.descendants(recipe):
        with refusals.gathering(f"{ir.kind_of(node)} {node.id!r}"):
            if (condition := ir.condition_of(node)) and condition.file:
                for path in _settled({"path": condition.file.path}.items(), settings).values():
                    confine(path, settings.roots)
            if isinstance(node, ir.Watch):
                config = node.data | _settled(node.templates.items(), settings)
                await check_at_launch(node.handler, config, Site(run_id, settings.roots))
    with refusals.gathering():
        await require_copies(recipe, settings)
    with refusals.gathering():
        choices = Choices(model=settings.model, effort=settings.effort)
        await check_models(agents, recipe, choices, Path(settings.roots[0]))
    refusals.raise_any()


def _settled(templates: Iterable[tuple[str, ir.Template]], settings: Settings) -> dict[str, str]:
    values = {key: settled_by_inputs(template, settings.inputs) for key, template in templates}
    return {key: value for key, value in values.items() if value is not None}
