"""The repositories of a turn's roots, each with its private `.git`."""

import contextlib
import functools
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from wfc_runtime.permissions.policy import Policy
from wfc_runtime.sandbox.git.carry_back import carry_back
from wfc_runtime.sandbox.git.private_copy import PrivateCopy, make_copy, paths_needed, real_versions
from wfc_runtime.sandbox.git.settings import write_personal_settings
from wfc_runtime.sandbox.jail import GitFolder
from wfc_runtime.sandbox.set_aside import remove_tree
from wfc_runtime.sandbox.walls import Walls
from wfc_runtime.workspace.git import Git, GitError
from wfc_runtime.workspace.repository import Repository


class Repositories:
    def __init__(self, roots: tuple[str, ...], copies: list[PrivateCopy], env: Mapping[str, str]) -> None:
        """`copies` is kept up to date, the oldest first. One that is stale stays while a command may be using it."""
        self._copies, self._env = copies, env
        by_git_folder: dict[Path, Repository] = {}
        for root in roots:
            with contextlib.suppress(GitError):
                if repository := Repository.around(Path(root)):
                    by_git_folder.setdefault(repository.git_dir, repository)
        # The history of a home folder is no part of a project that merely lies in it.
        home = Path(env["HOME"]).resolve()
        usable = (each for each in by_git_folder.values() if not (each.prefix and home.is_relative_to(each.top)))
        self._by_root = {str(repository.workspace): repository for repository in usable}

    def paths_needed(self) -> Iterator[str]:
        for repository in self._by_root.values():
            yield from map(str, paths_needed(repository))

    def originals(self) -> list[str]:
        """The main checkouts of those that are worktrees."""
        return [str(each.common_dir.parent) for each in self._by_root.values() if each.common_dir != each.git_dir]

    def write_personal_settings(self, workspace: str, home: Path) -> None:
        with contextlib.suppress(GitError):
            write_personal_settings(Git(Path(workspace)), self._env["HOME"], home)

    def private_folders(self, policy: Policy, walls: Walls, shared: Path) -> list[GitFolder]:
        """A current copy of each repository."""
        hidden = sorted(path for path, mode in walls.modes.items() if mode == "hidden")
        folders = []
        for root, repository in self._by_root.items():
            copy = self._latest(root)
            own = [path for path in hidden if Path(path).is_relative_to(repository.top)]
            if copy is None or copy.hidden != own or copy.real_versions != real_versions(repository):
                folder = Path(tempfile.mkdtemp(prefix="git-", dir=shared))
                hides_settings = policy.hides(os.path.join(repository.common_dir, "config"))
                copy = make_copy(repository, folder, own, walls.shows, copy, hides_settings=hides_settings)
                self._copies.append(copy)
            folders.append(copy.folder)
        return folders

    def carry_back(self, confined_git: Callable[..., bytes]) -> Iterator[str]:
        """`confined_git` takes a copy, and then what `Git.run` takes. Yields what was not carried, in words."""
        for copy in self._copies:
            if repository := self._by_root.get(copy.root):
                yield from carry_back(repository, copy, functools.partial(confined_git, copy))

    def drop_stale(self) -> None:
        for copy in [each for each in self._copies if each is not self._latest(each.root)]:
            self._copies.remove(copy)
            remove_tree(Path(copy.folder.private))

    def _latest(self, root: str) -> PrivateCopy | None:
        return next((copy for copy in reversed(self._copies) if copy.root == root), None)
