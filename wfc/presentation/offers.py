"""The controls that the page and the monitor offer for a run as it stands."""

import hashlib
from typing import Annotated, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from wfc.presentation import wording
from wfc_compiler.errors import Refusal
from wfc_runtime.core.events import Cancel, PauseRun, Permit, Reply, Resume, Retry
from wfc_runtime.core.state import FINAL
from wfc_runtime.service.runs import Runs
from wfc_runtime.service.view import PauseView, RunView

Kind = Literal["pause", "resume", "cancel", "retry", "reply", "steer", "extend", "complete", "allow", "always", "deny"]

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


class Offer(Struct, frozen=True):
    """A control that fits the run as it stands."""

    kind: Kind
    label: str
    control: PauseRun | Cancel | Resume | Reply | Permit | Retry
    node: str | None = None
    pause: PauseView | None = None  # The one that it answers.
    iterations: tuple[int, ...] = ()

    @property
    def key(self) -> str:
        """Differs for each question and request, so that a press meant for one cannot answer the next."""
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()[:16]

    @property
    def place(self) -> str:
        return wording.place(self.node, self.iterations)

    @property
    def when_gone(self) -> str:
        """What to tell someone who is writing a message for it, once it is no longer offered."""
        if self.kind == "steer":
            return f"{self.place} has stopped working."
        return f"The question from {self.place} was answered elsewhere."


class Acceptance(Struct, frozen=True):
    offer: str  # Its key.
    text: str = ""  # For a message.
    count: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 1  # For a loop.


def offers_for(view: RunView) -> list[Offer]:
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
            found.append(Offer("steer", "Send", Reply("", node.id), node.id, None, node.iterations))
    return found


async def accept(runs: Runs, run: str, given: Acceptance) -> str:
    """Carry out an offer, and say what came of it."""
    if not (offer := next((each for each in offers_for(runs.view(run)) if each.key == given.offer), None)):
        raise Refusal("the run has moved on since that was shown, so nothing was sent", code="already_answered")
    control = offer.control
    if isinstance(control, Reply):
        if not given.text.strip():
            raise Refusal("write a message first", code="usage")
        control = replace(control, text=given.text)
    elif offer.kind == "extend":
        control = Resume(offer.node, extend=given.count)
    await runs.send(run, control, detach=True)
    return DONE[offer.kind]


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
