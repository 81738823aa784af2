"""What a rerun launches: the old run's recipe as it is now, with its inputs and flags unless given others."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from wfc_compiler.errors import Refusal
from wfc_runtime.agents.agent_set import AgentSet, Choices, OnAsk
from wfc_runtime.agents.resolution import resolve_agents
from wfc_runtime.core.state import Launch
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.service.launch import Options, Target, find_target, recipe_digest
from wfc_runtime.service.run_files import refuse_if_remote
from wfc_runtime.workspace.project import Project


class RerunRequest(Struct, frozen=True):
    recipe: str | Target | None = None
    start: str | None = None  # A node to redo, with all that follows it.
    options: Options = Options()  # What is left out stays as it was, and rules add up.
    workspace: Path | None = None
    add_dirs: Sequence[Path] = ()
    on_ask: OnAsk | None = None  # In `options`, asking for the default looks like leaving it out.


class Relaunch(NamedTuple):
    """For `prepare_run`, which must not make the worktree: that starts from a checkpoint."""

    target: Target
    project: Project
    options: Options


def relaunch_of(old: StoredRun, request: RerunRequest) -> Relaunch:
    settings, given = old.run.settings, request.options
    refuse_if_remote(old, "rerun")
    if settings.dry:
        raise Refusal("this was a dry run, which did no work to reuse", code="wrong_state")
    workspace = request.workspace or Path(old.home)
    if not workspace.is_dir():
        message = f"the run was launched in {workspace}, which is not there; if it has moved, give --workspace"
        raise Refusal(message, code="missing_workspace")
    project = Project(workspace, [*settings.roots[1:], *request.add_dirs])
    target = request.recipe if isinstance(request.recipe, Target) else _target(old, project, request.recipe)
    launch = _launch_of(old)
    kept = _inputs_to_keep(old, target)
    choices = launch.choices | msgspec.to_builtins(given.choices)
    choices["allow"] = tuple(dict.fromkeys((*launch.choices.get("allow", ()), *given.choices.allow)))
    if request.on_ask:
        choices["on_ask"] = request.on_ask
    options = replace(
        given,
        inputs={**kept, **given.inputs},
        choices=msgspec.convert(choices, Choices),
        limits={**launch.limits, **given.limits},
        label=given.label or launch.label,
        accept_stale_files=given.accept_stale_files or settings.accept_stale_files,
        checkpoints=launch.checkpoints if given.checkpoints is None else given.checkpoints,
        worktree=False,
    )
    return Relaunch(target, project, options)


async def changed_since_launch(record: StoredRun) -> list[str]:
    """Which of the recipe and its agents a rerun would now find different. A retry goes on with the old ones."""
    try:
        return await asyncio.to_thread(_changed_since_launch, record)
    except Refusal:  # A rerun will say what is wrong.
        return []


def _changed_since_launch(record: StoredRun) -> list[str]:
    target, project, options = relaunch_of(record, RerunRequest())
    recipe, then = target.plan.recipe, msgspec.json.decode(record.agents, type=AgentSet)
    digest = _launch_of(record).recipe_digest or recipe_digest(record.run.plan.recipe)
    changed = ["the recipe"] if target.source and recipe_digest(recipe) != digest else []
    choices = replace(options.choices, backend=options.choices.backend or then.backend)
    now = resolve_agents(recipe, project.workspace, project.config, choices, provided=record.run.settings.functions)
    before, after = {**then.programs, **then.specs}, {**now.programs, **now.specs}
    return changed + [f"the agent {name!r}" for name in before if after.get(name, before[name]) != before[name]]


def _inputs_to_keep(old: StoredRun, target: Target) -> dict[str, Any]:
    """One that took its default follows the recipe as it is now."""
    given, types = _launch_of(old).inputs, target.plan.recipe.input_types
    return {
        name: value
        for name, value in old.run.settings.inputs.items()
        if name in types and (given is None or name in given or types[name].default is None)
    }


def _launch_of(old: StoredRun) -> Launch:
    """0.1.0 kept less, and found no recipe again but by its name."""
    settings = old.run.settings
    if settings.launch:
        return settings.launch
    backend = msgspec.json.decode(old.agents, type=AgentSet).backend
    choices = msgspec.to_builtins(Choices(backend, settings.model, settings.effort))
    return Launch(old.run.plan.recipe.name, choices, msgspec.to_builtins(settings.limits))


def _target(old: StoredRun, project: Project, given: str | None) -> Target:
    if given:
        return find_target(project, given)
    if (source := _launch_of(old).recipe) is None:
        return Target(old.run.plan, vetted=not old.run.state.unvetted)
    if os.path.isabs(source) and Path(source).is_relative_to(old.home):
        source = str(project.workspace / Path(source).relative_to(old.home))
    try:
        return find_target(project, source)
    except Refusal as refusal:
        if refusal.code != "not_found":
            raise
        raise Refusal(f"{refusal}\nTo name the recipe: wfc rerun {old.id} RECIPE", code="not_found") from None
