"""What a launch settles about the workspace: whether it takes checkpoints, and what its copies need."""

import asyncio
from collections.abc import Collection, Mapping
from pathlib import Path

import platformdirs

from wfc_compiler import ir
from wfc_compiler.errors import Refusal
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.state import Checkpointing, Settings
from wfc_runtime.system.processes import Spawner
from wfc_runtime.workspace.copies.setup import bring_ignored, missing_dependencies, run_setup
from wfc_runtime.workspace.git import GitError
from wfc_runtime.workspace.project import Project
from wfc_runtime.workspace.repository import Repository


async def checkpointing_for(
    plan: LoadedPlan, project: Project, run_id: str, asked: bool | None, functions: Collection[str]
) -> Checkpointing | None:
    """None if the run is to take none. `functions` names the agents that are Python functions."""
    table = project.config.checkpoints
    enabled = table.enabled if asked is None else asked
    if enabled is None and any(map(_isolates, plan.nodes.values())):
        enabled = True
    if enabled is False or not (enabled or any(_starts_a_process(node, functions) for node in plan.nodes.values())):
        return None
    if (prefix := await asyncio.to_thread(_prefix_of, project.workspace)) is None:
        return None
    return Checkpointing(prefix, int(table.max_file_mb * 2**20), copies_folder(run_id), functions=bool(enabled))


async def require_copies(recipe: ir.Recipe, settings: Settings) -> None:
    if (node := next(filter(_isolates, ir.descendants(recipe)), None)) is None:
        return
    who = f"{ir.kind_of(node)} {node.id!r} has `isolate`"
    if settings.checkpoints is None:
        message = f"{who}, which needs checkpoints: a git repository, and no `[checkpoints] enabled = false`"
        raise Refusal(message, code="no_checkpoint")
    if await asyncio.to_thread(lambda: Repository(Path(settings.roots[0])).head().commit) is None:
        raise Refusal(f"{who}, which needs a commit to start from, and the repository has none", code="git_error")


def setup_note(plan: LoadedPlan, project: Project, *, worktree: bool) -> str | None:
    """Nobody should find out in the morning that every copy lacked its packages."""
    table = project.config.worktree
    if table.setup or not (worktree or any(map(_isolates, plan.nodes.values()))):
        return None
    repository = Repository.around(project.workspace)
    if not (missing := repository and missing_dependencies(repository, table.copy)):
        return None
    return (
        f"git ignores {', '.join(missing)}, so a copy of the workspace will not have it. To install what is needed "
        'there, give wfc.toml a [worktree] table with a command such as setup = "npm ci"'
    )


async def set_up_worktree(settings: Settings, environment: Mapping[str, str] | None) -> None:
    folder = Path(settings.roots[0])
    await asyncio.to_thread(bring_ignored, Path(str(settings.project)), folder, settings.worktree.copy)
    if settings.worktree.setup:
        try:
            await run_setup(settings.worktree.setup, folder, Spawner(env=environment), settings.limits.turn_timeout)
        except Refusal as refusal:
            raise Refusal(f"{refusal}\nNo run was started. Its worktree is left in {folder}", refusal.code) from None


def copies_folder(run_id: str) -> str:
    return str((platformdirs.user_data_path("wfc") / "copies" / run_id).resolve())


def _prefix_of(workspace: Path) -> str | None:
    try:
        repository = Repository.around(workspace)
    except GitError:  # It may be mended in time, and until then each step says why it has no checkpoint.
        return ""
    return repository.prefix if repository else None


def _isolates(node: ir.Node) -> bool:
    return isinstance(node, ir.Parallel | ir.ForEach) and node.isolate


def _starts_a_process(node: ir.Node, functions: Collection[str]) -> bool:
    return isinstance(node, ir.RunNode) or (isinstance(node, ir.Step) and node.agent not in functions)
