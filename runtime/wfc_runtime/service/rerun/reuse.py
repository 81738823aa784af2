"""Decides how much of an old run a new one can reuse.

A replay reuses all that is the same. But some work cannot stand without what is then redone, so that is barred,
and the replay is made again until nothing more has to be.
"""

from collections.abc import Iterator

from wfc_compiler import ir
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.node_ref import NodeRef
from wfc_runtime.core.nodes.approval import ApprovalExecution
from wfc_runtime.core.state import Execution
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.service.rerun.past import Key, Past, is_handled, keys_around
from wfc_runtime.service.rerun.replay import LookBack, Replay


def find_reuse(past: Past, fresh: StoredRun, start: dict[Key, str], look_back: LookBack) -> Replay:
    barred = dict(start)
    while True:
        replay = Replay(past, fresh, barred, look_back)
        replay.play()
        holding_reused = {each for event in replay.reused for each in _keys_in_either(replay, event.key)}
        more = {key: why for key, why in _second_thoughts(replay) if key in holding_reused and key not in barred}
        if not more:
            return replay
        barred |= more


def _second_thoughts(replay: Replay) -> Iterator[tuple[Key, str]]:
    yield from replay.misfits.items()
    past, plan = replay.past, replay.run.plan
    frontier = {key: replay.reason_at(key) for key in replay.frontier()}
    not_reused = {event.key: why for event, why in replay.closed_at.values()} | replay.misfits | frontier
    for key, why in not_reused.items():
        for each_plan in (plan, past.plan):
            for around in keys_around(each_plan, key):
                if _shares_a_folder(each_plan, around):
                    yield around, _because(why, key, f"the branches of {NodeRef(*around)} share a folder")
        for around in keys_around(plan, key):
            if around != key and _is_won(replay, around):
                yield around, _because(why, key, f"its branch might now win {NodeRef(*around)}")
    for key, why in frontier.items():
        for around in keys_around(plan, key):
            if past.has_cleaned_up(around) and not _is_cleanup(plan, around, key):
                yield around, _because(why, key, f"the `finally` of {NodeRef(*around)} has run")
    for event in replay.reused:
        old = event.subject
        if isinstance(old, ApprovalExecution) and frontier:
            yield event.key, "an approval is asked again unless all that follows it is reused"
        has_failed = isinstance(old, Execution) and old.status == "failed"
        if has_failed and replay.run.state.status == "failed" and not is_handled(plan, replay.execution, event.key):
            yield event.key, "it failed"


def _because(why: str, key: Key, consequence: str) -> str:
    return why if why.endswith(consequence) else f"{NodeRef(*key)} is redone ({why}), and {consequence}"


def _shares_a_folder(plan: LoadedPlan, key: Key) -> bool:
    node = plan.nodes[key[0]]
    if isinstance(node, ir.ForEach):
        return node.concurrency > 1 and not node.isolate and len(key[1]) == len(plan.places[node.id].loops)
    return isinstance(node, ir.Parallel) and len(node.children) > 1 and not node.isolate


def _is_won(replay: Replay, key: Key) -> bool:
    execution = replay.execution(key)
    return ir.is_race(replay.run.plan.nodes[key[0]]) and execution is not None and execution.status == "completed"


def _is_cleanup(plan: LoadedPlan, try_key: Key, key: Key) -> bool:
    node = plan.nodes[try_key[0]]
    return isinstance(node, ir.Try) and any(inner.id in plan.ancestors(key[0]) for inner in node.cleanup)


def _keys_in_either(replay: Replay, key: Key) -> set[Key]:
    return {*keys_around(replay.run.plan, key), *keys_around(replay.past.plan, key)}
