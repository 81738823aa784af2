"""The user's own repository: what wfc reads of it, and the few changes that going back makes to it."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple, Self

from wfc_compiler.errors import Refusal
from wfc_runtime.workspace.git import Git, GitError, join_paths, split_paths

BRANCHES = "refs/heads/"


class Head(NamedTuple):
    commit: str | None  # None before the first commit.
    branch: str | None  # None if detached.


class Repository:
    def __init__(self, workspace: Path) -> None:
        """`workspace` may be any folder of the working tree. Paths here are always taken from its `top`."""
        asked = ("--show-toplevel", "--absolute-git-dir", "--git-common-dir", "--show-object-format")
        answers = Git(workspace).text("rev-parse", "--path-format=absolute", *asked).split("\n")
        if len(answers) != len(asked):
            raise GitError(f"git cannot say where the repository of {workspace} is, since its path has a line break")
        top, git_dir, common_dir, self.object_format = answers
        self.top, self.git_dir, self.common_dir = Path(top), Path(git_dir), Path(common_dir)
        self.workspace = workspace.resolve()
        self.prefix = "".join(f"{part}/" for part in self.workspace.relative_to(self.top).parts)
        self.index = self.git_dir / "index"
        self.git = Git(self.top).using(GIT_DIR=self.git_dir, GIT_WORK_TREE=self.top)

    @classmethod
    def around(cls, workspace: Path) -> Self | None:
        """None outside git, and in a folder that the repository around it ignores."""
        if not any((folder / ".git").exists() for folder in (workspace, *workspace.parents)):
            return None
        repository = cls(workspace)
        if repository.prefix and repository.ignored([repository.prefix.removesuffix("/")]):
            return None
        return repository

    def head(self) -> Head:
        commit = self.git.start("rev-parse", "--quiet", "--verify", "HEAD^{commit}")
        branch = self.git.text("symbolic-ref", "--quiet", "HEAD", accept=(0, 1))
        return Head(commit.finish(accept=(0, 1)).decode().strip() or None, branch.removeprefix(BRANCHES) or None)

    def ignored(self, paths: Iterable[str]) -> set[str]:
        # Without the dot, a name that starts with a colon would be read as a pattern.
        asked = join_paths(f"./{path}" for path in paths)
        found = self.git.run("check-ignore", "--no-index", "--stdin", "-z", stdin=asked, accept=(0, 1))
        return {path.removeprefix("./") for path in split_paths(found)}

    def object_folders(self) -> list[Path]:
        """Its own, and those of the repositories that it borrows from."""
        folders = [self.common_dir / "objects"]
        for folder in folders:
            alternates = folder / "info" / "alternates"
            lines = os.fsdecode(alternates.read_bytes()).splitlines() if alternates.is_file() else []
            borrowed = [(folder / line).resolve() for line in lines if line and not line.startswith("#")]
            folders += [each for each in borrowed if each not in folders]
        return folders

    def without_filters(self) -> Git:
        """For commands that look at files' contents, as any that writes the index may."""
        names = self.git.run("config", "-z", "--name-only", "--get-regexp", r"^filter\.", accept=(0, 1))
        return self.git.using({name: "false" if name.endswith(".required") else "" for name in split_paths(names)})

    def has_uncommitted_work(self) -> bool:
        return bool(self.without_filters().run("status", "--porcelain", "-unormal", "--ignore-submodules=dirty"))

    def index_entries(self, paths: Iterable[str]) -> dict[str, str]:
        """`MODE ID` for each of `paths` that is staged, and "unmerged" for one that is in conflict."""
        wanted, entries = set(paths), {}
        for line in split_paths(self.git.run("ls-files", "--stage", "-z")) if wanted else ():
            entry, _, path = line.partition("\t")
            if path in wanted:
                entries[path] = entry.removesuffix(" 0") if entry.endswith(" 0") else "unmerged"
        return entries

    def require_unlocked(self) -> None:
        for lock in (self.git_dir / "index.lock", self.git_dir / "HEAD.lock"):
            if lock.exists():
                raise Refusal(f"git is busy; if no git command is running, remove {lock}", code="git_error")

    def set_index_entries(self, entries: Mapping[str, str | None]) -> None:
        if entries:
            removed = "0 " + "0" * (40 if self.object_format == "sha1" else 64)
            removals_first = sorted(entries.items(), key=lambda item: item[1] is not None)
            lines = join_paths(f"{entry or removed}\t{path}" for path, entry in removals_first)
            self.without_filters().run("update-index", "-z", "--index-info", stdin=lines)

    def branch_tip(self, branch: str) -> str | None:
        return self.git.text("rev-parse", "--quiet", "--verify", BRANCHES + branch, accept=(0, 1)) or None

    def checked_out_branches(self) -> set[str]:
        lines = self.git.text("worktree", "list", "--porcelain").splitlines()
        return {line.removeprefix(f"branch {BRANCHES}") for line in lines if line.startswith("branch ")}

    def switch(self, head: Head, reason: str) -> None:
        """Point `HEAD` there, creating the branch if there is none. No file changes, and no branch moves."""
        if head.branch is None:
            self.git.run("update-ref", "--no-deref", "-m", reason, "HEAD", str(head.commit))
            return
        if head.commit and self.branch_tip(head.branch) != head.commit:
            self.git.run("update-ref", "-m", reason, BRANCHES + head.branch, head.commit, "")
        self.git.run("symbolic-ref", "-m", reason, "HEAD", BRANCHES + head.branch)

    def move_branch(self, old: Head, new: Head, reason: str) -> None:
        """Move the current branch, if it is still where `old` says."""
        if new.commit:
            self.git.run("update-ref", "-m", reason, "HEAD", new.commit, old.commit or "")
        else:
            self.git.run("update-ref", "-d", "HEAD", str(old.commit))

    def path_of(self, absolute: str | Path) -> str | None:
        """None for what lies outside the working tree, or in git's own folder."""
        resolved = Path(os.path.realpath(absolute))
        if not resolved.is_relative_to(self.top):
            return None
        parts = resolved.relative_to(self.top).parts
        return None if ".git" in parts or not parts else "/".join(parts)


def require_repository(workspace: Path, for_what: str) -> Repository:
    if not workspace.is_dir():
        raise Refusal(f"{for_what} needs the folder {workspace}, which is not there", code="missing_workspace")
    if (repository := Repository.around(workspace)) is None:
        raise GitError(f"{for_what} needs a git repository, and {workspace} is not in one")
    return repository
