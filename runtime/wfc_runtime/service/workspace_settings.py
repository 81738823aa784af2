"""Decides at launch whether a run takes checkpoints."""

import asyncio
from collections.abc import Collection
from pathlib import Path

import platformdirs

from wfc_compiler import ir
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.state import Checkpointing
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
