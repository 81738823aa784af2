"""A repository's references, and which changes to them lose nothing."""

import os
from collections.abc import Callable

from msgspec import Struct

from wfc_runtime.workspace.repository import BRANCHES, Repository

RunGit = Callable[..., bytes]  # Takes git's arguments, and `stdin` and `accept` as `Git.run` does.
_CARRIED = (BRANCHES, "refs/tags/", "refs/remotes/")


class Refs(Struct, frozen=True):
    head: str  # A branch's full name, or a commit.
    tips: dict[str, str]
    aliases: dict[str, str] = {}  # Such as `origin/HEAD`.
    stashes: dict[str, str] = {}  # Commits with their messages, the newest first.

    @property
    def is_detached(self) -> bool:
        return not self.head.startswith("refs/")

    @property
    def commit(self) -> str | None:
        return self.head if self.is_detached else self.tips.get(self.head)


def read_refs(git: RunGit) -> Refs:
    tips, aliases, head = {}, {}, b""
    for line in _lines(git("for-each-ref", "--format=%(refname) %(objectname) %(symref) %(HEAD)")):
        name, tip, target, mark = line.split(" ", 3)
        if mark == "*":
            head = os.fsencode(name)
        if target:
            aliases[name] = target
        else:
            tips[name] = tip
    head = head or git("symbolic-ref", "--quiet", "HEAD", accept=(0, 1)) or git("rev-parse", "--verify", "HEAD")
    stashes = _lines(git("stash", "list", "--format=%H %gs")) if "refs/stash" in tips else []
    return Refs(os.fsdecode(head).strip(), tips, aliases, dict(line.partition(" ")[::2] for line in stashes))


def changed_tips(before: Refs, after: Refs) -> list[str]:
    names = {*before.tips, *after.tips}
    return sorted(name for name in names if name.startswith(_CARRIED) and before.tips.get(name) != after.tips.get(name))


def objection_to_tip(repository: Repository, name: str, tip: str | None, floor: Refs, head: str) -> str | None:
    """Why `name` may not move to `tip`, or go. `floor` is what the turn found, and `head` is checked out here."""
    if name != head and name.removeprefix(BRANCHES) in repository.checked_out_branches():
        return "it is checked out in another worktree"
    if (found := floor.tips.get(name)) is None:
        return None
    if tip is None:
        return "it was there before this turn, so it cannot be deleted"
    if name.startswith("refs/tags/") or not _descends(repository, tip, found):
        return "that would drop commits from before this turn; add a new commit instead"
    return None


def objection_to_head(repository: Repository, after: Refs, floor: Refs, head: str) -> str | None:
    if not after.is_detached and not after.head.startswith(BRANCHES):
        return f"{after.head} is not a branch"
    if after.head != head and after.head.removeprefix(BRANCHES) in repository.checked_out_branches():
        return f"{after.head.removeprefix(BRANCHES)} is checked out in another worktree"
    if not floor.is_detached or (after.commit and _descends(repository, after.commit, floor.head)):
        return None
    if repository.git.run("for-each-ref", "--count=1", "--contains", floor.head, *_CARRIED):
        return None
    return "that would drop commits that are on no branch"


def _descends(repository: Repository, commit: str, ancestor: str) -> bool:
    return repository.git.text("merge-base", ancestor, commit, accept=(0, 1)) == ancestor


def _lines(output: bytes) -> list[str]:
    return [os.fsdecode(line) for line in output.splitlines()]
