"""`[worktree]` in `wfc.toml`: what a fresh copy of the workspace needs before a step can work in it."""

import os
from collections.abc import Iterable
from pathlib import Path

from wcmatch import glob

from wfc_compiler.errors import Refusal
from wfc_compiler.text import one_line
from wfc_runtime.system.processes import OutputTooLarge, Spawner
from wfc_runtime.workspace.copies.layout import copy_paths
from wfc_runtime.workspace.repository import Repository

DEPENDENCY_FOLDERS = ("node_modules", ".venv", "venv", "vendor", "Pods", "deps", ".yarn/cache")


def check_patterns(patterns: Iterable[str]) -> None:
    for pattern in patterns:
        if os.path.isabs(pattern) or ".." in Path(pattern).parts:
            raise Refusal(f"`copy` under [worktree] must stay inside the workspace: {pattern}", code="invalid_settings")


def bring_ignored(source: Path, target: Path, patterns: Iterable[str]) -> None:
    """Copy what matches and is not in `target` already."""
    for pattern in patterns:
        matches = glob.glob(pattern, root_dir=source, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE)
        for path in matches:
            if not (os.path.isabs(path) or {".git", ".."}.intersection(Path(path).parts)):  # Braces can hide these.
                _bring(source, target, Path(path))


async def run_setup(command: str | list[str], folder: Path, spawner: Spawner, seconds: float) -> None:
    shown = f"`setup` under [worktree] ({one_line(command if isinstance(command, str) else ' '.join(command), 80)})"
    try:
        exited = await spawner.run(spawner.argv_of(command), cwd=str(folder), env={"PWD": str(folder)}, timeout=seconds)
    except TimeoutError:
        raise Refusal(f"{shown} ran past the turn timeout of {seconds:g} s", code="invalid_settings") from None
    except (OSError, ValueError, OutputTooLarge) as error:
        raise Refusal(f"{shown} could not run: {error}", code="invalid_settings") from None
    if exited.code:
        last_lines = (exited.stderr.strip() or exited.stdout.strip()).decode(errors="replace")[-400:]
        said = f": {one_line(last_lines, 400)}" if last_lines else ""
        raise Refusal(f"{shown} exited with code {exited.code}{said}", code="invalid_settings")


def missing_dependencies(repository: Repository, patterns: Iterable[str]) -> list[str]:
    """Folders of installed packages that git ignores and `patterns` do not bring."""
    brought = [pattern.rstrip("/") for pattern in patterns]
    present = [
        repository.prefix + name
        for name in DEPENDENCY_FOLDERS
        if (repository.workspace / name).is_dir()
        and not glob.globmatch(name, brought, flags=glob.GLOBSTAR | glob.DOTGLOB)
    ]
    return sorted(path.removeprefix(repository.prefix) for path in repository.ignored(present)) if present else []


def _bring(source: Path, target: Path, path: Path) -> None:
    if not os.path.lexists(target / path):
        copy_paths(source, target, [str(path)])
    elif (source / path).is_dir() and not ((source / path).is_symlink() or (target / path).is_symlink()):
        for name in os.listdir(source / path):
            if name != ".git":
                _bring(source, target, path / name)
