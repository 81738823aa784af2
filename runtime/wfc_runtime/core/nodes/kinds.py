"""The list of kinds. Leave one out of `behaviour_of`, and mypy says so."""

from typing import Any, assert_never

from wfc_compiler import ir
from wfc_runtime.core.nodes.approval import ApprovalBehaviour, ApprovalExecution
from wfc_runtime.core.nodes.base import Behaviour
from wfc_runtime.core.nodes.for_each import ForEachBehaviour, ForEachExecution, ItemExecution
from wfc_runtime.core.nodes.include import IncludeBehaviour, IncludeExecution
from wfc_runtime.core.nodes.parallel import ParallelBehaviour, ParallelExecution
from wfc_runtime.core.nodes.repeat import RepeatBehaviour, RepeatExecution
from wfc_runtime.core.nodes.run import RunBehaviour, RunExecution
from wfc_runtime.core.nodes.sequence import SequenceBehaviour, SequenceExecution
from wfc_runtime.core.nodes.step import StepBehaviour, StepExecution
from wfc_runtime.core.nodes.switch import SwitchBehaviour, SwitchExecution
from wfc_runtime.core.nodes.try_ import TryBehaviour, TryExecution
from wfc_runtime.core.nodes.watch import WatchBehaviour, WatchExecution

# What a stored execution decodes as.
AnyExecution = (
    StepExecution
    | WatchExecution
    | SequenceExecution
    | RepeatExecution
    | ParallelExecution
    | RunExecution
    | ApprovalExecution
    | SwitchExecution
    | ForEachExecution
    | ItemExecution
    | TryExecution
    | IncludeExecution
)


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
        case ir.RunNode():
            return RunBehaviour
        case ir.Approval():
            return ApprovalBehaviour
        case ir.Switch():
            return SwitchBehaviour
        case ir.ForEach():
            return ForEachBehaviour
        case ir.Try():
            return TryBehaviour
        case ir.Include():
            return IncludeBehaviour
        case _:
            assert_never(node)
