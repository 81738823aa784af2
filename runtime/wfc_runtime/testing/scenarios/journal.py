"""A journal that lasts no longer than its process."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from wfc_runtime.core.state import Execution, Line
from wfc_runtime.engine.journal import Commit, StoredRun


class MemoryJournal:
    """Keeps only the logs: the rest of a run is in its `StoredRun`."""

    def __init__(self) -> None:
        self.logs: defaultdict[str, list[Line]] = defaultdict(list)

    def commit(self, commits: Sequence[Commit]) -> Collection[str]:
        for commit in commits:
            commit.record.epoch = 1
            self.logs[commit.record.id] += commit.changes.lines
        return ()

    def lines_of(self, record: StoredRun, entry: Execution) -> Sequence[Line]:
        end = None if entry.last_line is None else entry.last_line + 1
        return [line for line in self.logs[record.id][entry.first_line : end] if line.node == entry.node]
