"""What the monitor asks before it sends a control. Nothing is granted, denied or ended by a stray key."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace
from rich.text import Text
from textual.app import App

from wfc.monitor.dialogs import Ask, Choose
from wfc.monitor.files import diff_excerpt
from wfc.presentation.offers import Acceptance, Offer
from wfc.presentation.patches import coloured
from wfc_compiler.text import inert
from wfc_runtime.messages import Access
from wfc_runtime.service.runs import Runs
from wfc_runtime.service.view import PauseView

OTHER_WAYS = {"once": "o", "always": "r", "prefix": "p"}
SIDES = {"keep_workspace": "w", "keep_copy": "c"}
CHOICE_KEYS = "123456789bcefghijklmopqrstuvwxz"  # None of these opens or leaves the dialog.


async def confirm(app: App[Any], runs: Runs, run: str, offer: Offer, offers: Sequence[Offer]) -> Acceptance | None:
    """None if the person thinks better of it. `offers` are all that the run has."""
    pause, siblings = offer.pause, [each for each in offers if each.pause is offer.pause]
    if offer.kind == "cancel":
        return await app.push_screen_wait(_cancel_dialog(offer, siblings))
    if pause is None:
        return Acceptance(offer.key)
    if pause.access:
        return await app.push_screen_wait(_request_dialog(offer, pause.access, siblings))
    match offer.kind:
        case "extend":
            question = f"Extend {offer.place} by how many iterations?"
            count = await app.push_screen_wait(Ask(question, "1", r"([1-9]\d{0,2})?"))
            return Acceptance(offer.key, count=int(count)) if count else None
        case "complete":
            return await app.push_screen_wait(_yes_or_no(offer, Text(inert(pause.message))))
        case "approve" | "reject":
            return await _decide(app, offer, await _with_diff(runs, run, pause), siblings)
        case "keep_workspace":
            keyed = {SIDES[each.kind]: each for each in siblings}
            question = f"{offer.place}: whose version of the files that conflict is kept?"
            return await app.push_screen_wait(Choose(question, await _with_diff(runs, run, pause), _choices(keyed)))
    return Acceptance(offer.key)


async def _decide(app: App[Any], offer: Offer, detail: Text, siblings: Sequence[Offer]) -> Acceptance | None:
    alike = [each for each in siblings if each.kind == offer.kind]
    dialog = _yes_or_no(offer, detail)
    if len(alike) > 1:
        dialog = Choose(f"{offer.place}: Approve?", detail, _choices(dict(zip(CHOICE_KEYS, alike, strict=False))))
    if not (given := await app.push_screen_wait(dialog)):
        return None
    comment = await app.push_screen_wait(Ask("A comment, if you have one"))
    return None if comment is None else replace(given, text=comment)


async def _with_diff(runs: Runs, run: str, pause: PauseView) -> Text:
    message = Text(inert(pause.message).strip("\n"))
    return Text("\n\n").join([message, await diff_excerpt(runs, run, pause.diff.node)]) if pause.diff else message


def _choices(keyed: Mapping[str, Offer]) -> dict[str, tuple[str, Acceptance]]:
    return {key: (offer.label, Acceptance(offer.key)) for key, offer in keyed.items()}


def _yes_or_no(offer: Offer, detail: Text) -> Choose[Acceptance]:
    return Choose(f"{offer.place}: {offer.label}?", detail, {"y": ("Yes", Acceptance(offer.key))})


def _cancel_dialog(offer: Offer, siblings: Sequence[Offer]) -> Choose[Acceptance]:
    detail = "Its processes end now. Files that it changed stay changed."
    choices = {"y": ("Yes", Acceptance(offer.key))}
    if at_once := next((each for each in siblings if each.kind == "cancel_now"), None):
        detail += " Its finally steps still run."
        choices |= _choices({"s": at_once})
    return Choose("Cancel this run?", Text(detail), choices)


def _request_dialog(offer: Offer, access: Access, siblings: Sequence[Offer]) -> Choose[Acceptance]:
    """The whole request, and with a plain Allow the other ways of allowing it."""
    keyed = {"y": offer}
    if offer.kind == "allow":
        keyed |= {OTHER_WAYS[each.kind]: each for each in siblings if each.kind in OTHER_WAYS}
    choices = {
        key: (f"Yes to {each.covers}" if each.covers else "Yes", Acceptance(each.key)) for key, each in keyed.items()
    }
    parts = Text(inert(str(access))), Text(inert(access.arguments)), coloured(access.diff)
    return Choose(f"{offer.place} asks for this. {offer.label}?", Text("\n").join(filter(None, parts)), choices)
