"""Brings what a command did in the private `.git` to the real one.

A command can have put anything in that folder, so only a confined git reads it. The real one takes objects as it would
from a stranger, and moves a reference only from where the command last saw it.
"""

import hashlib
import os
import re
import shutil
import stat
import time
from collections.abc import Callable
from pathlib import Path

from wfc_compiler.text import one_line
from wfc_runtime.sandbox.git.private_copy import OPERATION_FILES, PrivateCopy, is_note, real_versions, versions_in
from wfc_runtime.sandbox.git.refs import (
    Refs,
    RunGit,
    changed_tips,
    objection_to_head,
    objection_to_tip,
    read_refs,
)
from wfc_runtime.workspace.git import GitError, join_paths, split_paths
from wfc_runtime.workspace.repository import BRANCHES, Repository

_REASON = "wfc: from the sandbox"
_LOCK_SECONDS = 5.0
_SUBMODULE = re.compile(rb"\x00160000 [^\t]*\t([^\x00]*)")


def carry_back(repository: Repository, copy: PrivateCopy, confined: RunGit) -> list[str]:
    """Returns what was not carried, in words."""
    versions = versions_in(copy.folder.private)
    if versions == copy.versions:
        return []
    changed = {name for name in {*versions, *copy.versions} if versions.get(name) != copy.versions.get(name)}
    was_current = copy.real_versions == real_versions(repository)
    carrier = _Carrier(repository, copy, confined)
    try:
        carrier.carry(changed, was_current)
    except (GitError, OSError, ValueError) as error:
        carrier.refusals.append(f"a change to .git was not kept: {one_line(str(error), 300)}")
    copy.versions = versions
    copy.real_versions = real_versions(repository) if was_current and not carrier.refusals else {}
    return carrier.refusals


