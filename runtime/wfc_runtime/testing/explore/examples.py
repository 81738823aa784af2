"""One example of each value that a recipe can tell apart from the others. The plainest comes first."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

from wfc_compiler import ir
from wfc_compiler.values.checking import Mismatch, check_value
from wfc_runtime.testing.explore import limits
from wfc_runtime.testing.explore.interests import OPEN_NUMBERS, Interest, Part
from wfc_runtime.testing.scenarios.plain_values import plain_value


def examples(wanted: ir.ValueType, interest: Interest | None, word: str = "") -> list[Any]:
    """`word` is the plainest text. Raises `TooLarge`."""
    if interest is None:
        is_free_text = wanted.kind == "string" and not wanted.enum and wanted.default is None
        return [word if is_free_text else plain_value(wanted)]
    found = _at_most(_examples(wanted, interest, word))
    return list({repr(value): value for value in found}.values())


def numbers(interest: Interest, *, whole: bool, least: float = -math.inf, most: float = math.inf) -> list[float]:
    """One from each stretch into which the constants cut the line."""
    constants = sorted(each for each in interest.constants if type(each) in (int, float))
    near: list[float] = [*OPEN_NUMBERS, *(math.floor(each) + step for each in constants for step in (0, 1, -1))]
    if not whole:
        near += [*constants, *((low + high) / 2 for low, high in itertools.pairwise(constants))]
    classes: dict[object, float] = {}
    for number in (each for each in near if least <= each <= most):
        answers = tuple((number == each, interest.is_ordered and number < each) for each in constants)
        classes.setdefault(number if interest.is_open else answers, number)
    return list(classes.values())


def _examples(wanted: ir.ValueType, interest: Interest, word: str) -> Iterator[Any]:
    if wanted.choices:
        yield from wanted.choices
    elif wanted.is_numeric:
        yield from numbers(interest, whole=wanted.kind == "integer")
    else:
        if wanted.kind == "array":
            yield from _lists(wanted, interest)
        elif wanted.kind == "object":
            yield from _objects(wanted, interest)
        else:
            yield from _texts(interest, word)
        yield from (constant for constant in interest.constants if _fits(wanted, constant))


def _texts(interest: Interest, word: str) -> Iterator[str]:
    markers = list(dict.fromkeys(interest.markers))
    others = (word, "0", "1", "", "~" * (1 + max(map(len, map(str, interest.constants)), default=0)))
    unmarked = [text for text in others if text not in interest.constants and not any(m in text for m in markers)]
    yield from unmarked[: 2 if interest.is_open else 1] or [""]
    for size in range(1, len(markers) + 1):
        yield from map("\n".join, itertools.combinations(markers, size))
    if length := interest.parts.get(Part.LENGTH):
        for size in map(int, numbers(length, whole=True, least=0, most=limits.MAX_MOVES)):
            yield from (marker.ljust(size, ".") for marker in ("", *markers) if len(marker) <= size)


def _lists(wanted: ir.ValueType, interest: Interest) -> Iterator[list[Any]]:
    """Short ones with every mix of elements, and longer ones with all alike."""
    elements = examples(wanted.item_type, _part(interest, Part.ELEMENT), "item")
    lengths = {0, 1, *interest.lengths}
    if length := interest.parts.get(Part.LENGTH):
        lengths.update(map(int, numbers(length, whole=True, least=0, most=limits.MAX_MOVES)))
    for size in sorted(lengths, key=lambda size: size or 1.5):
        if size <= 2:
            yield from map(list, itertools.product(elements, repeat=size))
        else:
            yield from ([element] * size for element in elements)
    for size in range(2, len(elements) + 1) if interest.is_searched else ():
        yield from map(list, itertools.combinations(elements, size))


def _objects(wanted: ir.ValueType, interest: Interest) -> Iterator[dict[str, Any]]:
    fields = wanted.properties or {}
    values = [examples(kind, _part(interest, name), name) for name, kind in fields.items()]
    return (dict(zip(fields, chosen, strict=True)) for chosen in itertools.product(*values))


def _part(interest: Interest, name: str | Part) -> Interest | None:
    return interest.parts.get(name) or (Interest(is_open=True) if interest.is_open else None)


def _fits(wanted: ir.ValueType, value: Any) -> bool:
    try:
        return bool(check_value(wanted, value) == value)
    except Mismatch:
        return False


def _at_most(values: Iterable[Any]) -> list[Any]:
    found = list(itertools.islice(values, limits.MAX_MOVES + 1))
    if len(found) > limits.MAX_MOVES:
        raise limits.TooLarge
    return found
