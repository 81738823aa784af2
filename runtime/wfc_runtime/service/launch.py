"""From a plan and a person's choices to a run that is ready to be stored."""

import asyncio
import hashlib
import os
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from wfc_compiler import ir
from wfc_compiler.analysis.inputs import check_inputs
from wfc_compiler.errors import Refusal
from wfc_compiler.machine.plan import make_plan
from wfc_compiler.machine.plan_file import MAX_BYTES, load_plan
from wfc_compiler.text import one_line
from wfc_runtime.agents.acp.probe import check_models
from wfc_runtime.agents.agent_set import Choices
from wfc_runtime.agents.confinement import try_sandbox, why_it_will_ask
from wfc_runtime.agents.resolution import resolve_agents
from wfc_runtime.config import Limits, with_limits
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.run import Run
from wfc_runtime.core.state import Launch, RunState, Settings
from wfc_runtime.engine.journal import StoredRun, new_run_id
from wfc_runtime.service.preflight import preflight
from wfc_runtime.service.protection import protecting
from wfc_runtime.service.workspace_settings import checkpointing_for, set_up_worktree, setup_note
from wfc_runtime.settings.refusals import Refusals
from wfc_runtime.system.files import read_plain_file
from wfc_runtime.workspace.copies.setup import check_patterns
from wfc_runtime.workspace.copies.worktree import add_worktree
from wfc_runtime.workspace.discovery import find_recipe, stale_plan_note
from wfc_runtime.workspace.project import Project
from wfc_runtime.workspace.recipe_files import PLAN_SUFFIX
from wfc_runtime.workspace.stop_files import file_clock
from wfc_runtime.workspace.trust import Untrusted, is_trusted


class Target(Struct, frozen=True):
    """What is to be run."""

    plan: LoadedPlan
    from_workspace: bool = False  # It was read from the workspace, which therefore has to be trusted.
    vetted: bool = True  # False if a model wrote it.
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()  # The recipe, and its includes and prompt files.
    source: str | None = None  # The name or file by which a rerun finds it again.


class Options(Struct, frozen=True):
    inputs: Mapping[str, Any] = {}
    choices: Choices = Choices()
    limits: Mapping[str, float | None] = {}  # Changes to those in `wfc.toml`, by name.
    label: str | None = None
    accept_stale_files: bool = False
    worktree: bool = False
    trust: bool = False
    checkpoints: bool | None = None  # In place of `[checkpoints] enabled`.
    functions: Mapping[str, str] = {}  # A digest of each agent that the caller brings, for a rerun to compare.


def find_target(project: Project, name: str) -> Target:
    """`name` is a plan's file, a recipe's file, or the name of a recipe."""
    workspace = project.workspace
    if name.endswith(PLAN_SUFFIX):
        path = Path(name) if os.path.exists(name) else workspace / name
        plan = load_plan(_read(path), name)
        notes = [note] if (note := stale_plan_note(project, path, plan)) else []
        return Target(LoadedPlan(plan), _is_inside(path, workspace), notes=tuple(notes), source=str(path.absolute()))
    found = find_recipe(project, name)
    local = found.origin == "project" or (found.origin == "file" and _is_inside(found.path, workspace))
    source = str(found.path.absolute()) if found.origin == "file" else name
    plan, files = make_plan(found.analysis.require()), (found.path, *found.analysis.files)
    return Target(LoadedPlan(plan), local, notes=tuple(found.notes), files=files, source=source)


