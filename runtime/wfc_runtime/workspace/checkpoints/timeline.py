"""Which checkpoints were taken around which work, and so whose each change is."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from msgspec import Struct

from wfc_runtime.core.node_ref import NodeRef

WORKSPACE = ""


class Span(Struct, frozen=True):
    """A piece of work and the checkpoints around it. A checkpoint that could not be taken is None.

    A "fork" makes a copy from the folder and changes nothing; a "merge" brings that copy's changes back.
    """

    opened: int  # Opening and closing are numbered in one series, in the order that the checkpoints were taken.
    kind: Literal["turn", "fork", "merge"]
    node: str
    iterations: tuple[int, ...]
    attempt: int
    folder: str  # `WORKSPACE`, or the name of a copy.
    before: str | None
    after: str | None = None
    closed: int | None = None
    uncertain: bool = False  # Its process died, so `after` was taken only when the run was next picked up.
    copy: str | None = None  # That it made or merged.
    dirty: bool = False  # A fork found uncommitted work.

    @property
    def ref(self) -> NodeRef:
        return NodeRef(self.node, self.iterations)


class Interval(Struct, frozen=True):
    """From one checkpoint of a folder to the next, with at least one piece of work going on."""

    before: str | None
    after: str | None
    owners: tuple[Span, ...]


def intervals_in(spans: Iterable[Span], folder: str) -> list[Interval]:
    """In order. Work that is still going on has none after the latest checkpoint."""
    moments: list[tuple[int, str | None, Span]] = []
    for span in spans:
        if span.folder == folder and span.kind != "fork":
            moments.append((span.opened, span.before, span))
            if span.closed is not None:
                moments.append((span.closed, span.after, span))
    moments.sort(key=lambda moment: moment[0])
    intervals = []
    going_on: dict[int, Span] = {}
    for (number, before, span), (_, after, _) in itertools.pairwise(moments):
        if number == span.opened:
            going_on[span.opened] = span
        else:
            del going_on[span.opened]
        if going_on:
            intervals.append(Interval(before, after, tuple(going_on.values())))
    return intervals


def with_companions(intervals: Sequence[Interval], chosen: Callable[[Span], bool]) -> list[Interval]:
    """Those of the chosen work, and of any that ran at once with it."""
    together = {span.opened for each in intervals if any(map(chosen, each.owners)) for span in each.owners}
    return [each for each in intervals if any(span.opened in together for span in each.owners)]


def cut_before(intervals: Sequence[Interval], chosen: Callable[[Span], bool]) -> int:
    """The last place, ahead of all the chosen work, that has no piece of work on both sides."""
    cut = next((place for place, each in enumerate(intervals) if any(map(chosen, each.owners))), len(intervals))
    while 0 < cut < len(intervals) and set(intervals[cut - 1].owners) & set(intervals[cut].owners):
        cut -= 1
    return cut


def pairs_of(intervals: Iterable[Interval]) -> list[tuple[str, str]]:
    return [(each.before, each.after) for each in intervals if each.before and each.after]


def owners_of(intervals: Iterable[Interval]) -> list[Span]:
    return list({span.opened: span for each in intervals for span in each.owners}.values())


def unrecorded_work(intervals: Iterable[Interval]) -> list[Span]:
    return owners_of(each for each in intervals if not (each.before and each.after))
