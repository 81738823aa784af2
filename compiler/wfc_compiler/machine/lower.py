"""Lowers a recipe to one flat machine per region. Sequences and loops disappear into the edges."""

from collections.abc import Iterable

from wfc_compiler import ir
from wfc_compiler.machine import tables
from wfc_compiler.machine.states import ROOT, Edge, Machine, State, reachable, state_name, successors


def lower(recipe: ir.Recipe) -> tuple[Machine, ...]:
    parallels = (node for node in ir.descendants(recipe) if isinstance(node, ir.Parallel))
    branches = (_Region(branch.id, (branch,)) for parallel in parallels for branch in parallel.children)
    return tuple(region.machine() for region in (_Region(ROOT, recipe.children), *branches))


def rows_of(node: ir.Node) -> tuple[tables.Row, ...]:
    """The transitions within one node."""
    match node:
        case ir.Step():
            ending = tables.STEP_BY_COMPLETION if node.completion else tables.STEP_BY_SIGNAL
            return ending + tables.STEP + tables.LEAF
        case ir.Watch():
            return (tables.WATCH_TIMEOUT if node.idle_timeout else ()) + tables.WATCH + tables.LEAF
        case ir.Parallel():
            return tables.JOIN[node.join_policy] + tables.PARALLEL
        case ir.Repeat() if node.children:
            rows = tables.REPEAT_UNTIL if node.until else ()
            rows += tables.REPEAT
            rows += tables.REPEAT_UNTIL_FILE if node.until and node.until.file else ()
            rows += tables.AT_CAP[node.on_max_iterations]
            cap = tables.CAP_PHASE[node.on_max_iterations]
            return tuple(row._replace(dest=cap) if row.dest == "CAP" else row for row in rows)
    return ()


class _Region:
    def __init__(self, name: str, nodes: tuple[ir.Node, ...]) -> None:
        self.name = name
        self.states: list[State] = []
        self.edges: list[Edge] = []
        self.add_rows(None, tables.REGION, ())
        self.add_chain("start", nodes, "done", ())
        self.states.append(State("done", "done"))

    def machine(self) -> Machine:
        """Without what follows a loop that has no stop condition and aborts at its cap, since nothing leads there."""
        reached = reachable("start", successors(self.edges))
        states = tuple(state for state in self.states if state.name in reached)
        return Machine(self.name, states, tuple(edge for edge in self.edges if edge.source in reached))

    def add_chain(self, gate: str | None, nodes: Iterable[ir.Node], end: str, within: tuple[str, ...]) -> None:
        """Nodes that run in order. With no `gate`, the edge into the first of them belongs to an outer chain."""
        for node in nodes:
            if gate is not None:
                self.add_start(gate, node)
            self.add_node(node, within)
            # Named after the node that finished, so that a revised plan picks up here whatever comes next.
            gate = state_name(node.id, "after")
        if gate is not None:
            self.edges.append(Edge(gate, "proceed", end))

    def add_start(self, gate: str, node: ir.Node, before: tuple[str, ...] = ()) -> None:
        """The edge that starts `node`. It is the only kind that a pause holds."""
        while isinstance(node, ir.Sequence | ir.Repeat) and node.children:
            node = node.children[0]
        phase = {ir.Step: "running", ir.Watch: "polling", ir.Parallel: "joining"}.get(type(node), "after")
        conditions = ("may_take_turn",) if isinstance(node, ir.Step) else ()
        self.edges.append(Edge(gate, "proceed", state_name(node.id, phase), conditions, ("held",), before))

    def add_node(self, node: ir.Node, within: tuple[str, ...]) -> None:
        if isinstance(node, ir.Sequence | ir.Repeat):
            end = "checking" if isinstance(node, ir.Repeat) else "after"
            self.add_chain(None, node.children, state_name(node.id, end), (*within, node.id))
        self.add_rows(node.id, rows_of(node) + tables.EVERY_NODE, within)
        if isinstance(node, ir.Repeat) and node.children:
            self.add_start(state_name(node.id, "again"), node.children[0], before=("next_iteration",))

    def add_rows(self, node: str | None, rows: tuple[tables.Row, ...], within: tuple[str, ...]) -> None:
        names = {phase: state_name(node, phase) for row in rows for phase in (row.source, row.dest)}
        self.states += [State(name, phase, node, within) for phase, name in names.items()]
        self.edges += [Edge(names[source], trigger, names[dest], *rest) for source, trigger, dest, *rest in rows]
