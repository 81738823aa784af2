"""What a run came to."""

import os

from msgspec import Struct

from wfc_compiler import ir
from wfc_compiler.text import one_line
from wfc_runtime.core.run import Run
from wfc_runtime.core.state import NodeState, Verdict
from wfc_runtime.messages import Usage


class Summary(Struct):
    outcome: str  # The status, or "completed with caveats".
    caveats: list[str]  # Each place where the run went on past something unmet, in words.
    steps: int  # Completed, counting each iteration.
    turns: int
    iterations: dict[str, int]  # Of each loop, the last time that it ran.
    capped_loops: list[str]
    timed_out_watches: list[str]
    missing_artifacts: list[str]
    verdicts: dict[str, Verdict]  # What each node last read from its stop file.
    changed_files: tuple[str, ...] | None  # None while running, and outside a git repository.
    seconds: float
    usage: Usage


def summarise(run: Run) -> Summary:
    state = run.state
    memories = [run.memories[node] for node in run.program.nodes if node in run.memories]
    # A dry run's scratch folder is gone, and a shared run's workspace may be on other machines only.
    can_look = not run.settings.dry and os.path.isdir(run.settings.roots[0])
    missing = [name for name, path in run.artifacts().items() if can_look and not os.path.exists(path)]
    caveats = [caveat for memory in memories for caveat in _caveats(run, memory)]
    caveats += [f"the artifact {name!r} was declared, but there is no such file" for name in missing]
    loops = (node for node in run.program.nodes.values() if isinstance(node, ir.Repeat) and node.id in run.entries)
    return Summary(
        outcome="completed with caveats" if state.status == "completed" and caveats else state.status,
        caveats=caveats,
        steps=state.steps,
        turns=state.turns,
        iterations={loop.id: run.entries[loop.id].count for loop in loops},
        capped_loops=[memory.node for memory in memories if memory.capped],
        timed_out_watches=[memory.node for memory in memories if memory.timed_out],
        missing_artifacts=missing,
        verdicts={memory.node: memory.verdict for memory in memories if memory.verdict},
        changed_files=state.changed_files,
        seconds=state.seconds,
        usage=state.usage,
    )


def _caveats(run: Run, memory: NodeState) -> list[str]:
    node, caveats = run.program.nodes[memory.node], []
    if memory.capped and isinstance(node, ir.Repeat) and node.on_max_iterations == "continue":
        caveats.append(f"the loop {node.id!r} hit its cap without meeting its condition{_times(memory.capped)}")
    if memory.waived:
        caveats.append(f"the loop {node.id!r} was completed by hand, not by its condition{_times(memory.waived)}")
    if memory.timed_out:
        caveats.append(f"the watch {node.id!r} timed out{_times(memory.timed_out)}")
    return caveats + [f"a reply to {node.id!r} went unread: {one_line(reply, 80)}" for reply in memory.unread]


def _times(count: int) -> str:
    return f", {count} times" if count > 1 else ""
