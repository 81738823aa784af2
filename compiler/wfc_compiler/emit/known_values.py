"""What is known, when compiling for Kiro, at the node that the translation has come to."""

from collections.abc import Iterator, Mapping
from typing import Any

from wfc_compiler.analysis.outline import Outline, Place
from wfc_compiler.nodes.rewrite import flatten
from wfc_compiler.values import expressions as e
from wfc_compiler.values.evaluate import Absent, evaluate


class NotKnown(Exception):
    """The reference gets its value only in a run."""

    def __init__(self, reference: e.Reference) -> None:
        self.reference = reference


class KnownValues:
    """A node of the second item of a forEach becomes `ID-2`, and so does an artifact that it declares."""

    def __init__(self, outline: Outline, inputs: Mapping[str, Any]) -> None:
        self._outline, self._inputs = outline, inputs
        self._items: dict[str, tuple[int, Any]] = {}  # The number and the item that each open forEach is at.
        self._counts: dict[str, int] = {}  # Of the items of each forEach that is over.
        self._kept: set[str] = set()  # The new ids of the nodes so far that are not skipped.
        self._artifacts: dict[str, tuple[str, Place]] = {}  # Each one's new name, and the latest step to declare it.

    def id_of(self, node: str) -> str:
        return node + self._suffix(self._outline.named[node][0])

    def add_node(self, place: Place) -> None:
        self._kept.add(self.id_of(place.node.id))

    def add_artifact(self, name: str, step: Place) -> str:
        self._artifacts[name] = name + self._suffix(step), step
        return self._artifacts[name][0]

    def go_through(self, loop: str, items: list[Any]) -> Iterator[None]:
        """Stops at each item. None of them sees the artifacts of another."""
        outer = self._artifacts
        for number, item in enumerate(items, 1):
            self._items[loop], self._artifacts = (number, item), dict(outer)
            yield
        self._items.pop(loop, None)
        self._counts[loop], self._artifacts = len(items), outer

    def value(self, reader: Place, expression: e.Expression) -> Any:
        return evaluate(expression, lambda reference: self._look_up(reader, reference))

    def fill(self, reader: Place, template: e.Template) -> e.Template:
        """The template with nothing left in it but Kiro's own references. Raises `NotKnown`."""
        return flatten(part if isinstance(part, str) else self._reduce(reader, part, False) for part in template)

    def _reduce(self, reader: Place, part: e.Expression, has_default: bool) -> e.Expression:
        if isinstance(part, e.TextValue):
            return e.TextValue(self.fill(reader, part.parts))
        if isinstance(part, e.Fallback):
            try:
                return self._reduce(reader, part.value, True)
            except Absent:
                return self._reduce(reader, part.default, has_default)
        try:
            return e.Constant(self.value(reader, part))
        except NotKnown:
            if isinstance(part, e.Input):
                return part
            if not isinstance(part, e.Output | e.Previous | e.Artifact):
                raise
            producer = self._producer(reader, part)
            if has_default and any(above.is_race and not above.holds(reader) for above in producer.lineage):
                raise  # Only the run can tell whether the default is needed.
        if isinstance(part, e.Artifact):
            return e.Artifact(self._artifacts[part.name][0])
        return e.Output(self.id_of(producer.node.id))

    def _look_up(self, reader: Place, reference: e.Reference) -> Any:
        match reference:
            case e.Input(name) if name in self._inputs:
                return self._inputs[name]
            case e.Item(loop):
                return self._items[loop][1]
            case e.NodeValue(loop, "iteration") if loop in self._items:
                return self._items[loop][0]
            case e.NodeValue(last=str()) | e.NodeValue(name="terminal") | e.Input() | e.RunValue():
                raise NotKnown(reference)
        if self.id_of(self._producer(reader, reference).node.id) not in self._kept:
            raise Absent
        match reference:
            case e.NodeValue(loop, "completed"):
                return self._counts[loop]
            case e.NodeValue(_, "failed"):
                return 0  # A failed item fails the whole.
        raise NotKnown(reference)

    def _producer(self, reader: Place, reference: e.Reference) -> Place:
        if isinstance(reference, e.Output | e.NodeValue):
            return self._outline.named[reference.node][0]
        if isinstance(reference, e.Artifact) and reference.name in self._artifacts:
            return self._artifacts[reference.name][1]
        if isinstance(reference, e.Previous) and (previous := reader.previous()):
            return previous
        raise Absent

    def _suffix(self, place: Place) -> str:
        return "".join(f"-{self._items[above.node.id][0]}" for above in place.lineage if above.node.id in self._items)
