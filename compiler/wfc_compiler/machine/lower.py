"""Lowers a recipe to one flat machine per region. Each kind of node brings its own rows, and wires in its children."""

from collections.abc import Sequence

from wfc_compiler import ir
from wfc_compiler.machine.states import ROOT, Edge, Machine, State, reachable, state_name, successors
from wfc_compiler.nodes.base import BaseNode, Block, Entrance, way_into
from wfc_compiler.nodes.rows import EVERY_NODE, REGION, WHEN, Phase, Table, Trigger


def lower(recipe: ir.Recipe) -> tuple[Machine, ...]:
    """The root region's machine comes first."""
    return tuple(_RegionBuilder(ROOT, recipe.children).machines())


class _RegionBuilder:
    def __init__(self, name: str, block: Block) -> None:
        self.name = name
        self.states: list[State] = []
        self.rows: list[Edge] = []
        self.tables: dict[str, tuple[Table, ...]] = {}
        self.wiring: list[Edge] = []
        self.branches: list[_RegionBuilder] = []
        start, done = state_name(None, Phase.START), state_name(None, Phase.DONE)
        self.add_rows(None, (REGION,), ())
        self.add_chain([start], block, done, ())
        self.states.append(State(done, Phase.DONE))

    def machines(self) -> list[Machine]:
        """Without the states that nothing leads to, such as those after a loop that always aborts."""
        edges = self.rows + self.wiring
        reached = reachable(self.states[0].name, successors(edges))
        machine = Machine(
            self.name,
            states=tuple(state for state in self.states if state.name in reached),
            edges=tuple(edge for edge in edges if edge.source in reached),
            tables=self.tables,
            wiring=tuple(self.wiring),
        )
        return [machine, *(inner for branch in self.branches for inner in branch.machines())]

    def add_chain(self, gates: Sequence[str], block: Block, end: str, within: tuple[str, ...]) -> None:
        """Nodes that run in order. With no `gates`, the edge into the first of them is added elsewhere."""
        for node in block:
            for gate in gates:
                self.add_start(gate, way_into(node))
            self.add_node(node, within)
            # Named after the node that finished, so that a revised plan picks up here whatever comes next.
            gates = [state_name(node.id, Phase.AFTER)]
            if node.when is not None:
                gates.append(state_name(node.id, Phase.SKIPPED))
        self.wiring += [Edge(gate, Trigger.PROCEED, end) for gate in gates]

    def add_start(self, gate: str, entrance: Entrance, before: tuple[str, ...] = ()) -> None:
        """An edge that starts a node. It is the only kind that a pause holds."""
        dest = state_name(entrance.node, entrance.phase)
        self.wiring.append(Edge(gate, Trigger.PROCEED, dest, entrance.conditions, ("held",), before))

    def add_node(self, node: BaseNode, within: tuple[str, ...]) -> None:
        self.tables[node.id] = (*node.tables(), EVERY_NODE)
        if node.when is not None:
            self.tables[node.id] += (WHEN,)
            self.add_start(state_name(node.id, Phase.DECIDING), node.entrance(), ("begin",))
        node.wire(_NodeWiring(self, node.id, (*within, node.id)))
        self.add_rows(node.id, self.tables[node.id], within)

    def add_rows(self, node: str | None, tables: tuple[Table, ...], within: tuple[str, ...]) -> None:
        rows = [row for table in tables for row in table.rows]
        phases = dict.fromkeys(phase for row in rows for phase in (row.source, row.dest))
        names = {phase: state_name(node, phase) for phase in phases}
        self.states += [State(name, phase, node, within) for phase, name in names.items()]
        self.rows += [
            Edge(names[row.source], row.trigger, names[row.dest], row.conditions, row.unless, row.before)
            for row in rows
        ]


class _NodeWiring:
    """The `Wiring` that one node is given."""

    def __init__(self, region: _RegionBuilder, node: str, within: tuple[str, ...]) -> None:
        self.region, self.node, self.within = region, node, within

    def chain(self, block: Block, end: Phase) -> None:
        self.region.add_chain((), block, state_name(self.node, end), self.within)

    def start(self, gate: Phase, child: BaseNode, before: tuple[str, ...] = ()) -> None:
        self.region.add_start(state_name(self.node, gate), way_into(child), before)

    def branch(self, block: Block) -> None:
        if block:
            self.region.branches.append(_RegionBuilder(block[0].id, block))
