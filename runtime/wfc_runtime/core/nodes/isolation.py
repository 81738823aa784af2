"""What `isolate` adds to a parallel or a forEach: a copy of the files for each branch, merged back in order."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TypeVar

from msgspec import Struct

from wfc_compiler import ir
from wfc_compiler.machine.states import ENDED
from wfc_compiler.nodes.rows import Phase, Trigger
from wfc_compiler.text import one_line
from wfc_runtime.core.events import Branch, Conflicted, Fork, Forked, Merge, Merged, Result
from wfc_runtime.core.node_ref import NodeRef
from wfc_runtime.core.nodes.base import E, Host
from wfc_runtime.core.nodes.fork import ForkBehaviour
from wfc_runtime.core.state import Iterations, Pause, Side
from wfc_runtime.messages import Failed


class Merging(Struct, frozen=True, omit_defaults=True):
    obstacle: str = ""  # Why a copy could not be made or merged.
    has_conflict: bool = False
    keep: Side | None = None  # A person's choice for the merge that is due.


N = TypeVar("N", bound=ir.Parallel | ir.ForEach)


class IsolatingBehaviour(ForkBehaviour[N, E], ABC):
    """A branch's `NodeState.copy` names its copy from the fork until the merge.

    A scripted run has no checkpoints and so no files to copy, and passes through the same states at once.
    """

    @property
    @abstractmethod
    def merging(self) -> Merging: ...

    @abstractmethod
    def set_merging(self, merging: Merging) -> None: ...

    @abstractmethod
    def branches_to_start(self) -> Sequence[tuple[str, Iterations]]:
        """The regions that it has room for now."""

    @abstractmethod
    def start_branches(self, count: int) -> None: ...

    def owner_of(self, region: str) -> str:
        """The node that stands for a branch."""
        return region

    def is_unmerged(self, branch: Host) -> bool:
        return branch.standing == "completed" and self.run.recall(branch.name, branch.iterations).copy is not None

    def merge_due(self) -> Host | None:
        for branch in self.region.branches:
            if branch.standing not in ENDED:
                return None
            if self.is_unmerged(branch):
                return branch
        return None

    def take(self, result: Result) -> None:
        execution = self.execution
        match result:
            case Forked():
                self._take_copies(result.copies)
                self.region.fire(Trigger.FINISHED)
            case Merged():
                due = self.merge_due()
                assert due is not None
                # This also gives each merge a place of its own in the log, by which `undo` and `rerun` cut.
                merged = f"merged {NodeRef(self.owner_of(due.name), due.iterations)}"
                for note in (merged, *result.notes):
                    self.run.log(execution, "note", note)
                self.take_merge()
                self.region.fire(Trigger.FINISHED)
            case Conflicted():
                more = f" and {result.more} more" if result.more else ""
                names = ", ".join(map(one_line, result.paths))
                self.set_merging(Merging(f"{result.branch} conflicts in {names}{more}", has_conflict=True))
                self.region.fire(Trigger.SUSPENDED)
            case Failed():
                self.set_merging(Merging(result.message))
                self.region.fire(Trigger.SUSPENDED)
            case _:
                super().take(result)

    def take_merge(self) -> None:
        branch = self.merge_due()
        assert branch is not None
        self.run.remember(branch.name, branch.iterations).copy = None
        self.set_merging(Merging())

    def pause(self) -> Pause | None:
        if self.region.at.phase is not Phase.BLOCKED:
            return None
        if not self.merging.has_conflict:
            return self.paused("workspace", f"{self.merging.obstacle}. Nothing is lost; put that right, and resume")
        due, checkpoints = self.merge_due(), self.run.settings.checkpoints
        copy = due and self.run.recall(due.name, due.iterations).copy
        where = f" Its copy is in {checkpoints.folder_of(copy)}." if checkpoints and copy else ""
        advice = "Keep either side of those files, or mend them in the workspace and keep that"
        return self.paused("conflict", f"{self.merging.obstacle}, so none of it was merged.{where} {advice}")

    # Guards.

    def has_merge_due(self) -> bool:
        return self.merge_due() is not None

    def needs_copies(self) -> bool:
        return bool(self.branches_to_start())

    # Actions.

    def start_copying(self) -> None:
        wanted = self.branches_to_start()
        if self.run.settings.checkpoints is None:
            self._take_copies(("",) * len(wanted))
            self.region.post(Trigger.FINISHED, first=True)
            return
        work = self.begin_work()
        branches = tuple(
            Branch(self.owner_of(region), iterations, f"{work['serial']}-{number}")
            for number, (region, iterations) in enumerate(wanted, 1)
        )
        self.run.changes.commands.append(Fork(**work, branches=branches))

    def start_merging(self) -> None:
        due = self.merge_due()
        assert due is not None
        if self.run.settings.checkpoints is None:
            self.take_merge()
            self.region.post(Trigger.FINISHED, first=True)
            return
        branch = Branch(self.owner_of(due.name), due.iterations, str(self.run.recall(due.name, due.iterations).copy))
        self.run.changes.commands.append(Merge(**self.begin_work(), branch=branch, keep=self.merging.keep))

    def _take_copies(self, copies: Sequence[str]) -> None:
        # An earlier branch may have ended meanwhile, and made room for more than were asked for.
        for (region, iterations), copy in zip(self.branches_to_start(), copies, strict=False):
            self.run.remember(region, iterations).copy = copy
        self.start_branches(min(len(copies), len(self.branches_to_start())))
