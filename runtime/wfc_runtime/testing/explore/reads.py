"""What a recipe's later nodes can see of its earlier ones. The explorer tells apart only what something reads."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from wfc_compiler import ir
from wfc_runtime.core.loaded_plan import LoadedPlan


class Order(NamedTuple):
    """The branches of a parallel, by index, for which it matters when they move."""

    latching: list[int]  # Each holds a watch that another branch waits on.
    late: list[int]  # Each may win a race after a later branch has left something,
    leaving: list[int]  # which is one of these.


class Reads:
    """Each of `outputs`, `latches` and `artifacts` maps a name to the number of the last node at which it matters."""

    def __init__(self, program: LoadedPlan) -> None:
        self._program = program
        self.outputs: dict[str, int] = {}
        self.latches: dict[str, int] = {}
        self.artifacts: dict[str, int] = {}
        self.examined: set[ir.Reference] = set()  # Those whose value can decide something, and not only its absence.
        self.markers: defaultdict[ir.Reference, list[str]] = defaultdict(list)  # Text that is looked for in each.
        self.signalling: set[str] = set()  # Steps whose signal a condition looks at.
        self.deciders: dict[str, list[str]] = {}  # For a loop, the nodes that can be its "latest".
        self._producers: defaultdict[str, list[str]] = defaultdict(list)
        self._uses: list[tuple[str, str, str]] = []  # What is read, who makes it, and who reads it.
        for node in program.nodes.values():
            for name in node.artifacts if isinstance(node, ir.Step) else ():
                self._producers[name].append(node.id)
        for node in program.nodes.values():
            self._add(node)
        parallels = (node for node in program.nodes.values() if isinstance(node, ir.Parallel))
        self.orders = {parallel.id: self._order_in(parallel) for parallel in parallels}
        # Phases that the explorer never cancels: a branch held at its work does as well, unless it has left something.
        self.stuck = {"waiting", "stale", "idle", *(() if self._uses else ("capped",))}

    def made_in(self, loop: str, artifact: str) -> bool:
        return any(loop in self._program.places[producer].loops for producer in self._producers[artifact])

    def _add(self, node: ir.Node) -> None:
        if isinstance(node, ir.Step):
            self._read(node.id, node.prompt, examined=False)
            for name, path in node.artifacts.items():
                self._read(node.id, path, examined=self._is_examined(name))
        elif isinstance(node, ir.Watch):
            for template in node.templates.values():
                self._read(node.id, template, examined=False)
        if condition := ir.condition_of(node):
            self._add_condition(node, condition)

    def _add_condition(self, node: ir.Node, condition: ir.Condition) -> None:
        if condition.file:
            self._read(node.id, condition.file.path, examined=True)
        if contains := condition.contains:
            self._read(node.id, (contains.reference,), examined=True)
            if isinstance(contains.reference, ir.Reference):
                self.markers[contains.reference].append(contains.text)
        if watch := condition.terminal:
            self._keep(self.latches, watch, self._end(self._outermost(node.id)))
            self._uses.append(("latch", watch, node.id))
        is_step = isinstance(node, ir.Step)
        speakers = ([node.id] if is_step else _latest(node, ir.has_output)[0]) if condition.text else []
        signallers = _latest(node, lambda leaf: isinstance(leaf, ir.Step))[0] if condition.signal else []
        for speaker in speakers:
            self.markers[ir.Output(speaker)].append(str(condition.text))
        self.signalling.update(signallers)
        if not is_step and (condition.text or condition.signal):
            self.deciders[node.id] = [*speakers, *signallers]

    def _is_examined(self, artifact: str) -> bool:
        """Whether the artifact's path goes into a condition, or into another artifact's path."""
        for node in self._program.nodes.values():
            condition = ir.condition_of(node) or ir.Condition()
            templates = [*(node.artifacts.values() if isinstance(node, ir.Step) else ())]
            templates += [condition.file.path] if condition.file else []
            templates += [(condition.contains.reference,)] if condition.contains else []
            if any(ir.Artifact(artifact) in template for template in templates):
                return True
        return False

    def _read(self, reader: str, template: ir.Template, *, examined: bool) -> None:
        for part in template:
            if isinstance(part, ir.Previous):
                part = ir.Output(str(self._program.places[reader].previous))
            if examined and isinstance(part, ir.Reference):
                self.examined.add(part)
            if isinstance(part, ir.Output) and (examined or self._may_lose(part.node)):
                self._keep(self.outputs, part.node, self._end(self._outermost(reader, without=part.node)))
                self._uses.append((f"{part.node}.output", part.node, reader))
            elif isinstance(part, ir.Artifact) and (examined or any(map(self._may_lose, self._producers[part.name]))):
                self._keep(self.artifacts, part.name, self._end(self._outermost(reader)))
                self._uses += [(f"artifacts.{part.name}", producer, reader) for producer in self._producers[part.name]]

    def _may_lose(self, node: str) -> bool:
        return any(is_race(self._program.nodes[above]) for above in self._program.ancestors(node)[1:])

    def _outermost(self, reader: str, without: str | None = None) -> str:
        """The outermost loop that brings `reader` round again and leaves `without` as it is; failing that, `reader`."""
        places = self._program.places
        clearing = places[without].loops if without else ()
        return next((loop for loop in places[reader].loops if loop not in clearing), reader)

    def _end(self, node: str) -> int:
        return self._program.numbers[node] + sum(1 for _ in ir.descendants(self._program.nodes[node]))

    def _keep(self, facts: dict[str, int], name: str, until: int) -> None:
        facts[name] = max(facts.get(name, 0), until)

    def _order_in(self, parallel: ir.Parallel) -> Order:
        shared = [list(self._shared_by(branch)) for branch in parallel.children]
        inside = {node.id for node in ir.descendants(parallel)}
        latching = [n for n, uses in enumerate(shared) if any(u[0] == "latch" and u[2] in inside for u in uses)]
        halfway = [
            {what for what, producer, _ in uses if producer != _final(branch)} if is_race(parallel) else set()
            for branch, uses in zip(parallel.children, shared, strict=True)
        ]
        late = [
            index
            for index, uses in enumerate(shared)
            if set().union(*halfway[index + 1 :]) - {what for what, _, _ in uses if what != "latch"}
        ]
        return Order(latching, late, [index for index, left in enumerate(halfway) if left])

    def _shared_by(self, branch: ir.BaseNode) -> Iterator[tuple[str, str, str]]:
        own = {branch.id, *(node.id for node in ir.descendants(branch))}
        return (use for use in self._uses if use[1] in own and use[2] not in own)


def is_race(node: ir.Node) -> bool:
    return isinstance(node, ir.Parallel) and node.join_policy == "any"


def _final(node: ir.BaseNode) -> str:
    """The node whose completion is that of `node`."""
    return _final(node.children[-1]) if isinstance(node, ir.Sequence) and node.children else node.id


def _latest(node: ir.Node, counts: Callable[[ir.Node], bool]) -> tuple[list[str], bool]:
    """The leaves that can be the last in `node` to count, and whether one of them is sure to have completed."""
    if isinstance(node, ir.Leaf):
        return ([node.id], True) if counts(node) else ([], False)
    found, certainties = [], []
    for child in reversed(ir.children_of(node)):
        leaves, certain = _latest(child, counts)
        found += leaves
        certainties.append(certain)
        if certain and not is_race(node):
            return found, True
    return found, is_race(node) and all(certainties)
