"""A worker's clone of a repository that it serves, and the clones that it makes of that for runs."""

import asyncio
import contextlib
import hashlib
import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Self

import filelock
import platformdirs

from wfc_compiler.errors import Refusal
from wfc_runtime.core.state import Remote
from wfc_runtime.service.remote.checkpoints import require_published
from wfc_runtime.workspace.checkpoints.store import CheckpointStore, link_objects
from wfc_runtime.workspace.copies.layout import check_out, lend_checkpoint, remove_path
from wfc_runtime.workspace.git import Git, GitError, split_paths
from wfc_runtime.workspace.origin import is_path, network_git, repository_name, without_credentials
from wfc_runtime.workspace.repository import BRANCHES, Repository

_TRACKING = "refs/remotes/origin"


class Clone:
    """No run works in it. Its default branch has the worker's settings, and its ignored files are what runs `copy`."""

    def __init__(self, name: str, url: str, folder: Path) -> None:
        self.name, self.folder = name, folder
        self._url = url
        self._repository = Repository(folder)
        self._fetching = asyncio.Lock()

    @classmethod
    async def open(cls, url: str) -> Self:
        """Clone it, or bring the clone up to date. The workers on a machine share one."""
        name, url = repository_name(url, Path()), os.path.abspath(url) if is_path(url) else url
        digest = hashlib.sha256(os.fsencode(name)).hexdigest()[:8]
        folder = platformdirs.user_data_path("wfc").resolve() / "repositories" / f"{Path(name).name}-{digest}"
        try:
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with filelock.FileLock(f"{folder}.lock"):
                await (_update(folder, url) if folder.exists() else _clone(folder, url))
        except (GitError, OSError) as error:
            raise Refusal(f"cannot serve {without_credentials(url)}: {error}", code="git_error") from None
        return cls(name, url, folder)

    async def fetch_for(self, remote: Remote) -> None:
        async with self._fetching:
            with contextlib.suppress(GitError):  # A run needs only its own commits, which may be here already.
                await network_git(self.folder, "fetch", "--prune", "--no-auto-gc", "origin")
            await require_published(self._repository, remote)

    def clone_into(self, top: Path) -> Repository:
        """One with nothing checked out. Worktrees would share their branches, stash and settings."""
        top.mkdir(parents=True)
        Git(top).run("init", "--quiet", "--template=", f"--object-format={self._repository.object_format}")
        clone = Repository(top)
        link_objects(self._repository.common_dir / "objects", clone.common_dir / "objects")
        clone.git.run("remote", "add", "origin", without_credentials(self._url))
        quietly = ("--quiet", "--no-write-fetch-head", "--no-auto-gc")
        clone.git.run("fetch", *quietly, "--tags", str(self.folder), f"+{_TRACKING}/*:{_TRACKING}/*")
        return clone

    def ignored_paths(self) -> set[str]:
        return set(ignored_in(self._repository))


def fill(clone: Repository, store: CheckpointStore, checkpoint: str, earlier: Collection[str]) -> None:
    """Check a checkpoint out. The branches that `earlier` ones were taken on come too, as they last stood."""
    head, _ = lend_checkpoint(store, checkpoint, clone)
    heads = store.heads([*earlier, checkpoint])
    tips = {heads[each].branch: heads[each].commit for each in (*earlier, checkpoint)}
    _add_branches(clone, store, [(branch, commit) for branch, commit in tips.items() if branch and commit])
    clone.switch(head, "wfc: a remote run")
    check_out(store, checkpoint, clone, clone)


def ignored_in(repository: Repository) -> list[str]:
    """A folder ends in a slash, and stands for all that it holds."""
    return split_paths(
        repository.git.run("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    )


def _add_branches(clone: Repository, store: CheckpointStore, branches: Iterable[tuple[str, str]]) -> None:
    for branch, commit in branches:
        store.lend(clone, [commit])
        # A name such as `fix/a` cannot stand beside an earlier `fix`, and `origin` may lack the branch.
        with contextlib.suppress(GitError):
            clone.git.run("update-ref", BRANCHES + branch, commit)
            clone.git.run("branch", "--quiet", f"--set-upstream-to=origin/{branch}", "--", branch)


async def _clone(folder: Path, url: str) -> None:
    partial = Path(f"{folder}.partial")
    remove_path(partial)
    await network_git(folder.parent, "clone", "--no-local", "--origin=origin", "--", url, str(partial))
    partial.rename(folder)


async def _update(folder: Path, url: str) -> None:
    git = Repository(folder).git
    git.run("remote", "set-url", "--", "origin", url)
    await network_git(folder, "fetch", "--prune", "--no-auto-gc", "origin")
    if git.text("rev-parse", "--quiet", "--verify", f"{_TRACKING}/HEAD", accept=(0, 1)):
        git.run("reset", "--quiet", "--hard", f"{_TRACKING}/HEAD")
