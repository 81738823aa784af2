"""What permissions need to know of a git repository. Each call starts git, so none belongs on the event loop."""

import os
import subprocess
from collections.abc import Sequence


def hooks_and_settings(root: str) -> list[str]:
    """The hooks that git would run in `root`, and the files that it would take settings from."""
    hooks = _git(root, "rev-parse", "--git-path", "hooks")
    if hooks is None:
        return []
    folder = os.path.realpath(os.path.join(root, hooks.removesuffix("\n")))
    paths = [folder]
    if os.path.basename(folder) == "_":  # Husky's hooks only start those in the folder above.
        paths.append(os.path.dirname(folder))
    if os.path.isdir(folder) and os.access(folder, os.R_OK):  # A hook may be a link to a script of the project.
        paths += (os.path.join(folder, name) for name in os.listdir(folder))
    top = os.path.join(root, (_git(root, "rev-parse", "--show-cdup") or "").removesuffix("\n"))
    origins = (_git(root, "config", "--list", "--show-origin", "--name-only", "-z") or "").split("\0")[::2]
    paths += (os.path.join(top, origin.removeprefix("file:")) for origin in origins if origin.startswith("file:"))
    return sorted(set(map(os.path.realpath, paths)))


def tracked_files(root: str, among: Sequence[str] = ()) -> list[str] | None:
    """Absolute paths, from the whole repository or `among` those given. None outside a repository."""
    listed = _git(root, "ls-files", "-z", "--", *([f":(literal,icase){path}" for path in among] or [":/"]))
    return None if listed is None else _absolute(root, listed)


def files_named(root: str, name: str) -> list[str] | None:
    """Those below `root`, outside the folders that git ignores. None outside a repository."""
    only = ("--cached", "--others", "--exclude-standard", f"--exclude=!{name}")
    listed = _git(root, "ls-files", "-z", *only, "--", f":(glob)**/{name}")
    return None if listed is None else _absolute(root, listed)


def _absolute(root: str, listed: str) -> list[str]:
    return [os.path.normpath(os.path.join(root, name)) for name in listed.split("\0") if name]


def _git(folder: str, *arguments: str) -> str | None:
    # A repository's settings can name a program as its file monitor.
    command = ["git", "-c", "core.fsmonitor=false", *arguments]
    try:
        done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return os.fsdecode(done.stdout)
