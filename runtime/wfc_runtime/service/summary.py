"""What a run came to."""

from collections.abc import Iterable

from msgspec import Struct

from wfc_compiler.text import one_line
from wfc_runtime.core.caveats import caveats_of
from wfc_runtime.core.node_ref import NodeRef
from wfc_runtime.core.run import Run
from wfc_runtime.core.state import Cancellation, Caveat, CaveatKind, LoopExecution, NodeState, RunState, Verdict
from wfc_runtime.messages import Usage
from wfc_runtime.workspace.artifacts import missing_artifacts


class Blocked(Struct):
    """Something that the sandbox kept a node's commands from."""

    node: str
    what: str
    rule: str | None  # As `--allow` takes it. None if no rule opens it.
    times: int  # In how many turns.


class Summary(Struct):
    outcome: str  # The status, or "completed with caveats".
    caveats: list[str]  # Each place where the run went on past something unmet, in words.
    revisions: list[str]  # Who changed the plan while it ran, and how.
    steps: int  # Completed, counting each iteration.
    turns: int
    iterations: dict[str, int]  # Of each loop, the last time that it ran.
    capped_loops: list[str]
    timed_out_watches: list[str]
    missing_artifacts: list[str]
    verdicts: dict[str, Verdict]  # What each node last read from its stop file.
    changed_files: tuple[str, ...] | None  # None while running, and for a run with no checkpoints.
    seconds: float  # Spent running.
    usage: Usage
    backends: dict[str, list[str]] = {}  # The back ends that did each coding agent's step.
    fallbacks: list[str] = []  # The steps for which one stood in for another.
    cancelled: Cancellation | None = None
    changes: dict[str, str] = {}  # What happened to each changed file: added, modified, deleted or renamed.
    file_notes: tuple[str, ...] = ()  # What the checkpoints lack.
    blocked: list[Blocked] = []


def summarise(run: Run, now: float) -> Summary:
    state = run.state
    states = sorted(run.node_states.values(), key=lambda kept: (run.plan.numbers[kept.node], kept.item))
    missing = missing_artifacts(run)
    caveats = [_in_words(node, caveat) for node, caveat in caveats_of(run)]
    caveats += [f"the artifact {name!r} was declared, but there is no such file" for name in missing]
    loops = (run.find(node) for node in run.plan.nodes)
    return Summary(
        outcome="completed with caveats" if state.status == "completed" and caveats else state.status,
        caveats=caveats,
        revisions=list(state.revisions),
        steps=state.steps,
        turns=state.turns,
        iterations={loop.node: loop.count for loop in loops if isinstance(loop, LoopExecution)},
        capped_loops=_nodes_with(states, "capped"),
        timed_out_watches=_nodes_with(states, "timed_out"),
        missing_artifacts=missing,
        backends=_backends(states),
        fallbacks=list(dict.fromkeys(kept.node for kept in states if kept.fell_back)),
        verdicts={kept.node: kept.verdict for kept in states if kept.verdict},
        changed_files=_changed_files(state),
        changes=dict(state.files.changes) if state.files else {},
        file_notes=state.files.notes if state.files else (),
        seconds=state.seconds + now - state.clock,
        usage=state.usage,
        cancelled=state.cancelled,
        blocked=[
            Blocked(kept.node, each.detail, each.rule, each.times)
            for kept in states
            for each in kept.caveats
            if each.kind == "blocked"
        ],
    )


def _changed_files(state: RunState) -> tuple[str, ...] | None:
    if state.files is None:
        return state.changed_files
    return (*state.files.changes, *([f"… and {state.files.more} more"] if state.files.more else []))


def _in_words(node: str, caveat: Caveat) -> str:
    where = _where(node, caveat)
    match caveat.kind:
        case "capped":
            return f"the loop {node!r} hit its cap without meeting its condition{where}"
        case "waived":
            return f"the loop {node!r} was completed by hand, not by its condition{where}"
        case "timed_out":
            return f"the watch {node!r} timed out{where}"
        case "unread":
            return f"a reply to {node!r} went unread{where}: {one_line(caveat.detail, 80)}"
        case "item_failed":
            return f"{node!r} went on past a failure of {one_line(caveat.detail, 200)}{where}"
        case "recovered":
            return f"the try {node!r} recovered from a failure{where}: {one_line(caveat.detail, 200)}"
        case "unfinished":
            return f"the command of {node!r} did not run to its end{where}: {one_line(caveat.detail, 200)}"
        case "refused":
            return f"{node!r} had to do without {one_line(caveat.detail, 600)}{where}"
        case "blocked":
            return f"the sandbox kept {node!r} from {one_line(caveat.detail)}{where}"


def _backends(states: Iterable[NodeState]) -> dict[str, list[str]]:
    """The items of a `forEach` each keep their own."""
    backends: dict[str, list[str]] = {}
    for kept in states:
        for name in kept.backends:
            if name not in backends.setdefault(kept.node, []):
                backends[kept.node].append(name)
    return backends


def _nodes_with(states: Iterable[NodeState], kind: CaveatKind) -> list[str]:
    return list(dict.fromkeys(kept.node for kept in states for caveat in kept.caveats if caveat.kind == kind))


def _where(node: str, caveat: Caveat) -> str:
    """Such as `, 2 times (rounds#2, rounds#5)`."""
    times = f", {caveat.times} times" if caveat.times > 1 else ""
    places = [str(NodeRef(node, iterations)) for iterations in dict.fromkeys(caveat.places) if iterations]
    more = ", …" if caveat.times > len(caveat.places) else ""
    return f"{times} ({', '.join(places)}{more})" if places else times
