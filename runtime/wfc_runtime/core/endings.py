"""What a step should know of the conditions around it, and how a person is told of one."""

import contextlib
import json

from wfc_compiler import ir
from wfc_compiler.values.expressions import Comparison, Constant, Junction
from wfc_compiler.values.spelling import spell, spell_expression
from wfc_runtime.core.run_data import RunData
from wfc_runtime.core.state import Execution
from wfc_runtime.core.values import Unresolved, render_path
from wfc_runtime.messages import Ending, StopFile


def endings_of(run: RunData, step: ir.Step, execution: Execution) -> tuple[Ending, ...]:
    """How the step can end each loop around it, and meet its own `completion`."""
    endings = []
    for node in (*run.plan.places[step.id].loops, step.id):
        if not (condition := ir.condition_of(run.plan.nodes[node])):
            continue
        is_own = node == step.id
        markers = _markers(condition, step.id)
        if condition.text is not None and (is_own or _is_last(run, node, step)):
            markers.append(condition.text)
        signal = condition.signal if condition.signal and (is_own or _is_last(run, node, step)) else None
        file = None
        if condition.file:
            with contextlib.suppress(Unresolved):  # The path comes from a step that has yet to run.
                path = render_path(run, execution, condition.file.path)
                file = StopFile(path, condition.file.keys, condition.file.any_of)
        if markers or signal or file:
            endings.append(Ending(None if is_own else node, tuple(markers), signal, file))
    return tuple(endings)


def describe_condition(condition: ir.Condition) -> str:
    ways = []
    if condition.text is not None:
        ways.append(f"its output contains {json.dumps(condition.text, ensure_ascii=False)}")
    if condition.signal:
        ways.append(f"it signals {condition.signal}")
    if file := condition.file:
        ways.append(str(StopFile(spell(file.path), file.keys, file.any_of)))
    if contains := condition.contains:
        ways.append(f"{spell_expression(contains.reference)} contains {json.dumps(contains.text, ensure_ascii=False)}")
    if condition.terminal:
        ways.append(f"the watch {condition.terminal!r} has ended")
    if condition.expression:
        ways.append(spell_expression(condition.expression))
    return ", or ".join(ways)


def _markers(condition: ir.Condition, step: str) -> list[str]:
    """The texts that the condition looks for in this step's output, by its name."""
    if condition.contains and condition.contains.reference == ir.Output(step):
        return [condition.contains.text]
    return _sought(condition.expression, step) if condition.expression else []


def _sought(expression: ir.Expression, step: str) -> list[str]:
    match expression:
        case Comparison("contains", ir.Output(node), Constant(str(text))) if node == step:
            return [text]
        case Junction():
            return [text for operand in expression.operands for text in _sought(operand, step)]
    return []


def _is_last(run: RunData, loop: str, step: ir.Step) -> bool:
    """Whether a loop may take the step's output or signal as its latest: no step that is sure to run comes after it."""
    for node in reversed(run.plan.places[loop].body):
        later = run.plan.nodes[node]
        if later.id == step.id:
            return True
        if isinstance(later, ir.Step) and later.capture_output and later.when is None:
            return False
    return False
