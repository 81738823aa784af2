"""Works out how to take a run's changes back, or put them back, without losing anything of anyone else's.

A path may be replaced only if it holds a version that the run recorded. So what is replaced is always in a
checkpoint, and the same request made again finishes one that a crash cut short.
"""

import itertools
from collections.abc import Collection
from typing import Literal

from msgspec import Struct

from wfc_runtime.workspace.checkpoints.history import History, net, states_in
from wfc_runtime.workspace.checkpoints.restore import Restoration, obstacles, version_on_disk
from wfc_runtime.workspace.checkpoints.store import CheckpointStore
from wfc_runtime.workspace.checkpoints.versions import Change, Folder, Version, unless_folder
from wfc_runtime.workspace.repository import Head, Repository

Direction = Literal["back", "forward"]


class Rewind(Struct):
    restoration: Restoration
    conflicts: set[str] = set()  # Someone else has changed these. If there are any, nothing may be done.
    skipped: set[str] = set()  # Left as they are, since one of their versions was not kept.
    edited: set[str] = set()  # Left as they are, since someone has built on the earlier steps' version.


def plan_rewind(
    store: CheckpointStore,
    repository: Repository,
    earlier: History,
    later: History,
    direction: Direction,
    *,
    cut: str,
    new_branch: str,
    restore_earlier: Collection[str] | None = None,
) -> Rewind:
    """Take `later` back to the checkpoint `cut`, or put it back.

    With `restore_earlier`, `earlier` is put back too wherever it is missing. It holds the paths that are known to
    have been taken back, for which an edit since is a conflict and not an addition.
    """
    planner = _Planner(store, repository, earlier, later, direction)
    for path in later.files:
        planner.move_later(path)
    if restore_earlier is not None:
        for path in earlier.files.keys() - later.files.keys():
            planner.move(path, earlier.files[path][-1].new, insist=path in restore_earlier)
    rewind = planner.rewind
    rewind.conflicts.update(*obstacles(planner.folder, rewind.restoration.files).values())
    planner.move_head(new_branch, with_earlier=restore_earlier is not None)
    planner.move_index(cut, with_earlier=restore_earlier is not None)
    return rewind


class _Planner:
    def __init__(
        self, store: CheckpointStore, repository: Repository, earlier: History, later: History, direction: Direction
    ) -> None:
        self._store, self._repository = store, repository
        self._earlier, self._later = earlier, later
        self._back = direction == "back"
        self._head = repository.head()
        self.folder = Folder(repository.top)
        self.rewind = Rewind(Restoration())

    def move_later(self, path: str) -> None:
        changes = self._later.files[path]
        spells = net(changes)
        target = spells[0].old if spells and self._back else changes[-1].new
        edits_between = {after.old for before, after in itertools.pairwise(changes) if after.old != before.new}
        if spells and self._back and any(unless_folder(edit) != unless_folder(target) for edit in edits_between):
            self.rewind.conflicts.add(path)
        else:
            self.move(path, target, insist=bool(spells))  # Steps that left it as they found it have no claim on it.

    def move(self, path: str, target: Version | None, *, insist: bool) -> None:
        known = states_in(self._earlier.files, self._later.files, path=path)
        present = version_on_disk(self.folder, path, self._store.object_format, known)
        if present == target or (target and target.kind == "folder" and self.folder.is_folder(path)):
            return
        if unless_folder(present) not in map(unless_folder, known):
            (self.rewind.conflicts if insist else self.rewind.edited).add(path)
        elif any(version and version.kind == "skipped" for version in (present, target)):
            self.rewind.skipped.add(path)
        else:
            self.rewind.restoration.files[path] = Change(present, target)

    def move_head(self, new_branch: str, *, with_earlier: bool) -> None:
        known = {head.commit for change in (*self._earlier.heads, *self._later.heads) for head in change if head}
        if self._later.heads:
            target = self._later.heads[0].old if self._back else self._later.heads[-1].new
        elif with_earlier and self._earlier.heads and self._head.commit in known:
            target = self._earlier.heads[-1].new
        else:
            return
        assert target
        if target == self._head:
            return
        if self._head.branch is None and self._head.commit not in known:
            self.rewind.conflicts.add("HEAD")  # No branch would hold the commit that it is at.
        elif (head := self._head_at(target, new_branch)) != self._head:
            self.rewind.restoration.head = Change(self._head, head)

    def _head_at(self, target: Head, new_branch: str) -> Head:
        """On the branch that it was on if that has not moved since, and otherwise on a new one."""
        repository = self._repository
        if target.branch is None:
            return target
        taken = repository.checked_out_branches()
        if target.branch not in taken and repository.branch_tip(target.branch) == target.commit:
            return target
        if target.commit == self._head.commit:
            return self._head
        names = itertools.chain([new_branch], (f"{new_branch}-{number}" for number in itertools.count(2)))
        free = (name for name in names if name not in taken and repository.branch_tip(name) in (None, target.commit))
        return Head(target.commit, next(free))

    def move_index(self, cut: str, *, with_earlier: bool) -> None:
        earlier, later = self._earlier, self._later
        targets = {path: changes[-1].new for path, changes in earlier.index.items()} if with_earlier else {}
        targets |= {path: changes[0].old if self._back else changes[-1].new for path, changes in later.index.items()}
        present = self._repository.index_entries({*targets, *later.files})
        # What a person has staged of the steps' work goes back with it, unless they have committed since.
        staged_since = [path for path in later.files.keys() - targets if present.get(path) in self._written(path)]
        if staged_since and self._back and self._store.heads([cut])[cut].commit == self._head_after().commit:
            at_cut = self._store.entries(cut, "index")
            targets |= {path: at_cut.get(path) for path in staged_since}
        for path, target in targets.items():
            known = states_in(earlier.index, later.index, path=path) | self._written(path)
            if present.get(path) != target and (present.get(path) in known or present.get(path) == "unmerged"):
                self.rewind.restoration.index[path] = Change(present.get(path), target)

    def _written(self, path: str) -> set[str | None]:
        return {new.index_entry if new else None for _, new in self._later.files.get(path, ())}

    def _head_after(self) -> Head:
        move = self.rewind.restoration.head
        return move.new if move and move.new else self._head
