"""Which references a node may use, for an editor to offer. It asks what the checks ask, so the two cannot disagree."""

from collections.abc import Iterator
from typing import NamedTuple

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline, Place, Use
from wfc_compiler.analysis.presence import find_gap
from wfc_compiler.analysis.scope import must_run_first, out_of_scope
from wfc_compiler.nodes.reader import Role
from wfc_compiler.syntax.source import Value
from wfc_compiler.syntax.templates import Placeholder
from wfc_compiler.values import expressions as e
from wfc_compiler.values.spelling import spell_expression


class Readable(NamedTuple):
    name: str  # As it is written, without braces.
    type: ir.ValueType
    producer: Place | None  # None for an input, and for the run's own values.
    absent_when: str | None  # If there is such a time, it needs a `?? DEFAULT`.


def readable_at(outline: Outline, place: Place, role: Role, key: str = "") -> Iterator[Readable]:
    """All that the field `key` of a node may read, down to each field of each value."""
    string = place.fields.get(key) or Value.unplaced("")
    for reference in _candidates(outline, place, role):
        is_kiro = isinstance(reference, e.Input | e.Output | e.Previous | e.Artifact)
        if not is_kiro and outline.recipe.dialect == "kiro":
            continue
        at = Placeholder(reference, 0, 0)
        use = Use(place, role, outline.source, string, at, "kiro" if is_kiro and role != "value" else "expression")
        producers = [
            producer
            for producer in outline.producers(use)
            if not out_of_scope(use, producer) and (use.can_read(producer) or not must_run_first(reference))
        ]
        if producers or isinstance(reference, e.Input | e.RunValue):
            gap = find_gap(outline, use)
            for value, value_type in _with_fields(reference, outline.types.type_of(reference)):
                producer = producers[-1] if producers else None
                yield Readable(spell_expression(value), value_type, producer, gap.event if gap else None)


def _candidates(outline: Outline, reader: Place, role: Role) -> Iterator[e.Reference]:
    yield from map(e.Input, outline.recipe.inputs)
    yield e.Previous()
    for id, (place, *_) in outline.named.items():
        if isinstance(place.node, ir.ForEach):
            yield e.Item(id, place.node.name)
        loop = reader.repeat_around(place, including_itself=role == "condition")
        for name in place.node.values():
            yield e.Output(id) if name == "output" else e.NodeValue(id, name)
            if loop:
                yield e.NodeValue(id, name, loop.written("id"))
    yield from map(e.Artifact, outline.declaring)
    yield from map(e.RunValue, e.RUN_VALUES)


def _with_fields(value: e.Expression, value_type: ir.ValueType | None) -> Iterator[tuple[e.Expression, ir.ValueType]]:
    if value_type:
        yield value, value_type
        for name, field in (value_type.properties or {}).items():
            yield from _with_fields(e.Member(value, name), field)
