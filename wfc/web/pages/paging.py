"""Long lists, a page at a time."""

import math
from collections.abc import Sequence
from typing import Generic, TypeVar

from msgspec import Struct

T = TypeVar("T")


class Page(Struct, Generic[T]):
    items: Sequence[T]
    number: int
    count: int


def paged(items: Sequence[T], size: int, wanted: str | None, default: int = 1) -> Page[T]:
    """`wanted` is as the address gave it. A number past either end gives that end."""
    count = max(1, math.ceil(len(items) / size))
    number = int(wanted) if wanted and wanted.isdecimal() and len(wanted) < 10 else default
    number = min(max(number, 1), count)
    return Page(items[(number - 1) * size : number * size], number, count)
