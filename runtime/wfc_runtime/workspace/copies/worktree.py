"""The worktree of a run that was launched with `--worktree`. wfc never removes one: it may hold uncommitted work."""

from pathlib import Path

import platformdirs

from wfc_runtime.workspace.repository import require_repository


def worktree_path(run_id: str) -> Path:
    return platformdirs.user_data_path("wfc") / "worktrees" / run_id


def branch_of(run_id: str) -> str:
    return f"wfc/{run_id}"


def worktree_folder(workspace: Path, run_id: str) -> Path:
    """The folder in the run's worktree that stands for `workspace`."""
    return worktree_path(run_id).resolve() / require_repository(workspace, "--worktree").prefix


def add_worktree(workspace: Path, run_id: str) -> Path:
    """Check HEAD out on a new branch, and return `worktree_folder`."""
    git = require_repository(workspace, "--worktree").git
    git.run("worktree", "add", "--quiet", "-b", branch_of(run_id), str(worktree_path(run_id)), "HEAD")
    folder = worktree_folder(workspace, run_id)
    folder.mkdir(parents=True, exist_ok=True)
    return folder
