"""A sequence. Its order is all in the machine's edges, so it has nothing to do."""

from wfc_compiler import ir
from wfc_runtime.core.nodes.base import Behaviour
from wfc_runtime.core.state import Execution


class SequenceExecution(Execution, tag="sequence"):
    pass


class SequenceBehaviour(Behaviour[ir.Sequence, SequenceExecution]):
    execution_type = SequenceExecution
