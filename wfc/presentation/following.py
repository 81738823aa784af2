"""What the page and the monitor make of a view: the controls to offer, the node to show, and its transcript."""

import hashlib
import textwrap
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from wfc.presentation import wording
from wfc_compiler.errors import Refusal
from wfc_compiler.text import inert
from wfc_runtime.core.events import Cancel, PauseRun, Permit, Reply, Resume, Retry
from wfc_runtime.core.state import FINAL, Line, PauseReason
from wfc_runtime.service.runs import Runs
from wfc_runtime.service.view import NodeView, PauseView, RunView

Kind = Literal["pause", "resume", "cancel", "retry", "reply", "steer", "extend", "complete", "allow", "always", "deny"]

PAUSE_TITLES: dict[PauseReason, str] = {
    "need_input": "Waiting for your answer",
    "permission": "Permission needed",
    "max_iterations": "The loop reached its cap",
    "stale_file": "The stop file is from an earlier run",
    "provider": "The model provider is not available",
    "timeout": "The turn timed out",
    "budget": "The budget is spent",
    "interrupted": "Interrupted",
    "requested": "Paused",
}
DONE: dict[Kind, str] = {
    "pause": "The run pauses once its running turns end.",
    "resume": "Resumed.",
    "cancel": "Cancelled. Files that the run changed stay changed.",
    "retry": "Trying again.",
    "reply": "Your answer is sent.",
    "steer": "Sent. The step reads it on its next turn.",
    "extend": "The loop goes on.",
    "complete": "The run goes on past the loop.",
    "allow": "Allowed.",
    "always": "Allowed for the rest of the run.",
    "deny": "Denied.",
}
STREAMED = ("message", "thought", "stderr")  # These are logged in pieces, as they arrive.


class Offer(Struct, frozen=True):
    """A control that fits the run as it stands."""

    kind: Kind
    label: str
    control: PauseRun | Cancel | Resume | Reply | Permit | Retry
    node: str | None = None
    pause: PauseView | None = None  # The one that it answers.

    @property
    def key(self) -> str:
        """Differs for each question and request, so that a press meant for one cannot answer the next."""
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()[:16]


def offers(view: RunView) -> list[Offer]:
    """Those for the whole run come before those for one node."""
    if view.status == "completed":
        return []
    if view.status in FINAL:
        unsuccessful = [node.id for node in view.nodes if node.status in ("failed", "aborted")]
        return [Offer("retry", "Retry", Retry()), *(Offer("retry", "Retry this", Retry(n), n) for n in unsuccessful)]
    found = [Offer("cancel", "Cancel", Cancel())]
    if view.status == "running":
        found.append(Offer("resume", "Keep going", Resume()) if view.pausing else Offer("pause", "Pause", PauseRun()))
    found += [offer for pause in view.pauses for offer in _ways_on(pause)]
    asking = {pause.node for pause in view.pauses if pause.reason == "need_input"}
    for node in view.nodes:
        if node.type == "step" and node.status in ("running", "paused") and node.id not in asking:
            found.append(Offer("steer", "Send", Reply("", node.id), node.id))
    return found


async def accept(runs: Runs, run: str, key: str, *, text: str = "", count: int = 1) -> str:
    """Carry out the offer with this key, and say what came of it. `text` is for a message, `count` for a loop."""
    if not (offer := next((each for each in offers(runs.view(run)) if each.key == key), None)):
        raise Refusal("the run has moved on since that was shown, so nothing was sent", code="already_answered")
    control = offer.control
    if isinstance(control, Reply):
        if not text.strip():
            raise Refusal("write a message first", code="usage")
        control = replace(control, text=text)
    elif offer.kind == "extend":
        control = Resume(offer.node, extend=count)
    await runs.send(run, control, detach=True)
    return DONE[offer.kind]


def centre(view: RunView) -> NodeView | None:
    """Where the run is: the node that waits for a person, else one that failed or works, else the last to run."""
    waiting = {pause.node for pause in view.pauses}
    leaves = [node for node in view.nodes if node.type in ("step", "watch") and node.started is not None]
    ranked = [
        *(node for node in view.nodes if node.id in waiting),
        *(node for node in leaves if node.status == "failed" == view.status),
        *(node for node in leaves if node.status in ("running", "paused")),
        *sorted(leaves, key=lambda node: node.ended or 0)[::-1],
        *view.nodes,
    ]
    return ranked[0] if ranked else None


def failures(view: RunView) -> list[NodeView]:
    """The nodes that say why the run failed or was aborted."""
    found = [node for node in view.nodes if node.error and view.status in ("failed", "aborted")]
    return [node for node in found if node.type != "parallel"] or found  # A join only points at its branch.


def result(view: RunView) -> NodeView | None:
    """The node whose output is the last word of a completed run."""
    spoken = [node for node in view.nodes if node.output and node.status == "completed" == view.status]
    return spoken[-1] if spoken else None


def passages(lines: Iterable[Line]) -> Iterator[Line]:
    """The lines, with the pieces of each message joined."""
    for _, pieces in groupby(lines, lambda line: (line.node, line.kind) if line.kind in STREAMED else line.number):
        first, *rest = pieces
        yield replace(first, text="".join(line.text for line in (first, *rest)))


def as_text(lines: Iterable[Line]) -> str:
    """Indented, so that what an agent says cannot pass for a heading."""
    return "".join(
        f"{wording.speaker(line)} {line.kind}\n{textwrap.indent(inert(line.text).rstrip(), '    ')}\n"
        for line in passages(lines)
    )


def from_home(path: str) -> str:
    return str("~" / Path(path).relative_to(Path.home())) if Path(path).is_relative_to(Path.home()) else path


def _ways_on(pause: PauseView) -> list[Offer]:
    node = pause.node
    complete = Resume(node, complete_loop=True)
    match pause.reason:
        case "need_input":
            return [Offer("reply", "Send answer", Reply("", node, pause.turn), node, pause)]
        case "permission":
            return [
                Offer("allow", "Allow", Permit("allow", node, False, pause.access), node, pause),
                Offer("always", "Allow for this run", Permit("allow", node, True, pause.access), node, pause),
                Offer("deny", "Deny", Permit("deny", node, False, pause.access), node, pause),
            ]
        case "max_iterations":
            return [
                Offer("extend", "Extend", Resume(node, extend=1), node, pause),
                Offer("complete", "Go on past the loop", complete, node, pause),
            ]
        case "stale_file":
            return [
                Offer("resume", "Keep looping", Resume(node), node, pause),
                Offer("complete", "Accept the file", complete, node, pause),
            ]
    label = "Resume"
    for name, value in (pause.limits or {}).items():
        label += f" with {name} {value:.12g}" if value else f" with no {name}"
    return [Offer("resume", label, Resume(node, limits=pause.limits or {}), node, pause)]
