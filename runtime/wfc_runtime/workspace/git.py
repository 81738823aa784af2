"""What wfc asks of git: the files that a run changed, and a worktree of its own."""

import os
import subprocess
from pathlib import Path

import platformdirs

from wfc_compiler.errors import Refusal


def changed_files(workspace: str, since: int) -> tuple[str, ...] | None:
    """Files that git does not ignore and that were written at or after `since`. None outside a repository."""
    if not any((folder / ".git").exists() for folder in (Path(workspace), *Path(workspace).parents)):
        return None
    try:
        names = _git(workspace, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split(b"\0")
    except Refusal:
        return None
    root = os.fsencode(workspace)
    written = {name for name in names if name and _change_time(os.path.join(root, name)) >= since}
    return tuple(sorted(name.decode(errors="replace") for name in written))


def worktree_path(run_id: str) -> Path:
    return platformdirs.user_data_path("wfc") / "worktrees" / run_id


def add_worktree(workspace: Path, run_id: str) -> Path:
    """Check HEAD out on a new branch, and return the folder there that stands for `workspace`.

    wfc never removes a worktree, since it may hold work that was not committed.
    """
    prefix = os.fsdecode(_git(str(workspace), "rev-parse", "--show-prefix").removesuffix(b"\n"))
    tree = worktree_path(run_id)
    _git(str(workspace), "worktree", "add", "--quiet", "-b", f"wfc/{run_id}", str(tree), "HEAD")
    (tree / prefix).mkdir(parents=True, exist_ok=True)
    return (tree / prefix).resolve()


def _git(folder: str, *arguments: str) -> bytes:
    # A repository's settings can name a program as its file monitor.
    command = ["git", "-c", "core.fsmonitor=false", *arguments]
    try:
        return subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=True).stdout
    except OSError as error:
        raise Refusal(f"git could not be started: {error.strerror}", code="too_large") from None
    except subprocess.CalledProcessError as error:
        raise Refusal(
            f"git {arguments[0]} failed in {folder}: {error.stderr.decode(errors='replace').strip()}", code="too_large"
        ) from None


def _change_time(path: bytes) -> int:
    try:
        return os.lstat(path).st_ctime_ns
    except OSError:
        return -1
