"""What every kind of node provides. mypy refuses a kind that leaves an abstract piece out."""

from abc import abstractmethod
from typing import Any, NamedTuple, Protocol, Self

from wfc_compiler.nodes.conditions import Condition
from wfc_compiler.nodes.reader import FieldReader
from wfc_compiler.nodes.rows import Phase, Table
from wfc_compiler.schema.records import Record, Variants
from wfc_compiler.values.expressions import Expression
from wfc_compiler.values.types import ValueType


class Entrance(NamedTuple):
    """The state that starting a node leads to, and the guards on the way in."""

    node: str
    phase: Phase
    conditions: tuple[str, ...] = ()


class BaseNode:
    """Containers declare their children as this, since the union of all kinds can only be written after them."""

    __slots__ = ()

    @property
    @abstractmethod
    def id(self) -> str: ...

    @property
    @abstractmethod
    def when(self) -> Expression | None:
        """The node is skipped unless this is true."""

    @staticmethod
    @abstractmethod
    def format() -> Record | Variants:
        """Its fields in a recipe."""

    @classmethod
    @abstractmethod
    def read(cls, fields: "NodeReader") -> Self:
        """From those fields to IR."""

    @abstractmethod
    def write(self) -> dict[str, Any]:
        """Back to those fields, less `type`, `id` and `when`. A key whose value is None is left out."""

    @abstractmethod
    def blocks(self) -> "tuple[Block, ...]":
        """Its children, in lists that each run in order."""

    @abstractmethod
    def values(self) -> dict[str, ValueType]:
        """What `ID.NAME` can read of it."""

    @abstractmethod
    def tables(self) -> tuple[Table, ...]:
        """The transitions within the node."""

    @abstractmethod
    def entrance(self) -> Entrance: ...

    @abstractmethod
    def wire(self, wiring: "Wiring") -> None:
        """Adds its children to the machine, with the edges to and from them."""

    def condition(self) -> Condition | None:
        """What ends it, if it goes on until something matches."""
        return None


Block = tuple[BaseNode, ...]


class NodeReader(FieldReader, Protocol):
    def block(self, *keys: str) -> Block:
        """The list of nodes under `keys`; empty if there is none."""

    def included(self) -> Any:
        """The `Recipe` that the node's `path` names, or None if it cannot be used."""


class Wiring(Protocol):
    """Adds to the machines on behalf of one node. The phases are that node's."""

    def chain(self, block: Block, end: Phase) -> None:
        """Children that run in order, and then lead to `end`. It adds no edge into the first."""

    def start(self, gate: Phase, child: BaseNode, before: tuple[str, ...] = ()) -> None:
        """The edge from `gate` that starts `child`."""

    def branch(self, block: Block) -> None:
        """A region of its own, in which `block` runs. An empty block needs none."""


def way_into(node: BaseNode) -> Entrance:
    return node.entrance() if node.when is None else Entrance(node.id, Phase.DECIDING)


def enter_first(node: BaseNode, block: Block) -> Entrance:
    """For a container that has no state of its own to start in. An empty one is over at once."""
    return way_into(block[0]) if block else Entrance(node.id, Phase.AFTER)