async def prepare_run(
    target: Target,
    project: Project,
    options: Options,
    *,
    provided: Collection[str] = (),
    choose_backend: Callable[[list[str]], str] | None = None,
    rules_for_shell: Callable[[str], Iterable[str]] | None = None,
) -> StoredRun:
    """Check all that can be known before a step runs. `provided` names the agents that the caller brings.

    `rules_for_shell` is told why the run will ask about commands, if it will, and returns any rules to add.
    """
    recipe, workspace, run_id = target.plan.recipe, project.workspace, new_run_id()
    trusted = options.trust or is_trusted(workspace)
    if target.from_workspace and not trusted:
        raise Untrusted(workspace)
    refusals = Refusals()
    agents = resolve_agents(
        recipe,
        workspace,
        project.config,
        options.choices,
        provided=provided,
        choose=choose_backend,
        vetted=target.vetted,
        refusals=refusals,
    )
    agents = protecting(agents, recipe, target.files, workspace)
    named = {node.agent for node in target.plan.nodes.values() if isinstance(node, ir.Step)}
    functions = tuple(name for name in provided if name in named)
    settings = checkpoints = None
    with refusals.gathering():
        settings = settings_for(recipe, project.roots, project.config.limits, options)
    with refusals.gathering():
        check_patterns(project.config.worktree.copy)
    with refusals.gathering():
        checkpoints = await checkpointing_for(target.plan, project, run_id, options.checkpoints, functions)
    with refusals.gathering():
        if agents.uses_workspace and not trusted:  # What follows starts programs.
            raise Untrusted(workspace)
        with refusals.gathering():
            agents = await asyncio.to_thread(try_sandbox, agents, recipe, project.roots, checkpointed=bool(checkpoints))
        if settings:
            await preflight(recipe, agents, replace(settings, checkpoints=checkpoints), run_id)
        else:
            await check_models(agents, recipe, options.choices, workspace)
    refusals.raise_any()
    assert settings
    settings = replace(
        settings, trusted=trusted, functions=functions, checkpoints=checkpoints, worktree=project.config.worktree
    )
    choices = options.choices
    if rules_for_shell and (warning := why_it_will_ask(agents, recipe)):
        added = tuple(rules_for_shell(warning))
        agents, choices = agents.allowing(added), replace(choices, allow=(*choices.allow, *added))
    launch = Launch(
        target.source,
        msgspec.to_builtins(choices),
        dict(options.limits),
        options.label,
        options.checkpoints,
        recipe_digest(recipe),
        tuple(options.inputs),
        {name: digest for name, digest in options.functions.items() if name in functions},
    )
    settings = replace(settings, launch=launch)
    if options.worktree:
        roots = (str(await asyncio.to_thread(add_worktree, workspace, run_id)), *settings.roots[1:])
        settings = replace(settings, roots=roots, project=str(workspace))
        await set_up_worktree(settings, None)
    record = new_record(target.plan, settings, time.time(), label=options.label, run_id=run_id)
    record.agents = msgspec.json.encode(agents)
    record.run.state.unvetted = () if target.vetted else tuple(target.plan.nodes)
    if checkpoints and (note := await asyncio.to_thread(setup_note, target.plan, project, worktree=options.worktree)):
        record.run.log(None, "note", note)
    return record


def settings_for(recipe: ir.Recipe, roots: tuple[str, ...], limits: Limits, options: Options) -> Settings:
    settings = Settings(
        roots=roots,
        inputs=check_inputs(recipe, options.inputs),
        model=None if options.choices.model == "auto" else options.choices.model,
        effort=options.choices.effort,
        limits=with_limits(limits, options.limits),
        accept_stale_files=options.accept_stale_files,
    )
    try:
        msgspec.json.encode((settings, options.label))
    except UnicodeEncodeError as error:
        raise Refusal(
            f"{one_line(str(error.object))} is not UTF-8 text, which inputs and folders must be", code="usage"
        ) from None
    return settings


def new_record(
    plan: LoadedPlan, settings: Settings, now: float, *, label: str | None = None, run_id: str | None = None
) -> StoredRun:
    state = RunState(clock=now, label=one_line(label) if label else None)
    run_id = run_id or new_run_id()
    return StoredRun(run_id, now, Run(plan, replace(started_now(plan, settings), run_id=run_id), state))


def started_now(plan: LoadedPlan, settings: Settings) -> Settings:
    """A stop file from before this moment is stale."""
    since = file_clock(settings.roots[0])
    if plan.stop_files:
        # Waiting for the next tick sets a stop file written just before the launch apart from one written just after.
        since = file_clock(settings.roots[0], past=since)
    return replace(settings, since=since)


def recipe_digest(recipe: ir.Recipe) -> str:
    return hashlib.sha256(msgspec.json.encode(recipe)).hexdigest()


def _read(path: Path) -> bytes:
    try:
        return read_plain_file(path, MAX_BYTES + 1)
    except OSError as error:
        raise Refusal(
            f"cannot read the plan {path}: {error.strerror}. `wfc compile` writes plans", code="file_error"
        ) from None


def _is_inside(path: Path, workspace: Path) -> bool:
    # A link in the workspace is the workspace's choice, wherever it leads.
    return path.absolute().is_relative_to(workspace) or path.resolve().is_relative_to(workspace)
