"""What `wfc explore` reports. Each function asks one question of a recipe's states."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from wfc_compiler import ir
from wfc_compiler.diagnostics.rule import quote
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.state import PauseReason, RunStatus
from wfc_runtime.testing.explore.advance import CANCEL
from wfc_runtime.testing.explore.paths import Paths
from wfc_runtime.testing.explore.search import Search, Tag, Way
from wfc_runtime.testing.scenarios.outcomes import Kind, Outcome
from wfc_runtime.testing.scenarios.scenario import Expect
from wfc_runtime.testing.structure import around, catcher_of, commands_in, holds, nodes_after

# What matters most comes first.
Topic = Literal["unapproved", "skipped", "unmet", "unresolved", "forever", "ending", "wait"]
LISTED = 8
_REASONS: dict[Kind, PauseReason] = {"waiting": "need_input", "cap": "max_iterations", "stale": "stale_file"}


class Finding(NamedTuple):
    topic: Topic
    outcome: Outcome | None  # None for completing. For `unmet`, the loop's `met`, which never happens.
    message: str
    way: Way
    expect: Expect
    steps: tuple[str, ...] = ()  # Those that can run all the same, for `unmet`; or that are `skipped`.
    group: str | None = None  # What it has in common with others that any recipe would have.

    @property
    def status(self) -> RunStatus:
        """Of its witness at the end."""
        assert self.way.ending
        return self.way.ending


def findings_of(paths: Paths) -> Iterator[Finding]:
    endings = list(_endings(paths))
    if paths.plan.recipe.dialect != "kiro":  # Which can have no approval.
        yield from unapproved(paths)
    yield from _skipped_cleanup(paths)
    yield from _skipped_items(paths)
    yield from _skipped_last(paths.plan, endings)
    yield from _unmet(paths)
    yield from _unresolved(paths)
    yield from endings
    yield from _waits(paths)


def expecting(way: Way, outcome: Outcome | None, reason: PauseReason | None = None) -> Expect:
    return Expect(way.ending, reason, outcomes={outcome.node: (outcome.kind,)} if outcome else {})


def listed(nodes: Sequence[str]) -> str:
    return ", ".join(map(quote, nodes[:LISTED])) + (f" and {len(nodes) - LISTED} more" if len(nodes) > LISTED else "")


def unapproved(paths: Paths) -> Iterator[Finding]:
    """A step that comes before every approval is no surprise, so those are grouped."""
    plan = paths.plan
    approvals = [node.id for node in plan.nodes.values() if isinstance(node, ir.Approval)]
    behind = {node: each for each in approvals for node in commands_in(nodes_after(plan, each))}
    for node, way in paths.unapproved.items():
        started = Outcome(node, "started")
        expect = replace(expecting(way, started), never=dict.fromkeys(approvals, ("approved",)))
        if node in behind:
            message = f"{quote(node)} can run with no approval, although it comes after {quote(behind[node])}"
            yield Finding("unapproved", started, message, way, expect)
        else:
            group = "commands" if isinstance(plan.nodes[node], ir.RunNode) else "steps"
            yield Finding("unapproved", started, f"{quote(node)} can run with no approval", way, expect, group=group)


def _skipped_cleanup(paths: Paths) -> Iterator[Finding]:
    """A `finally` stops at its own first failure."""
    plan = paths.plan
    for outcome in paths.reached:
        if not _is_failure(plan, outcome):
            continue
        holders = (each for each, child in around(plan, outcome.node) if _is_cleanup(each, child))
        if (holder := next(holders, None)) is None:
            continue
        catcher = catcher_of(plan, outcome.node)
        if catcher and holder.id in plan.ancestors(catcher.id)[1:]:
            continue
        skipped = tuple(commands_in(nodes_after(plan, outcome.node, within=holder.id)))
        if skipped and (way := paths.through(outcome)):
            message = f"the `finally` of {quote(holder.id)} skips {listed(skipped)} when {outcome.words(plan)}"
            yield Finding("skipped", outcome, message, way, _without(expecting(way, outcome), way, skipped), skipped)


def _skipped_items(paths: Paths) -> Iterator[Finding]:
    for outcome in paths.reached:
        is_items = outcome.kind == "cut_short" and isinstance(paths.plan.nodes[outcome.node], ir.ForEach)
        if is_items and (way := paths.through(outcome)):
            message = f"one item that fails ends forEach {quote(outcome.node)}, and the other items are not done"
            yield Finding("skipped", outcome, message, way, expecting(way, outcome))


def _skipped_last(plan: LoadedPlan, endings: Sequence[Finding]) -> Iterator[Finding]:
    """Clean-up is often simply put last. With a `finally` in the recipe, its author knows better."""
    last = plan.recipe.children[-1] if plan.recipe.children else None
    has_finally = any(isinstance(node, ir.Try) and node.cleanup for node in plan.nodes.values())
    if plan.recipe.dialect == "kiro" or has_finally or not isinstance(last, ir.Step | ir.RunNode):
        return
    earlier = [each for each in endings if each.outcome and each.outcome.node != last.id]
    if first := min(earlier, key=lambda each: each.way.cost, default=None):
        message = f"{quote(last.id)} comes last and is in no `finally`, so an earlier failure skips it"
        expect = _without(first.expect, first.way, (last.id,))
        yield Finding("skipped", Outcome(last.id, "started"), message, first.way, expect, (last.id,))


def _unmet(paths: Paths) -> Iterator[Finding]:
    plan = paths.plan
    for loop in plan.nodes.values():
        if not (isinstance(loop, ir.Repeat) and loop.until and loop.children):
            continue
        later = [Outcome(node, "started") for node in commands_in(nodes_after(plan, loop.id))]
        if later and (loop.on_max_iterations == "continue" or catcher_of(plan, loop.id)):
            yield from _run_without(paths, loop.id, later)
        elif loop.on_max_iterations == "continue":
            yield from _complete_without(paths, loop.id)


def _complete_without(paths: Paths, loop: str) -> Iterator[Finding]:
    met, cap = Outcome(loop, "met"), Outcome(loop, "cap")
    search = Search(paths.space, {cap: Tag(met)}.get, avoid={met, Outcome(loop, "waived"), CANCEL})
    if way := search.endings().get((met, "completed")):
        message = f"the run can complete although repeat {quote(loop)} never met its condition"
        yield Finding("unmet", met, message, way, replace(expecting(way, cap), never={loop: ("met",)}))


def _run_without(paths: Paths, loop: str, later: Sequence[Outcome]) -> Iterator[Finding]:
    met = Outcome(loop, "met")
    avoid = {met, Outcome(loop, "waived"), CANCEL, *_detours(paths.plan, loop)}
    search = Search(paths.space, dict.fromkeys(later, Tag(met)).get, avoid=avoid)
    if way := next((way for (outcome, _), way in search.endings().items() if outcome), None):
        steps = tuple(started.node for started in later if started in search.reached)
        first = next(started for started in later if started in way.outcomes())
        message = f"{listed(steps)} can run although repeat {quote(loop)} never met its condition"
        yield Finding("unmet", met, message, way, replace(expecting(way, first), never={loop: ("met",)}), steps)


def _detours(plan: LoadedPlan, node: str) -> Iterator[Outcome]:
    """The ways in which the recipe itself leaves a node out."""
    yield Outcome(node, "skipped")
    for container, child in around(plan, node):
        yield from (Outcome(container.id, "skipped"), Outcome(container.id, "empty"))
        if isinstance(container, ir.Switch):
            others = (case for case, block in container.cases.items() if not holds(block, child))
            yield from (Outcome(container.id, "case", case) for case in others)
            if not holds(container.default or (), child):
                yield Outcome(container.id, "default")


def _unresolved(paths: Paths) -> Iterator[Finding]:
    """Unlike an ending, this is a finding even if another branch saves the run."""
    for outcome in paths.reached:
        if outcome.kind == "unresolved" and (way := paths.through(outcome)):
            yield Finding("unresolved", outcome, outcome.words(paths.plan), way, expecting(way, outcome))


def _endings(paths: Paths) -> Iterator[Finding]:
    plan = paths.plan

    def tag_of(outcome: Outcome) -> Tag | None:
        return Tag(outcome) if _is_failure(plan, outcome) and not catcher_of(plan, outcome.node) else None

    for (outcome, status), way in Search(paths.space, tag_of, avoid={CANCEL}).endings().items():
        if outcome is None and status == "completed":
            yield Finding("ending", None, "the run completes", way, expecting(way, None))
        elif outcome and status == _status_after(plan, outcome):
            node = plan.nodes[outcome.node]
            is_race_lost = ir.is_race(node) and outcome.kind == "failed"
            cause = f"every branch of parallel {quote(node.id)} fails" if is_race_lost else outcome.words(plan)
            message = f"the run {'fails' if status == 'failed' else 'is aborted'} when {cause}"
            group = "failures" if outcome.kind == "failed" and isinstance(node, ir.Leaf) else None
            yield Finding("ending", outcome, message, way, expecting(way, outcome), group=group)


def _waits(paths: Paths) -> Iterator[Finding]:
    plan = paths.plan

    def tag_of(outcome: Outcome) -> Tag | None:
        """It holds the run up until a person steps in, or something around it is cancelled."""
        node = plan.nodes.get(outcome.node)
        pauses = outcome.kind == "cap" and isinstance(node, ir.Repeat) and node.on_max_iterations == "pause"
        if not (pauses or outcome.kind in ("waiting", "idle")):
            return None
        ends: tuple[Kind, ...] = ("cancelled", "cut_short", "waived")
        return Tag(outcome, frozenset(Outcome(each, end) for each in plan.ancestors(outcome.node) for end in ends))

    held = {(outcome, way.ending): way for outcome, way in paths.stale.items()}
    for (outcome, status), way in (held | Search(paths.space, tag_of).endings()).items():
        if outcome is None:
            continue
        node, words = plan.nodes[outcome.node], outcome.words(plan)
        if outcome.kind == "idle" and status == "running":
            message = f"{words} for ever, having no `idleTimeoutSec`"
            yield Finding("forever", outcome, message, way, expecting(way, outcome))
        elif outcome.kind != "idle" and status == "paused":
            reason = "approval" if isinstance(node, ir.Approval) else _REASONS[outcome.kind]
            group = "questions" if isinstance(node, ir.Step) and not node.completion else None
            yield Finding("wait", outcome, words, way, expecting(way, outcome, reason), group=group)


def _is_failure(plan: LoadedPlan, outcome: Outcome) -> bool:
    """Whether a failure starts here, rather than passes through."""
    node = plan.nodes.get(outcome.node)
    match outcome.kind:
        case "failed":
            return node is not None and (isinstance(node, ir.Leaf | ir.Repeat) or ir.is_race(node))
        case "cap":
            return isinstance(node, ir.Repeat) and node.on_max_iterations == "abort"
        case "timeout":
            return isinstance(node, ir.Approval)
    return outcome.kind in ("unresolved", "rejected", "too_many")


def _status_after(plan: LoadedPlan, failure: Outcome) -> RunStatus:
    """A loop that gives up aborts the run, unless it is in a branch, an item or a `finally`, which then fails."""
    chain = around(plan, failure.node)
    is_contained = any(isinstance(each, ir.Parallel | ir.ForEach) or _is_cleanup(each, child) for each, child in chain)
    return "aborted" if failure.kind == "cap" and not is_contained else "failed"


def _is_cleanup(container: ir.Node, child: ir.Node) -> bool:
    return isinstance(container, ir.Try) and holds(container.cleanup, child)


def _without(expect: Expect, way: Way, nodes: Sequence[str]) -> Expect:
    """An earlier iteration or item may have run them."""
    passed = way.outcomes()
    return replace(expect, never={node: ("started",) for node in nodes if Outcome(node, "started") not in passed})
