"""Runs as the lists show them."""

import time
from collections.abc import Iterable

from wfc.presentation import wording
from wfc_compiler.text import one_line
from wfc_runtime.store.listing import Listing


def by_urgency(listings: Iterable[Listing]) -> list[Listing]:
    """Those that wait for a person come first. Otherwise the order stays."""
    return sorted(listings, key=lambda run: not run.pauses)


def standing(run: Listing) -> str:
    """A running run with an open question is not plain "running"."""
    return "waiting" if run.status == "running" and run.pauses else run.status


def tone(run: Listing) -> str:
    """The key of its mark and colour."""
    return "paused" if run.pauses else run.outcome


def reason(run: Listing) -> str:
    """Why it waits for a person, if it does."""
    if not run.pauses:
        return ""
    first, *others = run.pauses
    words = wording.PAUSE_TITLES[first.reason]
    if first.node is not None:
        words += f" at {wording.place(first.node, first.iterations)}"
    if first.reason != "requested":
        words += f": {one_line(first.message, 120)}"
    return f"{words} (and {len(others)} more)" if others else words


def seconds(run: Listing) -> float:
    """Its time running, as its own view has it."""
    return run.seconds + (max(time.time() - run.updated, 0) if run.status == "running" else 0)
