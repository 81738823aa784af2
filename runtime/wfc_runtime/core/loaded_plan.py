"""A plan made ready to run. Any number of runs can share one."""

import functools
import hashlib
import zlib
from collections import defaultdict
from typing import Any, Self

import transitions

from wfc_compiler import ir
from wfc_compiler.analysis.recipe_types import RecipeTypes
from wfc_compiler.errors import Refusal
from wfc_compiler.machine.plan import Plan, decode_plan, encode_plan
from wfc_compiler.machine.states import PHASES, ROOT
from wfc_compiler.nodes.rewrite import Rewriter
from wfc_compiler.nodes.rows import Trigger
from wfc_runtime.core.node_ref import NodeRef

_ROOM_GUARDS = frozenset({"has_room", "may_take_turn"})


class _Edge(transitions.Transition):
    conditions: list[Any]
    before: list[Any]

    def take(self, region: Any, machine: transitions.Machine) -> bool:
        """Guards and actions belong to the node that a region is at, so the region finds them."""
        for guard in self.conditions:
            if region.method(guard.func)() != guard.target:
                return False
        for action in self.before:
            region.method(action)()
        if self.dest is not None:
            region.state = self.dest
            for action in machine.states[self.dest].on_enter:
                region.method(action)()
        return True


class _Event(transitions.Event):
    def trigger(self, model: Any, *args: Any, **kwargs: Any) -> bool:
        """The library's own also logs, and looks for callbacks of kinds that no plan has: a third of a step's time."""
        edges: Any = self.transitions[model.state]
        for edge in edges:  # noqa: SIM110
            if edge.take(model, self.machine):
                return True
        return False


class _Machine(transitions.Machine):
    event_cls = _Event
    transition_cls = _Edge


class _Collector(Rewriter):
    def __init__(self) -> None:
        self.found: set[ir.Reference] = set()

    def reference(self, reference: ir.Reference) -> ir.Expression:
        self.found.add(reference)
        return reference


class LoadedPlan:
    def __init__(self, plan: Plan) -> None:
        self.compiled = plan
        self.recipe = plan.recipe
        self.places = plan.places
        self.nodes = {node.id: node for node in ir.descendants(plan.recipe)}
        # A revision replaces only nodes that have not started, so the others keep their numbers.
        self.ids = list(self.nodes)
        self.numbers = {node: number for number, node in enumerate(self.ids)}
        self.tables = {machine.region: machine for machine in plan.machines}
        self.states = {state.name: state for machine in plan.machines for state in machine.states}
        self.region_of = {state.node: machine.region for machine in plan.machines for state in machine.states}
        # How many of a node's loops, from the outermost, it takes to tell which item of a `forEach` it is in.
        self.item_depths = {node: self._item_depth(node) for node in self.nodes}
        self.producers: dict[str, list[str]] = defaultdict(list)  # Of each artifact.
        for node in self.nodes.values():
            for name in node.artifacts if isinstance(node, ir.Step) else ():
                self.producers[name].append(node.id)
        self._machines: dict[str, transitions.Machine] = {}

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        return cls(decode_plan(zlib.decompress(packed)))

    @functools.cached_property
    def types(self) -> RecipeTypes:
        return RecipeTypes(self.recipe)

    @functools.cached_property
    def references(self) -> frozenset[ir.Reference]:
        collector = _Collector()
        for node in self.nodes.values():
            if isinstance(node, ir.Include):
                collector.block(node.children)
        collector.block(self.recipe.children)
        return frozenset(collector.found)

    @functools.cached_property
    def looking_back(self) -> frozenset[str]:
        """The repeats whose previous iteration is read."""
        return frozenset(each.last for each in self.references if isinstance(each, ir.NodeValue) and each.last)

    @functools.cached_property
    def isolated_in(self) -> dict[str, str]:
        """For each node that works in a copy of the files, the region whose copy it is."""
        regions: dict[str, str] = {}
        for node in self.nodes:  # A parent comes before its children.
            if (parent := self.places[node].parent) is None:
                continue
            container = self.nodes[parent]
            if isinstance(container, ir.Parallel | ir.ForEach) and container.isolate:
                # A region is named after its first node. `region_of` lacks nodes with no state that can be reached.
                regions[node] = container.children[0].id if isinstance(container, ir.ForEach) else node
            elif parent in regions:
                regions[node] = regions[parent]
        return regions

    @functools.cached_property
    def stop_files(self) -> dict[str, ir.FileCheck]:
        """By the loop or step whose condition it is."""
        conditions = {node.id: ir.condition_of(node) for node in self.nodes.values()}
        return {node: condition.file for node, condition in conditions.items() if condition and condition.file}

    @functools.cached_property
    def has_run_dir(self) -> bool:
        return ir.RunValue("dir") in self.references

    @functools.cached_property
    def has_timed_approval(self) -> bool:
        return any(isinstance(node, ir.Approval) and node.timeout for node in self.nodes.values())

    @functools.cached_property
    def room_gates(self) -> frozenset[tuple[str, str]]:
        """The states that are left only for a turn, each with its region."""
        needs_room: dict[tuple[str, str], list[bool]] = defaultdict(list)
        for machine in self.compiled.machines:
            for edge in machine.edges:
                if edge.trigger is Trigger.PROCEED:
                    needs_room[machine.region, edge.source].append(not _ROOM_GUARDS.isdisjoint(edge.conditions))
        return frozenset(gate for gate, edges in needs_room.items() if all(edges))

    @functools.cached_property
    def packed(self) -> bytes:
        """For storing."""
        return zlib.compress(encode_plan(self.compiled))

    @functools.cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.packed).hexdigest()

    def machine(self, region: str = ROOT) -> transitions.Machine:
        """The region's machine. It holds no model: events are triggered on each run's own region."""
        if region not in self._machines:
            table = self.tables[region]
            states = [
                transitions.State(state.name, on_enter=["arrive", *filter(None, [PHASES[state.phase].on_enter])])
                for state in table.states
            ]
            machine = _Machine(None, states, initial=table.states[0].name, auto_transitions=False)
            for edge in table.edges:
                machine.add_transition(
                    edge.trigger, edge.source, edge.dest, [*edge.conditions], [*edge.unless], [*edge.before]
                )
            self._machines[region] = machine
        return self._machines[region]

    def prepare(self) -> None:
        """Do now what the first run would otherwise have to."""
        for region in self.tables:
            self.machine(region)
        _ = self.digest

    def check_node(self, node: str | None) -> None:
        if node is not None and node not in self.nodes:
            raise Refusal(f"the run has no node {node!r}; it has: {', '.join(self.nodes)}", code="unknown_node")

    def shortest_ref(self, node: str, iterations: tuple[int, ...]) -> str:
        """Enough to name a live execution: only items of a `forEach` can be live side by side."""
        return str(NodeRef(node, iterations[: self.item_depths[node]]))

    def ancestors(self, node: str) -> list[str]:
        """`node` and the containers around it, innermost first."""
        parent = self.places[node].parent
        return [node] if parent is None else [node, *self.ancestors(parent)]

    def _item_depth(self, node: str) -> int:
        loops = enumerate(self.places[node].loops, 1)
        return max((depth for depth, loop in loops if isinstance(self.nodes[loop], ir.ForEach)), default=0)
