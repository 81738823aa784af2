"""What is known so far of the values that are still to be read. Runs with the same facts decide alike."""

from collections.abc import Hashable, Iterator

from wfc_compiler import ir
from wfc_compiler.values import expressions as e
from wfc_runtime.core.nodes.for_each import ForEachExecution
from wfc_runtime.core.nodes.repeat import latest_in
from wfc_runtime.core.nodes.step import StepExecution
from wfc_runtime.core.run import Run
from wfc_runtime.core.state import Execution, Iterations, LoopExecution
from wfc_runtime.core.values import Unresolved, evaluate
from wfc_runtime.testing.explore.reads import Question, Reads, access_paths

_ABSENT = "absent"  # No value's `repr`.
_SETTLES = {"and": repr(False), "or": repr(True)}


def answers(run: Run, reads: Reads, scope: str | None, iterations: Iterations, position: int) -> Iterator[Hashable]:
    """For the run as a whole, or for one item of the forEach `scope`."""
    for question in reads.questions.get(scope, ()):
        if question.start <= position <= question.until:
            reader = Execution(question.reader, iterations)
            if question.is_examined:
                yield _remainder(run, reader, question, question.expression, position)
            else:
                yield _value(run, reader, question.expression) != _ABSENT


def carried(run: Run, reads: Reads, loop: LoopExecution, iteration: int) -> Hashable:
    """What that iteration of a repeat gets from those before it. One that hands on what it got can be repeated."""
    if loop.node not in reads.carried:
        return ()
    reader = Execution(run.plan.places[loop.node].body[0], (*loop.iterations, iteration))
    values = ((_value(run, reader, path), is_examined) for path, is_examined in reads.carried[loop.node].items())
    return tuple(value if is_examined else value != _ABSENT for value, is_examined in values)


def of_repeat(run: Run, reads: Reads, loop: LoopExecution, *, out_of_turn: bool) -> Iterator[Hashable]:
    # Even what nothing will read again decides whether the loop skips to its cap.
    yield carried(run, reads, loop, loop.count + 1)
    condition = ir.condition_of(run.plan.nodes[loop.node])
    found = (run.find(node, loop) for node in reads.deciders.get(loop.node, ()))
    done = [each for each in found if each and each.status == "completed"]
    if condition and done:
        latest = latest_in(run, loop)
        yield latest.has_text(condition), latest.has_signal(condition)
        # The latest may yet give way to one that is declared earlier: out of turn, or when an inner loop clears it.
        depth, deciders = len(loop.iterations) + 1, reads.deciders[loop.node]
        if out_of_turn or (len(set(deciders)) > 1 and any(len(run.plan.places[n].loops) > depth for n in deciders)):
            yield tuple((each.node, each.output, isinstance(each, StepExecution) and each.signal) for each in done)


def of_for_each(run: Run, reads: Reads, loop: ForEachExecution, unmerged: int) -> Iterator[Hashable]:
    """The items to come, and as much of those that have ended as anything will ask."""
    items = loop.items(run.executions)
    yield repr([item.item for item in items[loop.count :]]), min(loop.count, reads.horizon(loop.node))
    for status, more in (("completed", unmerged), ("failed", 0)):
        if interest := reads.interests.of(ir.NodeValue(loop.node, status)):
            count = sum(item.status == status for item in items) + more
            yield count if interest.is_open else min(count, interest.horizon + 1)
    if reads.interests.of(ir.NodeValue(loop.node, "items")):
        yield repr([item.report() for item in items])


def _remainder(run: Run, reader: Execution, question: Question, part: ir.Expression, position: int) -> Hashable:
    """Its value if that is settled. Ten verdicts joined by `and` then make two states, and not a thousand."""
    if all(position > question.known.get(each, position) for each in e.references_in(part)):
        return _value(run, reader, part)
    if isinstance(part, e.Negation):
        return ("not", _remainder(run, reader, question, part.value, position))
    if not isinstance(part, e.Junction):
        known = (path for path in access_paths(part) if next(e.references_in(path)) in question.known)
        return tuple(_value(run, reader, path) for path in known)
    left: list[Hashable] = []
    for index, operand in enumerate(part.operands):
        value = _remainder(run, reader, question, operand, position)
        if value in (_SETTLES[part.operator], _ABSENT):
            return (*left, value) if left else value
        if not isinstance(value, str):
            left.append((index, value))
    return tuple(left) if left else repr(part.operator == "and")


def _value(run: Run, reader: Execution, expression: ir.Expression) -> str:
    try:
        return repr(evaluate(run, reader, expression))
    except Unresolved:
        return _ABSENT
