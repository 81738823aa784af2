"""What a dotted name stands for in a `.wfc` recipe. Ids may hold dots, so it depends on what the recipe declares."""

from collections.abc import Collection, Iterator

from wfc_compiler.analysis.outline import Place
from wfc_compiler.nodes.reader import Role
from wfc_compiler.syntax import limits
from wfc_compiler.syntax.templates import classify
from wfc_compiler.values import expressions as e

# Where an input and a node share a name, these pick the node.
NODE_VALUES = frozenset(
    {"output", "result", "exitCode", "terminal", "iteration", "completed", "failed", "items", "status", "error"}
    | {"choice", "comment"}
)


class Names:
    def __init__(self, inputs: Collection[str]) -> None:
        self.inputs = inputs
        self.ids: dict[str, Place] = {}  # An included node goes by the place of its include.
        self.artifacts: set[str] = set()
        self.loops: dict[str, Place] = {}  # The first forEach with each `as` name.

    def resolve(self, name: str, reader: Place, role: Role) -> e.Expression | None:
        """None if it starts with no known name. Whether the reader may use it is for the checks to say."""
        kiro = classify(name)
        if self.declares(kiro):
            return kiro
        if len(name) > limits.MAX_EXPRESSION_LENGTH or name.count(".") > limits.MAX_FIELD_DEPTH:
            return None
        if found := self._declared(name, reader):
            return found
        head, _, rest = name.partition(".")
        if head == "steps":
            return next((_node_value(node, fields) for node, fields in _splits(rest) if self._has(node, fields)), None)
        if head == "run" and rest:
            return e.RunValue(rest)
        if head == "last" and "." in rest:
            return self._last(rest, reader, role)
        return None

    def declares(self, reference: e.Reference) -> bool:
        """Whether Kiro's reading of a name stands, as it does in any valid Kiro recipe."""
        if isinstance(reference, e.Output):
            return reference.node in self.ids
        if isinstance(reference, e.Artifact):
            return reference.name in self.artifacts
        return not isinstance(reference, e.Input) or reference.name in self.inputs

    def _has(self, node: str, fields: list[str]) -> bool:
        return node in self.ids and bool(fields)

    def _declared(self, name: str, reader: Place) -> e.Expression | None:
        for head, fields in _splits(name):
            if self._has(head, fields) and fields[0] in NODE_VALUES and not self._loop_around(head, reader):
                return _node_value(head, fields)
            if loop := self._loop_around(head, reader):
                return _members(e.Item(loop.written("id"), head), fields)
            if head in self.inputs:
                return _members(e.Input(head), fields)
            if self._has(head, fields):
                return _node_value(head, fields)
            if head in self.loops:
                return _members(e.Item(self.loops[head].written("id"), head), fields)
        return None

    def _loop_around(self, name: str, reader: Place) -> Place | None:
        if name not in self.loops:
            return None
        return next((place for place in reversed(reader.lineage[:-1]) if place.written("as") == name), None)

    def _last(self, name: str, reader: Place, role: Role) -> e.Expression:
        first, *others = name.split(".")
        node, fields = next((split for split in _splits(name) if self._has(*split)), (first, others))
        producer = self.ids.get(node)
        shared = producer and reader.repeat_around(producer, including_itself=role == "condition")
        return _members(e.NodeValue(node, fields[0], shared.written("id") if shared else ""), fields[1:])


def _splits(name: str) -> Iterator[tuple[str, list[str]]]:
    """Each way to read `name` as a head and its fields, the longest head first."""
    words = name.split(".")
    for count in range(len(words), 0, -1):
        yield ".".join(words[:count]), words[count:]


def _node_value(node: str, fields: list[str]) -> e.Expression:
    return _members(e.Output(node) if fields[0] == "output" else e.NodeValue(node, fields[0]), fields[1:])


def _members(value: e.Expression, fields: list[str]) -> e.Expression:
    for field in fields:
        value = e.Member(value, field)
    return value
