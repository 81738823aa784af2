"""The box for a message. What is typed there stays with the question or step that it was begun for."""

from collections.abc import Sequence

from textual.content import Content
from textual.widgets import TextArea

from wfc.presentation.offers import Offer


class Composer(TextArea):
    def __init__(self) -> None:
        super().__init__(compact=True, highlight_cursor_line=False)
        self.offer: Offer | None = None
        self.is_stale = False  # Its question has been answered, or its step has ended.

    @property
    def is_in_use(self) -> bool:
        return self.screen.focused is self or bool(self.text)

    def address(self, wanted: Offer | None, offers: Sequence[Offer], queued: int) -> None:
        """Turn to `wanted`, unless a message is under way."""
        if not self.is_in_use:
            self.offer = wanted
        self.display = self.offer is not None
        if self.offer is None:
            return
        self.is_stale = self.offer.key not in {offer.key for offer in offers}
        self.set_class(self.is_stale, "stale")
        title = f"{'Answer' if self.offer.kind == 'reply' else 'Steer'} {self.offer.place}"
        if self.is_stale:
            title = f"{self.offer.when_gone} Not sent; esc discards."
        self.border_title = Content(f"{title} ({queued} queued)" if queued and not self.is_stale else title)
        self.placeholder = "Press enter, type, and enter again"
