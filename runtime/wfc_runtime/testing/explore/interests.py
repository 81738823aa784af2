"""What a recipe's conditions ask of each value. Two values that give the same answers need not both be tried."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, assert_never

from wfc_compiler import ir
from wfc_compiler.values import expressions as e
from wfc_compiler.values.checking import Mismatch, parse_value
from wfc_runtime.core.loaded_plan import LoadedPlan

OPEN_NUMBERS = (0, 1, 2)  # Tried where a number is compared with another that is not known.


class Part(Enum):
    ELEMENT = auto()
    LENGTH = auto()


Path = tuple[str | Part, ...]  # Into a value. Text names a field.


@dataclass(eq=False)
class Interest:
    """In a value, or in a part of one. What nothing examines has none."""

    constants: list[Any] = field(default_factory=list)  # What it is compared with,
    is_ordered: bool = False  # by size too,
    is_open: bool = False  # and whether with another value that is not known.
    markers: list[str] = field(default_factory=list)  # Text that is looked for in it.
    is_searched: bool = False  # It is a list in which elements are looked for,
    lengths: set[int] = field(default_factory=set)  # or that a forEach goes through, for which these matter.
    parts: dict[str | Part, "Interest"] = field(default_factory=dict)

    def at(self, path: Path) -> "Interest":
        return self.parts.setdefault(path[0], Interest()).at(path[1:]) if path else self

    @property
    def horizon(self) -> int:
        """For a count: all that are higher are alike."""
        return int(max([0, *self.constants, *(OPEN_NUMBERS if self.is_open else ())]))


class Interests:
    def __init__(self, plan: LoadedPlan) -> None:
        self._plan = plan
        self._roots: dict[ir.Reference, Interest] = {}
        self._compared: list[tuple[Interest, Interest]] = []

    def of(self, reference: ir.Reference) -> Interest | None:
        return self._roots.get(reference)

    def examine(self, expression: ir.Expression) -> None:
        """The value of `expression` decides something."""
        self._split(expression)
        for inner in e.subexpressions(expression):
            if isinstance(inner, e.Comparison):
                self._add_comparison(inner)
            elif isinstance(inner, e.Negation | e.Junction):
                for operand in e.operands_of(inner):
                    self._split(operand)

    def look_for(self, expression: ir.Expression, marker: str) -> None:
        for interest in self._split(expression)[0]:
            interest.markers.append(marker)

    def choose_by(self, switch: ir.Switch) -> None:
        wanted = self._plan.types.type_of(switch.on)
        assert wanted is not None
        for interest in self._split(switch.on)[0]:
            for case in switch.cases:
                with contextlib.suppress(Mismatch):  # No value takes this case.
                    interest.constants.append(parse_value(wanted, case, "case"))

    def go_through(self, loop: ir.ForEach) -> None:
        """Call this last, since the lengths that matter depend on what is asked of the loop's counts."""
        counts = (self.of(ir.NodeValue(loop.id, name)) for name in ("iteration", "completed", "failed"))
        asked = [count for count in counts if count]
        if (reports := self.of(ir.NodeValue(loop.id, "items"))) and Part.LENGTH in reports.parts:
            asked.append(reports.parts[Part.LENGTH])
        bounds = [int(constant) for count in asked for constant in (*count.constants, count.horizon)]
        lengths = {0, 1, 2, sum(count.horizon + 1 for count in asked)} | {n + d for n in bounds for d in (-1, 0, 1)}
        for interest in self._split(loop.items)[0]:
            interest.lengths |= {length for length in lengths if 0 <= length <= loop.max_items}
            interest.lengths |= {loop.max_items + 1, *(reports.lengths if reports else ())}

    def share_constants(self) -> None:
        """Two values that are compared with each other can both be what either is compared with."""
        for first, second in self._compared * 2:
            first.constants = first.constants + [each for each in second.constants if each not in first.constants]

    def _add_comparison(self, comparison: e.Comparison) -> None:
        left, right, path = comparison.left, comparison.right, Path()
        if comparison.operator == "in":
            left, right = right, left
        if comparison.operator in ("contains", "in"):
            holder = self._plan.types.type_of(left)
            if holder and holder.kind == "string":
                for marker in self._split(right)[1]:
                    self.look_for(left, marker)
                if not self._split(right)[0]:
                    return
            else:
                path = (Part.ELEMENT,)
                for interest in self._split(left)[0]:
                    interest.is_searched = True
        sides = self._split(left, path), self._split(right)
        for (interests, _), (others, known) in (sides, sides[::-1]):
            for interest in interests:
                interest.constants += known
                interest.is_ordered |= comparison.operator in ("<", "<=", ">", ">=")
                interest.is_open |= bool(others)
                self._compared += [(interest, other) for other in others]

    def _split(self, expression: ir.Expression, path: Path = ()) -> tuple[list[Interest], list[Any]]:
        """The interests in all that a part of the expression's value may come from, and the values known for it."""
        sources = list(self._sources(expression, path))
        known = [source.value for source in sources if isinstance(source, e.Constant)]
        if not path and (value_type := self._plan.types.type_of(expression)):
            known += value_type.enum
        return [source for source in sources if isinstance(source, Interest)], known

    def _sources(self, expression: ir.Expression, path: Path) -> Iterator[Interest | e.Constant]:
        match expression:
            case e.Input() | e.Output() | e.Artifact() | e.RunValue():
                yield self._roots.setdefault(expression, Interest()).at(path)
            case e.NodeValue(node, name):
                root = e.Output(node) if name == "output" else e.NodeValue(node, name)
                yield self._roots.setdefault(root, Interest()).at(path)
                if isinstance(loop := self._plan.nodes[node], ir.ForEach):
                    yield from self._reported(loop, path)
            case e.Previous():
                raise AssertionError("`previous` is resolved by whoever knows the reader")
            case e.Item(name):
                loop = self._plan.nodes[name]
                assert isinstance(loop, ir.ForEach)
                yield from self._sources(loop.items, (Part.ELEMENT, *path))
            case e.Constant(value):
                yield from map(e.Constant, _parts_of(value, path))
            case e.Member(value, name):
                yield from self._sources(value, (name, *path))
            case e.Length(value):
                yield from self._sources(value, (Part.LENGTH,))
            case e.ObjectValue(fields) if path:
                for value in (value for name, value in fields if name == path[0]):
                    yield from self._sources(value, path[1:])
            case e.ListValue(items) if path == (Part.LENGTH,):
                yield e.Constant(len(items))
            case e.ListValue(items) if not path and all(isinstance(item, e.Constant) for item in items):
                yield e.Constant([item.value for item in items if isinstance(item, e.Constant)])
            case e.TextValue(parts) if all(isinstance(part, str) for part in parts):
                yield from self._sources(e.Constant("".join(map(str, parts))), path)
            case e.ListValue() | e.ObjectValue() | e.Fallback() | e.TextValue():
                for operand in e.operands_of(expression):
                    yield from self._sources(operand, path[1:] if isinstance(expression, e.ListValue) else path)
            case e.Comparison() | e.Negation() | e.Junction():
                pass
            case _:
                assert_never(expression)

    def _reported(self, loop: ir.ForEach, path: Path) -> Iterator[Interest | e.Constant]:
        """Where the parts of `ID.items` come from."""
        if path[:2] == (Part.ELEMENT, "item"):
            yield from self._sources(loop.items, (Part.ELEMENT, *path[2:]))
        elif path[:2] == (Part.ELEMENT, "output"):
            for node in filter(ir.has_output, ir.descendants(loop)):
                yield from self._sources(e.Output(node.id), path[2:])


def _parts_of(value: Any, path: Path) -> Iterator[Any]:
    if not path:
        yield value
    elif path[0] is Part.LENGTH:
        yield len(value)
    elif path[0] is Part.ELEMENT:
        for element in value:
            yield from _parts_of(element, path[1:])
    elif path[0] in value:
        yield from _parts_of(value[path[0]], path[1:])
