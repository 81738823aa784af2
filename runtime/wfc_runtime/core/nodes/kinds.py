"""The list of kinds. Leave one out of `behaviour_of`, and mypy says so."""

from typing import Any, assert_never

from wfc_compiler import ir
from wfc_runtime.core.nodes.base import Behaviour
from wfc_runtime.core.nodes.parallel import ParallelBehaviour, ParallelExecution
from wfc_runtime.core.nodes.repeat import RepeatBehaviour, RepeatExecution
from wfc_runtime.core.nodes.sequence import SequenceBehaviour, SequenceExecution
from wfc_runtime.core.nodes.step import StepBehaviour, StepExecution
from wfc_runtime.core.nodes.watch import WatchBehaviour, WatchExecution

# What a stored execution decodes as.
AnyExecution = StepExecution | WatchExecution | SequenceExecution | RepeatExecution | ParallelExecution


def behaviour_of(node: ir.Node) -> type[Behaviour[Any, Any]]:
    match node:
        case ir.Step():
            return StepBehaviour
        case ir.Watch():
            return WatchBehaviour
        case ir.Sequence():
            return SequenceBehaviour
        case ir.Repeat():
            return RepeatBehaviour
        case ir.Parallel():
            return ParallelBehaviour
        case ir.RunNode() | ir.Approval() | ir.Switch() | ir.ForEach() | ir.Try() | ir.Include():
            raise NotImplementedError(ir.kind_of(node))
        case _:
            assert_never(node)
