"""Guesses which steps come next, so that their agents can be started early. A wrong guess costs only a process."""

from collections.abc import Collection, Sequence

from wfc_compiler import ir
from wfc_runtime.core.nodes.step import model_and_effort
from wfc_runtime.core.run_data import RunData
from wfc_runtime.core.state import Execution, Iterations, LoopExecution
from wfc_runtime.messages import NextStep, Work

_Block = Sequence[ir.BaseNode]


def steps_after(run: RunData, work: Work, programs: Collection[str]) -> list[NextStep]:
    """The first steps that may start after this work. It looks past programs, but not past a wait."""
    search, working = _Search(run, programs), run.execution_of(work)
    for node in run.plan.ancestors(work.node):
        if not (execution := run.find(node, working)) or search.look_past(execution):
            break
    return list(search.found)


class _Search:
    """Each method returns whether it is settled that nothing further on can be next."""

    def __init__(self, run: RunData, programs: Collection[str]) -> None:
        self._run, self._programs = run, programs
        self.found: dict[NextStep, None] = {}

    def look_past(self, execution: Execution) -> bool:
        """At what follows it in its parent."""
        run = self._run
        parent_id = run.plan.places[execution.node].parent
        parent = run.plan.recipe if parent_id is None else run.plan.nodes[parent_id]
        block = next(block for block in parent.blocks() if any(child.id == execution.node for child in block))
        rest = block[[child.id for child in block].index(execution.node) + 1 :]
        place = execution.iterations, run.folder_of(execution)
        if self._enter(rest, *place):
            return True
        if isinstance(parent, ir.Try) and block is not parent.cleanup:
            return self._enter(parent.cleanup, *place)
        if not isinstance(parent, ir.Repeat | ir.ForEach):
            return False
        loop = run.find(parent.id, execution)
        assert isinstance(loop, LoopExecution)
        if isinstance(parent, ir.ForEach):
            return loop.count < loop.length and (parent.isolate or self._enter(block, *place))
        goes_round = loop.count != parent.max_iterations and self._enter(block, *place)
        return goes_round and parent.until is None and loop.count < parent.max_iterations

    def _enter(self, block: _Block, iterations: Iterations, folder: str) -> bool:
        return any(self._begin(node, iterations, folder) and node.when is None for node in map(ir.as_node, block))

    def _begin(self, node: ir.Node, iterations: Iterations, folder: str) -> bool:
        match node:
            case ir.Step() if node.agent not in self._programs:
                model, _ = model_and_effort(self._run, node)
                self.found[NextStep(node.id, iterations, folder, node.agent, model, node.timeout)] = None
                return True
            case ir.Watch() | ir.Approval():
                return True
            case ir.Parallel(isolate=True) | ir.ForEach(isolate=True):
                return True  # An agent cannot start in a copy that has yet to be made.
            case ir.ForEach():
                items = range(1, min(node.concurrency, self._run.settings.limits.max_parallel) + 1)
                return True in [self._enter(node.children, (*iterations, item), folder) for item in items]
            case ir.Switch():
                cases = [self._enter(block, iterations, folder) for block in node.blocks()]
                return node.default is not None and all(cases)
            case _:
                blocks = (node.body, node.cleanup) if isinstance(node, ir.Try) else node.blocks()
                if isinstance(node, ir.Parallel):
                    return True in [self._enter(block, iterations, folder) for block in blocks]
                return any(self._enter(block, iterations, folder) for block in blocks)
