"""What a recipe's later nodes can see of its earlier ones. The explorer tells apart only what something reads.

Nodes are numbered in the order that they are declared, and a run's *position* is the lowest number at work.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple, assert_never

from wfc_compiler import ir
from wfc_compiler.values import expressions as e
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.testing.explore.interests import Interests
from wfc_runtime.testing.structure import around, catcher_of, is_in_race, nodes_after


class Question(NamedTuple):
    """An expression that is still to be evaluated while the position is from `start` to `until`."""

    reader: str
    expression: ir.Expression
    known: dict[ir.Reference, float]  # Those of its references that count, and the position past which each is settled.
    start: int
    until: int
    is_examined: bool  # Otherwise it matters only whether it has a value.


class Order(NamedTuple):
    """The branches of a parallel, by index, for which it matters when they move."""

    latching: tuple[int, ...] = ()  # Each holds a watch that another branch waits on.
    late: tuple[int, ...] = ()  # Each may decide the join after a later branch has left something,
    leaving: tuple[int, ...] = ()  # which is one of these.


class _Use(NamedTuple):
    what: str
    producer: str
    reader: str


class Reads:
    def __init__(self, plan: LoadedPlan) -> None:
        self._plan = plan
        self.interests = Interests(plan)
        # By the forEach whose items each have their own answers, or under None.
        self.questions: defaultdict[str | None, list[Question]] = defaultdict(list)
        # For a repeat, what one iteration hands to the next, and whether that is examined.
        self.carried: defaultdict[str, dict[ir.Expression, bool]] = defaultdict(dict)
        self.looking_back: set[str] = set()  # Repeats in which the last iteration decides something.
        self.signalling: set[str] = set()  # Steps whose signal a condition looks at.
        self.deciders: dict[str, list[str]] = {}  # For a loop, the nodes that can be its "latest".
        self._uses: list[_Use] = []
        self._end = functools.cache(self._last_number_in)
        nodes = plan.nodes.values()
        for node in nodes:
            self._add(node)
        self._add_artifacts()
        self.interests.share_constants()
        for loop in reversed([node for node in nodes if isinstance(node, ir.ForEach)]):
            self.interests.go_through(loop)
        self.orders = {node.id: self._order_in(node) for node in nodes if isinstance(node, ir.Parallel)}
        # What the explorer never cancels: a branch held at its work does as well, unless it has left something.
        self.stuck = {"waiting", "stale", "idle", "held", *(() if self._uses else ("capped",))}

    def horizon(self, loop: str, count: str = "iteration") -> int:
        """One more than the highest value of a loop's count that anything tells apart; 0 if nothing looks at it."""
        interest = self.interests.of(ir.NodeValue(loop, count))
        return interest.horizon + 1 if interest and (interest.constants or interest.is_open) else 0

    def _add(self, node: ir.Node) -> None:
        before = self._plan.numbers[node.id] - 1
        if node.when is not None:
            self._examine(node.id, node.when, before)
        match node:
            case ir.Step():
                self._render(node.id, node.prompt, *node.artifacts.values())
            case ir.RunNode():
                self._render(node.id, node.stdin, *node.env.values())
            case ir.Watch():
                self._render(node.id, *node.templates.values())
            case ir.Approval():
                self._render(node.id, node.message)
            case ir.Switch():
                self._examine(node.id, node.on, before)
                self.interests.choose_by(node)
            case ir.ForEach():
                self._examine(node.id, node.items, before)
            case ir.Sequence() | ir.Include() | ir.Repeat() | ir.Parallel() | ir.Try():
                pass
            case _:
                assert_never(node)
        if condition := ir.condition_of(node):
            self._add_condition(node, condition)

    def _add_condition(self, node: ir.Node, condition: ir.Condition) -> None:
        end = self._end(node.id)
        if condition.expression:
            self._examine(node.id, condition.expression, end)
        if condition.file:
            self._examine(node.id, e.TextValue(condition.file.path), end)
        if contains := condition.contains:
            self._examine(node.id, contains.reference, end)
            self.interests.look_for(self._resolved(node.id, contains.reference), contains.text)
        if condition.terminal:
            self._examine(node.id, ir.NodeValue(condition.terminal, "terminal"), end)
        is_step = isinstance(node, ir.Step)
        speakers = ([node.id] if is_step else _latest(node, ir.has_output)[0]) if condition.text else []
        signallers = _latest(node, lambda leaf: isinstance(leaf, ir.Step))[0] if condition.signal else []
        for speaker in speakers:
            self.interests.look_for(ir.Output(speaker), str(condition.text))
        self.signalling.update(signallers)
        if not is_step and (condition.text or condition.signal):
            self.deciders[node.id] = [*speakers, *signallers]

    def _add_artifacts(self) -> None:
        """A path that is examined makes examined what goes into it, which may be an earlier artifact."""
        for node in reversed(self._plan.nodes.values()):
            for name, path in node.artifacts.items() if isinstance(node, ir.Step) else ():
                if self.interests.of(ir.Artifact(name)):
                    self._examine(node.id, e.TextValue(path), self._end(node.id))

    def _render(self, reader: str, *templates: ir.Template) -> None:
        """The compiler has shown all else to have a value, but Kiro's forms may read a branch that lost a race."""
        for part in (part for template in templates for part in template):
            if isinstance(part, ir.Output | ir.Previous | ir.Artifact):
                reference = self._resolved(reader, part)
                assert isinstance(reference, ir.Output | ir.Artifact)
                if any(is_in_race(self._plan, producer) for producer in self._producers(reference)):
                    self._ask(reader, reference, self._end(reader), is_examined=False)

    def _examine(self, reader: str, expression: ir.Expression, until: int) -> None:
        expression = self._resolved(reader, expression)
        self.interests.examine(expression)
        self._ask(reader, expression, until, is_examined=True)

    def _ask(self, reader: str, expression: ir.Expression, until: int, *, is_examined: bool) -> None:
        """Each loop around the reader asks again, when only the references from outside that loop are the same."""
        plan = self._plan
        is_loops_own = until > plan.numbers[reader] and isinstance(plan.nodes[reader], ir.Repeat)
        loops = (*plan.places[reader].loops, *([reader] if is_loops_own else []))
        references = tuple(dict.fromkeys(filter(_varies, e.references_in(expression))))
        askings = {references: until}
        for loop in reversed(loops):
            askings[tuple(each for each in references if self._outlasts(each, loop))] = self._end(loop)
        for known, last in askings.items():
            if known:
                settled = {each: self._settled_past(each, loops) for each in known}
                start = min(map(self._start, known))
                question = Question(reader, expression, settled, start, last, is_examined)
                self.questions[self._scope(known, loops)].append(question)
        for path in access_paths(expression):
            self._note_use(reader, path, is_examined)

    def _note_use(self, reader: str, path: ir.Expression, is_examined: bool) -> None:
        [reference] = e.references_in(path)
        producers = self._producers(reference) if _varies(reference) else []
        loops = {loop for each in producers for loop in self._plan.places[each].loops if _is_lasting(reference)}
        if isinstance(reference, ir.NodeValue) and reference.last:
            loops = {reference.last}
            self.looking_back.add(reference.last)
        for loop in loops:
            self.carried[loop][path] = is_examined or self.carried[loop].get(path, False)
        is_latch = _is_lasting(reference) and isinstance(reference, ir.NodeValue)
        self._uses += [_Use("latch" if is_latch else repr(reference), each, reader) for each in producers]

    def _resolved(self, reader: str, expression: ir.Expression) -> ir.Expression:
        previous = ir.Output(str(self._plan.places[reader].previous))
        return e.substitute(expression, lambda each: previous if isinstance(each, ir.Previous) else each)

    def _producers(self, reference: ir.Reference) -> list[str]:
        if isinstance(reference, ir.Artifact):
            return self._plan.producers.get(reference.name, [])
        return [reference.node] if isinstance(reference, ir.Output | ir.NodeValue) else []

    def _outlasts(self, reference: ir.Reference, loop: str) -> bool:
        places = self._plan.places
        if isinstance(reference, ir.NodeValue) and reference.last:
            return reference.last in places[loop].loops
        if _is_lasting(reference) and isinstance(self._plan.nodes[loop], ir.Repeat):
            return True
        return not any(loop in places[producer].loops for producer in self._producers(reference))

    def _settled_past(self, reference: ir.Reference, loops: tuple[str, ...]) -> float:
        if _is_lasting(reference):
            return float("inf")
        if isinstance(reference, ir.Input) or (isinstance(reference, ir.NodeValue) and reference.last):
            return -1
        [producer] = self._producers(reference)
        return self._end(next((loop for loop in self._plan.places[producer].loops if loop not in loops), producer))

    def _start(self, reference: ir.Reference) -> int:
        plan = self._plan
        return min((plan.numbers[plan.ancestors(each)[-1]] for each in self._producers(reference)), default=0)

    def _scope(self, references: tuple[ir.Reference, ...], loops: tuple[str, ...]) -> str | None:
        plan = self._plan
        holding = {loop for each in references for made in self._producers(each) for loop in plan.places[made].loops}
        scopes = (loop for loop in reversed(loops) if loop in holding and isinstance(plan.nodes[loop], ir.ForEach))
        return next(scopes, None)

    def _last_number_in(self, node: str) -> int:
        return self._plan.numbers[node] + sum(1 for _ in ir.descendants(self._plan.nodes[node]))

    def _order_in(self, parallel: ir.Parallel) -> Order:
        shared = [list(self._shared_by(branch)) for branch in parallel.children]
        inside = {node.id for node in ir.descendants(parallel)}
        latching = [n for n, uses in enumerate(shared) if any(u.what == "latch" and u.reader in inside for u in uses)]
        left = [self._left_by(parallel, branch, uses) for branch, uses in zip(parallel.children, shared, strict=True)]
        late = [
            index
            for index, uses in enumerate(shared)
            if set().union(*left[index + 1 :]) - {use.what for use in uses if use.what != "latch"}
        ]
        return Order(tuple(latching), tuple(late), tuple(index for index, what in enumerate(left) if what))

    def _left_by(self, parallel: ir.Parallel, branch: ir.BaseNode, uses: list[_Use]) -> set[str]:
        """What a branch may have made for later nodes by the time that another decides the join."""
        if ir.is_race(parallel):
            return {use.what for use in uses if use.producer != _final(branch)}
        plan = self._plan
        catcher = catcher_of(plan, parallel.id)
        going_on = (each for each, _ in around(plan, parallel.id) if each is catcher or isinstance(each, ir.Try))
        if parallel.join_policy != "all" or (outer := next(going_on, None)) is None:
            return set()
        # These read only if the parallel completes.
        spared = {node.id for node in nodes_after(plan, parallel.id, within=outer.id)}
        return {use.what for use in uses if spared.isdisjoint(plan.ancestors(use.reader))}

    def _shared_by(self, branch: ir.BaseNode) -> Iterator[_Use]:
        own = {branch.id, *(node.id for node in ir.descendants(branch))}
        return (use for use in self._uses if use.producer in own and use.reader not in own)


