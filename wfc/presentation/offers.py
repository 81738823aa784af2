"""The controls that the page and the monitor offer for a run as it stands."""

import hashlib
from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from wfc.presentation import wording
from wfc_compiler.errors import Refusal
from wfc_compiler.text import one_line
from wfc_runtime.core.events import Approve, Cancel, PauseRun, Permit, Reply, Resume, Retry
from wfc_runtime.core.node_ref import NodeRef
from wfc_runtime.core.state import FINAL
from wfc_runtime.engine.requests import AnyControl
from wfc_runtime.messages import Access, Answer
from wfc_runtime.service.requester import requester
from wfc_runtime.service.runs import Runs
from wfc_runtime.service.view import PauseView, RunView

Kind = Literal[
    "keep_workspace",
    "keep_copy",
    "pause",
    "resume",
    "cancel",
    "cancel_now",
    "approve",
    "reject",
    "retry",
    "reply",
    "steer",
    "extend",
    "complete",
    "allow",
    "once",
    "always",
    "prefix",
    "deny",
]

DONE: dict[Kind, str] = {
    "keep_workspace": "Merging the rest.",
    "keep_copy": "Merging.",
    "pause": "The run pauses once its running turns end.",
    "resume": "Resumed.",
    "cancel": "Cancelled. Files that the run changed stay changed.",
    "cancel_now": "Cancelled, with no clean-up. Files that the run changed stay changed.",
    "approve": "Approved.",
    "reject": "Rejected.",
    "retry": "Trying again.",
    "reply": "Your answer is sent.",
    "steer": "Sent. The step reads it on its next turn.",
    "extend": "The loop goes on.",
    "complete": "The run goes on past the loop.",
    "allow": "Allowed.",
    "once": "Allowed, this once.",
    "prefix": "Allowed, with all that is like it, for the rest of the run.",
    "always": "Allowed for the rest of the run.",
    "deny": "Denied.",
}

MEANINGS: dict[Kind, str] = {
    "deny": "the step is told, and goes on without it",
    "keep_workspace": "those files stay as they are in the workspace, mended or not, and the rest is merged",
    "keep_copy": "those files become as they are in the copy, and the rest is merged",
}


class Offer(Struct, frozen=True):
    """A control that fits the run as it stands."""

    kind: Kind
    label: str
    control: PauseRun | Cancel | Resume | Reply | Permit | Approve | Retry
    ref: NodeRef | None = None  # The node that it is for,
    pause: PauseView | None = None  # and the pause that it answers.

    @property
    def key(self) -> str:
        """Differs for each question and execution, so that a press meant for one cannot reach the next."""
        identity = (self.kind, self.control, self.pause and self.pause.reason)
        return hashlib.sha256(msgspec.json.encode(identity)).hexdigest()[:16]

    @property
    def place(self) -> str:
        return wording.place(self.ref.id, self.ref.iterations) if self.ref else "The run"

    @property
    def covers(self) -> str | None:
        """What a permission would cover, in words."""
        permit, access = self.control, self.pause.access if self.pause else None
        if access and isinstance(permit, Permit) and permit.verdict == "allow":
            return Answer(access, True, permit.scope).coverage(permit.always)
        return None

    @property
    def meaning(self) -> str:
        """What it does, where its label leaves that open."""
        return self.covers or MEANINGS.get(self.kind, "")

    @property
    def when_gone(self) -> str:
        """What to tell someone who is writing a message for it, once it is no longer offered."""
        if self.kind == "steer":
            return f"{self.place} has stopped working."
        return f"The question from {self.place} was answered elsewhere."


class Acceptance(Struct, frozen=True):
    offer: str  # Its key.
    text: str = ""  # A message, or an approval's comment.
    count: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 1  # For a loop.


