"""Hands out a scenario's turns, polls or answers."""

import itertools
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Generic, TypeVar

from wfc_runtime.core.node_ref import parse_ref
from wfc_runtime.core.state import Iterations
from wfc_runtime.testing.scenarios.scenario import Scripted

S = TypeVar("S", bound=Scripted)


class Scripts(Generic[S]):
    """A script under `ID#2` is for that iteration or item alone, and wins over the one under `ID`."""

    def __init__(self, scripts: Mapping[str, Sequence[S]], ids: Container[str], default: S) -> None:
        self._default = default
        self._scripts: defaultdict[str, dict[Iterations, Iterator[tuple[S, bool]]]] = defaultdict(dict)
        for name, script in scripts.items():
            ref = parse_ref(name, ids)
            self._scripts[ref.id][ref.iterations] = _in_order(script)

    def take(self, node: str, iterations: Iterations) -> tuple[S, bool]:
        """The next item, and whether it is the last, which lasts for ever."""
        for length in range(len(iterations), -1, -1):
            if script := self._scripts[node].get(iterations[:length]):
                return next(script)
        return self._default, True


def _in_order(script: Sequence[S]) -> Iterator[tuple[S, bool]]:
    for item in script[:-1]:
        yield from itertools.repeat((item, False), item.times)
    yield from itertools.repeat((script[-1], True))
