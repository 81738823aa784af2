"""A forEach: its body runs once for each item, as a branch. Each item has an execution of its own."""

import itertools
from typing import Any

from wfc_compiler import ir
from wfc_compiler.machine.states import ENDED
from wfc_compiler.nodes.rows import Phase
from wfc_compiler.text import one_line
from wfc_compiler.values.types import as_text
from wfc_runtime.core.nodes.base import Host
from wfc_runtime.core.nodes.isolation import IsolatingBehaviour, Merging
from wfc_runtime.core.state import Execution, Executions, Iterations, LoopExecution
from wfc_runtime.core.values import Unresolved, evaluate


class ItemExecution(Execution, tag="item"):
    """Its `node` is the forEach, and its `iterations` end with its own number. Its `output` is the body's last."""

    item: Any = None
    settled: bool = False  # The forEach is done with it, and a retry leaves it as it is.

    def value(self, name: str, live: Executions) -> Any:
        return self.item

    def report(self) -> dict[str, Any]:
        return {"item": self.item, "status": self.status, "error": self.error or "", "output": self.output or ""}


class ForEachExecution(LoopExecution, tag="forEach"):
    merging: Merging = Merging()
    total: int | None = None  # How many items it has, once that is known.

    @property
    def length(self) -> int:
        return self.total or 0

    def item(self, number: int, live: Executions) -> ItemExecution:
        item = live[self.node, (*self.iterations, number)]
        assert isinstance(item, ItemExecution)
        return item

    def items(self, live: Executions) -> list[ItemExecution]:
        return [self.item(number, live) for number in range(1, self.length + 1)]

    def value(self, name: str, live: Executions) -> Any:
        if name == "items":
            return [item.report() for item in self.items(live)]
        if name in ("completed", "failed"):
            return sum(item.status == name for item in self.items(live))
        return super().value(name, live)


class ForEachBehaviour(IsolatingBehaviour[ir.ForEach, ForEachExecution]):
    execution_type = ForEachExecution

    def open_branches(self) -> list[tuple[str, Iterations]]:
        begun = self.execution.items(self.run.executions)[: self.execution.count]
        return [(self.node.children[0].id, item.iterations) for item in begun if not item.settled]

    @property
    def merging(self) -> Merging:
        return self.execution.merging

    def set_merging(self, merging: Merging) -> None:
        self.execution.merging = merging

    def branches_to_start(self) -> list[tuple[str, Iterations]]:
        node, execution, tally = self.node, self.execution, self.region.tally
        if not node.children or (node.on_item_failure == "fail" and self.any_failed()):
            return []
        last = min(execution.length, execution.count + node.concurrency - tally["running"] - tally["paused"])
        return [(node.children[0].id, (*execution.iterations, each)) for each in range(execution.count + 1, last + 1)]

    def start_branches(self, count: int) -> None:
        for _ in range(count):
            self.execution.count += 1
            self._start(self.execution.item(self.execution.count, self.run.executions))

    def owner_of(self, region: str) -> str:
        return self.node.id

    # Guards.

    def has_ended_item(self) -> bool:
        return self.any_failed() or self.region.tally["completed"] > self._unmerged()

    # Actions.

    def fork(self) -> None:
        """Start as many items as there is room for."""
        execution = self.execution
        if execution.total is None and not self._list_items():
            return
        if self.node.isolate and self.node.children:  # They start once they have their copies.
            self.review()
            return
        while execution.count < execution.length and len(self.region.branches) < self.node.concurrency:
            self.start_branches(1)
        if not self.region.branches:
            self.review()

    def close_items(self) -> None:
        """Record how the items that have ended did, and drop those that no retry would go back to."""
        for branch in self._ended_branches():
            if not (self.region.at.phase is Phase.JOINING and self.is_unmerged(branch)):
                self._close(branch, self._item_of(branch))

    def retry_items(self) -> None:
        for branch in self.region.branches:
            item = self.run.reopen(self._item_of(branch))
            item.output = item.output_line = None
            self.run.set_status(item, "running")
        self.retry_every_branch()

    def cause_in(self, branch: Host) -> str:
        return f"{self._describe(self._item_of(branch))}: {branch.cause()}"

    def _list_items(self) -> bool:
        run, node, execution = self.run, self.node, self.execution
        try:
            values = evaluate(run, execution, node.items)
        except Unresolved as error:
            self.fail(error)
            return False
        if len(values) > node.max_items:
            self.fail(f"it has {len(values):,} items, and its `maxItems` is {node.max_items:,}")
            return False
        execution.total = len(values)
        for number, value in enumerate(values, 1):
            run.touch(run.open(ItemExecution, node.id, (*execution.iterations, number))).item = value
        return True

    def _start(self, item: ItemExecution) -> None:
        self.run.begin(item)
        if self.node.children:
            self.run.set_status(item, "running")
            self.region.start_branch(self.node.children[0].id, item.iterations)
        else:
            item.settled = True
            self.run.set_status(item, "completed")

    def _close(self, branch: Host, item: ItemExecution) -> None:
        run, body = self.run, self.run.plan.places[self.node.id].body
        self._keep_last_output(item, body)
        if branch.standing == "failed":
            item.error = branch.cause()
            run.set_status(item, "failed", item.error)
            item.settled = self.node.on_item_failure == "continue"
            if item.settled:
                run.add_caveat(item, "item_failed", f"{self._describe(item)}: {item.error}")
        else:
            item.settled = branch.standing == "completed" and not self.is_unmerged(branch)
            run.set_status(item, "completed" if item.settled else "aborted")
        if item.settled:
            self.region.drop_branch(branch)
        if item.settled and item.iterations[-1] < self.execution.length:  # The last stays in view, as a repeat's does.
            run.retire(body, item.iterations)

    def _keep_last_output(self, item: ItemExecution, body: tuple[str, ...]) -> None:
        for node in reversed(body):
            inner = self.run.find(node, item)
            has_ended = inner is not None and inner.status in ("completed", "failed")
            if inner and has_ended and inner.output is not None and ir.has_output(self.run.plan.nodes[node]):
                item.output, item.output_line = inner.output, inner.output_line
                return

    def _ended_branches(self) -> list[Host]:
        """Items mostly end in order, so the search seldom has to go far."""
        count = sum(self.region.tally[standing] for standing in ENDED)
        return list(itertools.islice((each for each in self.region.branches if each.standing in ENDED), count))

    def _unmerged(self) -> int:
        return sum(map(self.is_unmerged, self._ended_branches())) if self.node.isolate else 0

    def _item_of(self, branch: Host) -> ItemExecution:
        return self.execution.item(branch.iterations[-1], self.run.executions)

    def _describe(self, item: ItemExecution) -> str:
        return f"item {item.iterations[-1]} ({one_line(as_text(item.item), 60)})"