def offers_for(view: RunView) -> list[Offer]:
    """Those for the whole run come before those for one node."""
    if view.status in FINAL:
        return _retries(view) if view.next else []
    found = [Offer("cancel", "Cancel", Cancel())]
    if view.owes_cleanup:
        found.append(Offer("cancel_now", "Cancel, and skip finally", Cancel(now=True)))
    if view.status == "running":
        found.append(Offer("resume", "Keep going", Resume()) if view.pausing else Offer("pause", "Pause", PauseRun()))
    found += [offer for pause in view.pauses for offer in _ways_on(pause)]
    asking = {pause.ref for pause in view.pauses if pause.reason == "need_input"}
    for node in view.nodes:
        if node.type == "step" and node.status in ("running", "paused") and node.ref not in asking:
            attempt = NodeRef(node.id, node.iterations, node.attempt)
            found.append(Offer("steer", "Send", Reply("", str(attempt), is_guidance=True), node.ref))
    return found


async def accept(runs: Runs, run: str, given: Acceptance, door: str) -> str:
    """Carry out an offer, and say what came of it. `door` says where it was pressed, such as "on the page"."""
    if not (offer := next((each for each in offers_for(runs.view(run)) if each.key == given.offer), None)):
        raise Refusal("the run has moved on since that was shown, so nothing was sent", code="already_answered")
    await runs.send(run, _filled_in(offer, given, door), detach=True)
    return DONE[offer.kind]


def _filled_in(offer: Offer, given: Acceptance, door: str) -> AnyControl:
    match offer.control:
        case Reply() if not given.text.strip():
            raise Refusal("write a message first", code="usage")
        case Reply() as reply:
            return replace(reply, text=given.text)
        case Resume(extend=int()) as resume:
            return replace(resume, extend=given.count)
        case Approve() as answer:
            return replace(answer, comment=given.text.strip())
        case Cancel() as cancel:
            return replace(cancel, by=requester(door))
    return offer.control


def _retries(view: RunView) -> list[Offer]:
    refs = [node.ref for node in view.nodes if node.status in ("failed", "aborted")]
    single = [Offer("retry", "Retry this", Retry(str(ref)), ref) for ref in refs if str(ref) in view.retryable]
    return [Offer("retry", "Retry", Retry()), *single]


def _ways_on(pause: PauseView) -> list[Offer]:
    node, question = None if pause.ref is None else str(pause.ref), pause.question
    resume = Resume(node, limits=pause.limits or {}, question=question)
    complete = replace(resume, complete_loop=True)
    ways: Sequence[tuple[Kind, str, Resume | Reply | Permit | Approve]]
    match pause.reason:
        case "need_input":
            ways = [("reply", "Send answer", Reply("", node, question=question))]
        case "permission" if pause.access:
            ways = _permits(Permit("allow", node, question=question), pause.access)
        case "approval":
            ways = _verdicts(Approve(True, node, question=question), pause.choices)
        case "max_iterations":
            ways = [("extend", "Extend", replace(resume, extend=1)), ("complete", "Go on past the loop", complete)]
        case "conflict":
            ways = [
                ("keep_workspace", "Keep the workspace's", replace(resume, keep="workspace")),
                ("keep_copy", "Keep the copy's", replace(resume, keep="copy")),
            ]
        case "stale_file":
            ways = [("resume", "Keep looping", resume), ("complete", "Accept the file", complete)]
        case _:
            limits = [f"with {name} {new:.12g}" if new else f"with no {name}" for name, new in resume.limits.items()]
            ways = [("resume", " ".join(["Resume", *limits]), resume)]
    return [Offer(kind, label, control, pause.ref, pause) for kind, label, control in ways]


def _verdicts(approve: Approve, choices: Sequence[str]) -> list[tuple[Kind, str, Approve]]:
    ways: list[tuple[Kind, str, Approve]] = [
        ("approve", f"Approve: {one_line(choice, 60)}", replace(approve, choice=choice)) for choice in choices
    ]
    return [*(ways or [("approve", "Approve", approve)]), ("reject", "Reject", replace(approve, approved=False))]


def _permits(allow: Permit, access: Access) -> list[tuple[Kind, str, Permit]]:
    ways: list[tuple[Kind, str, Permit]] = [("allow", "Allow", allow)]
    if not Answer(access, True).is_single_use:
        ways.append(("once", "Allow once", replace(allow, scope="once")))
        ways.append(("always", "Allow for this run", replace(allow, always=True)))
    if access.prefixes:
        ways.append(("prefix", "Allow all like it", replace(allow, scope="prefix")))
    return [*ways, ("deny", "Deny", replace(allow, verdict="deny"))]
