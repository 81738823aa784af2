"""Compares two recipes: what was edited, and what the explorer then finds in only one of them."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from msgspec import Struct

from wfc_compiler import ir
from wfc_compiler.analysis.sessions import Sessions, count_sessions
from wfc_compiler.diagnostics.rule import quote
from wfc_compiler.machine.plan import make_plan
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.testing.compare.edits import Edits, edits_between
from wfc_runtime.testing.explore.explorer import Explorer
from wfc_runtime.testing.explore.findings import Finding, Topic, unapproved
from wfc_runtime.testing.explore.limits import TooLarge
from wfc_runtime.testing.scenarios.scenario import Scenario


class Difference(NamedTuple):
    """Something that only one of the two can do. Its witness is a scenario for that one."""

    is_new: bool
    topic: Topic
    message: str
    witness: Scenario


class Comparison(Struct, frozen=True):
    name: str
    edits: Edits
    sessions: tuple[Sessions, Sessions]  # Old and new.
    differences: tuple[Difference, ...] = ()  # The new ones first.
    unexplored: str | None = None  # Why the differences are not known.


def compare_recipes(old: ir.Recipe | None, new: ir.Recipe | None) -> Comparison:
    """A recipe that is added has no `old`, and one that is deleted no `new`."""
    either = new or old
    assert either is not None
    nothing = ir.Recipe(either.name, ())
    old, new = old or nothing, new or nothing
    edits, sessions = edits_between(old, new), (count_sessions(old), count_sessions(new))
    if old == new or new is nothing:
        return Comparison(either.name, edits, sessions)
    try:
        before, after = (Explorer(LoadedPlan(make_plan(recipe))) for recipe in (old, new))
        differences = (*_only_in(after, before, is_new=True), *_only_in(before, after, is_new=False))
    except TooLarge as refusal:
        return Comparison(either.name, edits, sessions, unexplored=str(refusal))
    return Comparison(either.name, edits, sessions, differences)


def _only_in(one: Explorer, other: Explorer, *, is_new: bool) -> Iterator[Difference]:
    shared = {fact for finding in _findings(other) for fact in _facts(finding)}
    for finding in _findings(one):
        if not shared.issuperset(_facts(finding)) and _is_news(finding, other.plan, is_new):
            yield Difference(is_new, finding.topic, _message(finding, other.plan, is_new), one.witness(finding))


def _findings(explorer: Explorer) -> list[Finding]:
    """What runs unapproved counts for a Kiro recipe too, which the other may have been made from."""
    return [*unapproved(explorer.paths), *(each for each in explorer.findings if each.topic != "unapproved")]


def _facts(finding: Finding) -> list[Hashable]:
    subject = finding.topic, finding.outcome, finding.topic == "ending" and finding.status
    return [(subject, step) for step in finding.steps or (None,)]


def _is_news(finding: Finding, other: LoadedPlan, is_new: bool) -> bool:
    """That a new step can fail goes without saying, as does all that a removed node can no longer do."""
    if finding.topic == "skipped" and finding.outcome and finding.outcome.kind == "started":
        return False  # Which node comes last shows in the edits.
    if finding.outcome is None or finding.outcome.node in other.nodes:
        return True
    return is_new and finding.group in (None, "commands")


def _message(finding: Finding, other: LoadedPlan, is_new: bool) -> str:
    if finding.topic != "unapproved" or finding.outcome is None or finding.outcome.node not in other.nodes:
        return finding.message
    return f"{quote(finding.outcome.node)} can {'now' if is_new else 'no longer'} run with no approval"
