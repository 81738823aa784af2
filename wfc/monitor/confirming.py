"""What the monitor asks before it sends a control. Nothing is granted, denied or ended by a stray key."""

from collections.abc import Sequence
from typing import Any

from rich.text import Text
from textual.app import App

from wfc.monitor.dialogs import Ask, Choose
from wfc.presentation.offers import Acceptance, Offer
from wfc.presentation.patches import coloured
from wfc_compiler.text import inert
from wfc_runtime.messages import Access

OTHER_WAYS = {"once": "o", "always": "r", "prefix": "p"}


async def confirm(app: App[Any], offer: Offer, offers: Sequence[Offer]) -> Acceptance | None:
    """None if the person thinks better of it. `offers` are all that the run has."""
    if offer.kind == "extend":
        count = await app.push_screen_wait(
            Ask(f"Extend {offer.place} by how many iterations?", "1", r"([1-9]\d{0,2})?")
        )
        return Acceptance(offer.key, count=int(count)) if count else None
    if offer.pause and (access := offer.pause.access):
        return await app.push_screen_wait(_request_dialog(offer, access, offers))
    if offer.kind == "cancel":
        question, detail = "Cancel this run?", "Its processes end now. Files that it changed stay changed."
    elif offer.pause and offer.kind == "complete":
        question, detail = f"{offer.place}: {offer.label}?", offer.pause.message
    else:
        return Acceptance(offer.key)
    return await app.push_screen_wait(Choose(question, Text(inert(detail)), {"y": ("Yes", Acceptance(offer.key))}))


def _request_dialog(offer: Offer, access: Access, offers: Sequence[Offer]) -> Choose[Acceptance]:
    """The whole request, and with a plain Allow the other ways of allowing it."""
    keyed = {"y": offer}
    if offer.kind == "allow":
        keyed |= {
            OTHER_WAYS[each.kind]: each for each in offers if each.pause is offer.pause and each.kind in OTHER_WAYS
        }
    choices = {
        key: (f"Yes to {each.covers}" if each.covers else "Yes", Acceptance(each.key)) for key, each in keyed.items()
    }
    parts = Text(inert(str(access))), Text(inert(access.arguments)), coloured(access.diff)
    return Choose(f"{offer.place} asks for this. {offer.label}?", Text("\n").join(filter(None, parts)), choices)
