"""Compares what came of a scenario with what it expects."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from wfc_compiler.diagnostics.rule import quote
from wfc_compiler.text import one_line
from wfc_runtime.core.node_ref import parse_ref
from wfc_runtime.core.state import Execution
from wfc_runtime.service.node_view import NodeView
from wfc_runtime.testing.scenarios.play import Played
from wfc_runtime.testing.scenarios.scenario import Expect, PromptCheck

ORDER_SHOWN = 12
TRACE_LINES = 60


class Mismatch(Struct, frozen=True):
    what: str
    expected: str
    actual: str


def mismatches(expect: Expect, played: Played) -> Iterator[Mismatch]:
    view = played.view
    nodes = {node.id: node for node in view.nodes}
    for problem in played.problems:
        yield Mismatch("the script", "to be followed to its end", problem)
    if expect.status not in (None, view.status):
        yield Mismatch("status", str(expect.status), view.status + _why(played))
    reasons = [pause.reason for pause in view.pauses]
    if expect.reason not in (None, *reasons):
        yield Mismatch("reason", str(expect.reason), ", ".join(reasons) or "no pause")
    order = tuple(start.id for start in played.starts if start.id not in nodes or nodes[start.id].is_leaf)
    if expect.order not in (None, order):
        yield _order(expect.order or (), order)
    for node, count in expect.count.items():
        ref = parse_ref(node, nodes)
        if (starts := sum(start.id == ref.id and ref.covers(start.iterations) for start in played.starts)) != count:
            yield Mismatch(f"count of {quote(node)}", str(count), str(starts))
    for node, status in expect.nodes.items():
        found = _last(node, nodes, played)
        if (actual := found.status if found else "skipped") != status:
            yield Mismatch(f"status of {quote(node)}", status, actual)
    for node, text in expect.errors.items():
        found = _last(node, nodes, played)
        if text not in (error := (found and found.error) or ""):
            yield Mismatch(f"error of {quote(node)}", f"to contain {text!r}", error or "no error")
    for node in expect.outcomes | expect.never:
        reached = sorted({outcome.kind for outcome in played.outcomes if outcome.node == node})
        wrong = [kind for kind in expect.outcomes.get(node, ()) if kind not in reached]
        banned = [f"never {kind}" for kind in expect.never.get(node, ()) if kind in reached]
        if wrong or banned:
            yield Mismatch(f"outcomes of {quote(node)}", ", ".join((*wrong, *banned)), ", ".join(reached) or "none")
    for node, checks in expect.prompts.items():
        ref = parse_ref(node, nodes)
        sent = [text for iterations, text in played.prompts.get(ref.id, ()) if ref.covers(iterations)]
        for check in checks:
            yield from _prompt(node, check, sent)


def trace(played: Played) -> list[str]:
    """The end of the run's log, timed from its start."""
    lines = [line for line in played.lines if line.kind != "prompt" and line.text]
    shown = [f"… {len(lines) - TRACE_LINES:,} earlier lines"] if len(lines) > TRACE_LINES else []
    for line in lines[-TRACE_LINES:]:
        minutes, second = divmod(round(line.time - played.view.created), 60)
        who = one_line(line.node or "run", 60) + (f" #{'.'.join(map(str, line.iterations))}" if line.iterations else "")
        kind = "" if line.kind in ("status", "note") else f"{line.kind}: "
        shown.append(f"{minutes // 60}:{minutes % 60:02}:{second:02}  {who}  {kind}{one_line(line.text)}")
    return shown


def _last(name: str, nodes: Mapping[str, NodeView], played: Played) -> NodeView | Execution | None:
    """A node in the last of the iterations that `name` covers. For a forEach with an item's number, that item."""
    ref = parse_ref(name, nodes)
    if not ref.iterations:
        return nodes.get(ref.id)
    covered = [key for key in played.executions if key[0] == ref.id and ref.covers(key[1])]
    exact = ref.id, ref.iterations
    return played.executions[exact if exact in covered else max(covered)] if covered else None


def _why(played: Played) -> str:
    causes = [f"{quote(node.id)}: {one_line(node.error)}" for node in played.view.nodes if node.error]
    causes += [f"{pause.reason}: {one_line(pause.message)}" for pause in played.view.pauses]
    if played.view.status == "running" and not played.problems:
        causes.append("a watch stays idle for ever")
    return f" ({'; '.join(causes)})" if causes else ""


def _order(expected: Sequence[str], actual: Sequence[str]) -> Mismatch:
    """Shows the stretch in which the two part."""
    same = next((n for n, pair in enumerate(zip(expected, actual, strict=False)) if pair[0] != pair[1]), None)
    start = max(0, (min(len(expected), len(actual)) if same is None else same) - ORDER_SHOWN // 2)

    def stretch(nodes: Sequence[str]) -> str:
        end = start + ORDER_SHOWN
        return ", ".join(["…"] * (start > 0) + [*nodes[start:end]] + ["…"] * (len(nodes) > end)) or "nothing"

    return Mismatch("order", stretch(expected), stretch(actual))


def _prompt(node: str, check: PromptCheck, prompts: list[str]) -> Iterator[Mismatch]:
    what = f"prompt of {quote(node)}" + (f" in turn {check.turn}" if check.turn else "")
    texts = prompts[check.turn - 1 : check.turn] if check.turn else prompts
    if not texts:
        yield Mismatch(what, "to be sent", f"turns taken: {len(prompts)}")
        return
    if check.contains and not any(check.contains in text for text in texts):
        yield Mismatch(what, f"to contain {check.contains!r}", texts[-1])
    if check.lacks and (guilty := [text for text in texts if check.lacks in text]):
        yield Mismatch(what, f"to lack {check.lacks!r}", guilty[0])
