"""An include. The compiler has made it a sequence of the other recipe's nodes."""

from wfc_compiler import ir
from wfc_runtime.core.nodes.base import Behaviour
from wfc_runtime.core.state import Execution


class IncludeExecution(Execution, tag="include"):
    pass


class IncludeBehaviour(Behaviour[ir.Include, IncludeExecution]):
    execution_type = IncludeExecution