def access_paths(expression: ir.Expression) -> Iterator[ir.Expression]:
    """Each reference in it, with the fields that are taken from it."""
    root = expression
    while isinstance(root, e.Member):
        root = root.value
    if isinstance(root, e.Reference):
        yield expression
    else:
        for operand in e.operands_of(expression):
            yield from access_paths(operand)


def _varies(reference: ir.Reference) -> bool:
    """Items and iterations are part of where a run stands, and the run's own values never change."""
    is_iteration = isinstance(reference, ir.NodeValue) and reference.name == "iteration" and not reference.last
    return not (is_iteration or isinstance(reference, ir.Item | ir.RunValue))


def _is_lasting(reference: ir.Reference) -> bool:
    """Whether it keeps its value from one iteration to the next, until something changes it."""
    is_latch = isinstance(reference, ir.NodeValue) and reference.name == "terminal" and not reference.last
    return is_latch or isinstance(reference, ir.Artifact)


def _final(node: ir.BaseNode) -> str:
    """The node whose completion is that of `node`."""
    return _final(node.children[-1]) if isinstance(node, ir.Sequence) and node.children else node.id


def _latest(node: ir.Node, counts: Callable[[ir.Node], bool]) -> tuple[list[str], bool]:
    """The leaves that can be the last in `node` to count, and whether one of them is sure to have completed."""
    if isinstance(node, ir.Leaf):
        return ([node.id], True) if counts(node) else ([], False)
    runs_all = not (ir.is_race(node) or isinstance(node, ir.Switch | ir.ForEach | ir.Try))
    found, certainties = [], []
    for child in reversed(ir.children_of(node)):
        leaves, certain = _latest(child, counts)
        found += leaves
        certainties.append(certain and child.when is None)
        if certainties[-1] and runs_all:
            return found, True
    return found, ir.is_race(node) and all(certainties)
