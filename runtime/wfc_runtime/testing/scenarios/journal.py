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

    def lines_of(self, record: StoredRun, execution: Execution) -> Sequence[Line]:
        end = None if execution.last_line is None else execution.last_line + 1
        lines = self.logs[record.id][execution.first_line : end]
        return [line for line in lines if (line.node, line.iterations) == (execution.node, execution.iterations)]