class _Carrier:
    def __init__(self, repository: Repository, copy: PrivateCopy, confined: RunGit) -> None:
        self.refusals: list[str] = []
        self._repository, self._git, self._copy, self._confined = repository, repository.git, copy, confined
        self._folder = Path(copy.folder.private)

    def carry(self, changed: set[str], was_current: bool) -> None:
        notes = set(filter(is_note, changed))
        for name in notes:
            self._mirror(name)
        if changed == notes:
            return
        before = self._copy.refs
        after = before if changed == {"index"} else read_refs(self._confined)
        self._fetch_objects(before, after)
        real = before if was_current else read_refs(self._git.run)
        refused = [name for name in changed_tips(before, after) if after.tips.get(name) and not self._move(name, after)]
        head_follows = after.head not in refused and self._move_head(real, after)
        for name in changed_tips(before, after):
            if name not in after.tips and not self._move(name, after, keep=None if head_follows else before.head):
                head_follows &= name != after.head
        self._carry_stashes(before, after)
        self._copy.refs = after
        if head_follows:
            self._carry_files(changed)

    def _fetch_objects(self, before: Refs, after: Refs) -> None:
        known = {before.commit, *before.tips.values(), *before.stashes}
        wanted = {after.commit, *after.tips.values(), *after.stashes} - known
        revisions = [*filter(None, wanted), *(f"^{each}" for each in known if each and wanted)]
        asked = "".join(f"{revision}\n" for revision in revisions).encode()
        pack = self._confined("pack-objects", "--revs", "--indexed-objects", "--local", "--stdout", "-q", stdin=asked)
        self._git.run("unpack-objects", "--strict", "-q", stdin=pack)
        for path in self._folder.glob("lfs/objects/*/*/*"):
            self._fetch_large_file(path)

    def _fetch_large_file(self, path: Path) -> None:
        """Git LFS names each file for its contents."""
        target = self._repository.common_dir / "lfs/objects" / path.name[:2] / path.name[2:4] / path.name
        if not target.exists():
            draft = self._take(str(path.relative_to(self._folder)))
            with draft.open("rb") as file:
                is_whole = hashlib.file_digest(file, "sha256").hexdigest() == path.name
            if is_whole:
                target.parent.mkdir(parents=True, exist_ok=True)
                draft.replace(target)
            draft.unlink(missing_ok=True)

    def _move(self, name: str, after: Refs, keep: str | None = None) -> bool:
        before, tip = self._copy.refs, after.tips.get(name)
        objection = objection_to_tip(self._repository, name, tip, self._copy.floor, before.head)
        if name == keep:
            objection = "it is still checked out"
        if objection is None:
            change = (name, tip) if tip else ("-d", name)
            try:
                self._git.run("update-ref", "--no-deref", "-m", _REASON, *change, before.tips.get(name, ""))
            except GitError:
                objection = "something else changed it while the command ran; look again, and repeat the command"
        if objection:
            self.refusals.append(f"the change to `{name.removeprefix(BRANCHES)}` was not kept: {objection}")
        return objection is None

    def _move_head(self, real: Refs, after: Refs) -> bool:
        """Whether the real repository now has the same thing checked out."""
        before = self._copy.refs
        if (real.head, real.commit) != (before.head, before.commit):
            objection: str | None = "something else moved it while the command ran; look again, and repeat the command"
        elif after.head == before.head:
            return True
        else:
            objection = objection_to_head(self._repository, after, self._copy.floor, before.head)
        if objection:
            self.refusals.append(f"the change to HEAD and the index was not kept: {objection}")
        elif after.is_detached:
            self._git.run("update-ref", "--no-deref", "-m", _REASON, "HEAD", after.head)
        else:
            self._git.run("symbolic-ref", "-m", _REASON, "HEAD", after.head)
        return objection is None

    def _carry_stashes(self, before: Refs, after: Refs) -> None:
        """A stash from before the turn stays, even if a command has applied or dropped it."""
        own = self._copy.own_stashes
        for commit in reversed([each for each in after.stashes if each not in before.stashes]):
            self._git.run("stash", "store", "--quiet", f"--message={after.stashes[commit]}", commit)
            own.append(commit)
        for commit in [each for each in own if each in before.stashes and each not in after.stashes]:
            if commit in (real := list(read_refs(self._git.run).stashes)):
                self._git.run("stash", "drop", "--quiet", f"stash@{{{real.index(commit)}}}")

    def _carry_files(self, changed: set[str]) -> None:
        if "index" in changed:
            self._install("index", self._check_index)
        for name in changed.intersection(OPERATION_FILES):
            self._mirror(name)

    def _mirror(self, name: str) -> None:
        target = self._repository.git_dir / name
        if os.path.lexists(self._folder / name):
            target.parent.mkdir(parents=True, exist_ok=True)
            self._install(name)
        else:
            target.unlink(missing_ok=True)

    def _check_index(self, draft: Path) -> None:
        listed = self._git.using(GIT_INDEX_FILE=draft).run("ls-files", "--stage", "-z")
        between_slashes = listed.lower().replace(b"\t", b"/").replace(b"\0", b"/")
        if any(part in between_slashes for part in (b"//", b"/../", b"/.git/")):
            raise ValueError("its index names a file outside the working tree")
        # `git status` obeys a submodule's settings, and no survey looks for those among dependencies.
        submodules = [os.fsdecode(path) for path in _SUBMODULE.findall(b"\0" + listed)]
        known = self._repository.index_entries(submodules)
        for path in submodules:
            if not known.get(path, "").startswith("160000"):
                raise ValueError(f"`{path}` is a repository of its own, which cannot be added from the sandbox")
        if self._copy.skipped:
            staged = {entry.partition("\t")[2] for entry in split_paths(listed)}
            git = self._repository.without_filters().using({"core.splitIndex": "false"}, GIT_INDEX_FILE=draft)
            paths = join_paths(staged.intersection(self._copy.skipped))
            git.run("update-index", "--no-skip-worktree", "-z", "--stdin", stdin=paths)

    def _install(self, name: str, check: Callable[[Path], None] = lambda draft: None) -> None:
        target, draft = self._repository.git_dir / name, self._take(name)
        lock, deadline = Path(f"{target}.lock"), time.monotonic() + _LOCK_SECONDS
        try:
            check(draft)
            while lock.exists() and time.monotonic() < deadline:
                time.sleep(0.02)
            lock.touch(exist_ok=False)
            draft.replace(lock)
            lock.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    def _take(self, name: str) -> Path:
        """Copy a plain file of the private folder to where no command can change it."""
        source, draft = self._folder / name, self._repository.git_dir / f"wfc-{self._folder.name}"
        with open(
            source, "rb", opener=lambda path, flags: os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)
        ) as file:
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode) or source.resolve() != self._folder.resolve() / name:
                raise ValueError(f"its `{name}` is not a plain file")
            with draft.open("wb") as copy:
                shutil.copyfileobj(file, copy)
        os.utime(draft, ns=(status.st_atime_ns, status.st_mtime_ns))
        return draft
