"""The worktree of a run that was launched with `--worktree`. wfc never removes one: it may hold uncommitted work."""

from pathlib import Path

import platformdirs

from wfc_runtime.workspace.repository import require_repository


def worktree_path(run_id: str) -> Path:
    return platformdirs.user_data_path("wfc") / "worktrees" / run_id


def add_worktree(workspace: Path, run_id: str) -> Path:
    """Check HEAD out on a new branch, and return the folder there that stands for `workspace`."""
    repository, top = require_repository(workspace, "--worktree"), worktree_path(run_id)
    repository.git.run("worktree", "add", "--quiet", "-b", f"wfc/{run_id}", str(top), "HEAD")
    (top / repository.prefix).mkdir(parents=True, exist_ok=True)
    return (top / repository.prefix).resolve()
