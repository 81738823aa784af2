"""Each way in which a run can begin, and in which each kind of node can end its work, that a recipe can tell apart."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple, assert_never

from msgspec import UNSET, UnsetType

from wfc_compiler import ir
from wfc_compiler.values.types import STRING
from wfc_runtime.testing.explore.examples import examples, numbers
from wfc_runtime.testing.explore.interests import Interest
from wfc_runtime.testing.explore.reads import Reads
from wfc_runtime.testing.scenarios.scenario import Scripted, ScriptedAnswer, ScriptedPoll, ScriptedTurn


class Move(NamedTuple):
    scripted: Scripted
    is_unusual: bool = False  # Of two ways of one length, the one with fewer of these is shown.


def inputs_of(recipe: ir.Recipe, reads: Reads) -> Iterator[dict[str, Any]]:
    values = [examples(kind, reads.interests.of(ir.Input(name)), name) for name, kind in recipe.input_types.items()]
    return (dict(zip(recipe.inputs, chosen, strict=True)) for chosen in itertools.product(*values))


def moves_of(node: ir.Node, reads: Reads) -> Iterator[Move]:
    match node:
        case ir.Step():
            yield from _of_step(node, reads)
        case ir.RunNode():
            yield from _of_run(node, reads)
        case ir.Watch():
            yield from _of_watch(node, reads)
        case ir.Approval():
            yield from _of_approval(node, reads)
        case ir.Sequence() | ir.Include() | ir.Repeat() | ir.Parallel() | ir.Switch() | ir.ForEach() | ir.Try():
            pass  # They move when what is in them does.
        case _:
            assert_never(node)


def _of_step(step: ir.Step, reads: Reads) -> Iterator[Move]:
    for number, (output, result) in enumerate(itertools.product(_outputs(step, reads), _results(step, reads))):
        yield Move(ScriptedTurn(output, "success", result=result))
        if step.id in reads.signalling:
            yield Move(ScriptedTurn(output, result=result))
        if step.completion:
            result = {} if step.result and result is UNSET else result
            yield Move(ScriptedTurn(output, "error", result=result), is_unusual=True)
            yield Move(ScriptedTurn(output, "need_input", result=result), is_unusual=True)
        elif number == 0:  # Nothing reads what such a turn said.
            yield Move(ScriptedTurn(signal="error"), is_unusual=True)
            yield Move(ScriptedTurn(signal="need_input"), is_unusual=True)
    if step.completion:  # Which an error signal may meet.
        yield Move(ScriptedTurn(fault="fatal"), is_unusual=True)


def _of_run(run: ir.RunNode, reads: Reads) -> Iterator[Move]:
    """Running past its timeout, or not starting, is one more exit code."""
    outputs, results = _outputs(run, reads), _results(run, reads)
    for output, result in itertools.product(outputs, results):
        yield Move(ScriptedTurn(output, "success", result=result))
    if run.on_failure == "fail":
        yield Move(ScriptedTurn(exit_code=1), is_unusual=True)
        return
    asked = reads.interests.of(ir.NodeValue(run.id, "exitCode")) or Interest()
    codes = [int(code) for code in numbers(asked, whole=True, least=1, most=255)]
    is_result_read = reads.interests.of(ir.NodeValue(run.id, "result")) is not None
    for output, code in itertools.product(outputs, codes):
        yield Move(ScriptedTurn(output, exit_code=code))
        for result in results if is_result_read else ():
            yield Move(ScriptedTurn(output, exit_code=code, result=result))
    for output in outputs if is_result_read else ():
        yield Move(ScriptedTurn(output, result=None), is_unusual=True)


def _of_watch(watch: ir.Watch, reads: Reads) -> Iterator[Move]:
    for output in _outputs(watch, reads):
        yield Move(ScriptedPoll("terminal-state", output))
        yield Move(ScriptedPoll("new-activity", output))
    yield Move(ScriptedPoll("idle", duration=math.ceil(watch.idle_timeout or 0)), is_unusual=True)
    yield Move(ScriptedPoll(fault="fatal"), is_unusual=True)


def _of_approval(approval: ir.Approval, reads: Reads) -> Iterator[Move]:
    is_choice_read = reads.interests.of(ir.NodeValue(approval.id, "choice")) is not None
    choices = approval.choices if is_choice_read else approval.choices[:1]
    comments = examples(STRING, reads.interests.of(ir.NodeValue(approval.id, "comment")))
    for choice, comment in itertools.product(choices or (None,), comments):
        yield Move(ScriptedAnswer("approve", choice, comment))
    yield Move(ScriptedAnswer("reject"), is_unusual=True)
    yield Move(ScriptedAnswer("none", duration=approval.timeout or 0), is_unusual=True)


def _outputs(node: ir.Leaf, reads: Reads) -> list[str]:
    interest = reads.interests.of(ir.Output(node.id))
    return examples(STRING, interest, "output" if interest else "")  # It may be part of a path.


def _results(node: ir.Step | ir.RunNode, reads: Reads) -> list[dict[str, Any] | UnsetType]:
    """With only the fields that are examined."""
    interest = reads.interests.of(ir.NodeValue(node.id, "result"))
    if node.result is None or interest is None:
        return [UNSET]
    return [
        {name: value for name, value in result.items() if name in interest.parts or not interest.parts}
        for result in examples(node.result, interest)
    ]
