"""Which checkpoints were taken around which work, and so whose each change is."""

import itertools
from collections.abc import Callable, Collection, Iterable, Sequence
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
    line: int  # The size of the run's log when it opened.
    folder: str  # `WORKSPACE`, or the name of a copy.
    before: str | None
    after: str | None = None
    closed: int | None = None
    uncertain: bool = False  # Its process died, so `after` was taken only when the run was next picked up.
    copy: str | None = None  # That it made or merged.
    succeeded: bool = False  # In doing so.
    dirty: bool = False  # A fork found uncommitted work.

    @property
    def ref(self) -> NodeRef:
        return NodeRef(self.node, self.iterations)


class Interval(Struct, frozen=True):
    """From one checkpoint of a folder to the next, with at least one piece of work going on."""

    before: str | None
    after: str | None
    owners: tuple[Span, ...]


class Timeline:
    """A run's spans, and which of them have changed since its last commit."""

    def __init__(self, stored: Iterable[Span] = ()) -> None:
        self._spans = {span.opened: span for span in sorted(stored, key=lambda span: span.opened)}
        self._changed: dict[int, Span] = {}
        self._last_number = max((span.closed or span.opened for span in self._spans.values()), default=0)
        self.version = 0

    @property
    def spans(self) -> Collection[Span]:
        return self._spans.values()

    def copy(self) -> "Timeline":
        return Timeline(self.spans)

    def next_number(self) -> int:
        self._last_number += 1
        return self._last_number

    def put(self, span: Span) -> Span:
        self._spans[span.opened] = self._changed[span.opened] = span
        self._last_number = max(self._last_number, span.closed or span.opened)
        self.version += 1
        return span

    def take_changes(self) -> Collection[Span]:
        if not self._changed:
            return ()
        changed, self._changed = self._changed, {}
        return changed.values()

    def open_spans(self) -> list[Span]:
        return [span for span in self.spans if span.closed is None]

    def fork_of(self, copy: str) -> Span:
        return next(span for span in reversed(self._spans.values()) if span.kind == "fork" and span.copy == copy)

    def latest(self, folder: str) -> str | None:
        """The last checkpoint that was taken of the folder, or else the one that it is a copy of."""
        taken = next((checkpoint for _, checkpoint, _ in reversed(self._moments(folder)) if checkpoint), None)
        return taken or (None if folder == WORKSPACE else self.fork_of(folder).before)

    def intervals(self, folder: str) -> list[Interval]:
        """In order. Work that is still going on has none after the latest checkpoint."""
        intervals = []
        going_on: dict[int, Span] = {}
        for (number, before, span), (_, after, _) in itertools.pairwise(self._moments(folder)):
            if number == span.opened:
                going_on[span.opened] = span
            else:
                del going_on[span.opened]
            if going_on:
                intervals.append(Interval(before, after, tuple(going_on.values())))
        return intervals

    def _moments(self, folder: str) -> list[tuple[int, str | None, Span]]:
        moments: list[tuple[int, str | None, Span]] = []
        for span in self.spans:
            if span.folder == folder and span.kind != "fork":
                moments.append((span.opened, span.before, span))
                if span.closed is not None:
                    moments.append((span.closed, span.after, span))
        return sorted(moments, key=lambda moment: moment[0])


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
