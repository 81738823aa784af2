"""A table with a cursor that draws only the rows in sight, so that its length costs nothing."""

from collections.abc import Callable, Sequence
from typing import ClassVar, Generic, TypeVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

T = TypeVar("T")
FAR = 10**9


def columns(width: int, *cells: tuple[str, int, str]) -> Text:
    """Each cell is its text, width and style. The one of width 0 takes what is left."""
    spare = max(width - sum(size + 1 for _, size, _ in cells), 8)
    texts = [Text(text, style) for text, _, style in cells]
    for text, (_, size, _) in zip(texts, cells, strict=True):
        text.truncate(size or spare, overflow="ellipsis", pad=True)
    return Text(" ") + Text(" ").join(texts)


class Rows(ScrollView, Generic[T], can_focus=True):
    COMPONENT_CLASSES: ClassVar[set[str]] = {"rows--cursor"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "move(-10)", show=False),
        Binding("pagedown", "move(10)", show=False),
        Binding("home", f"move(-{FAR})", show=False),
        Binding("end", f"move({FAR})", show=False),
    ]

    class Moved(Message):
        """A person has moved the cursor."""

    def __init__(self, draw: Callable[[T, int], Text], id: str) -> None:
        super().__init__(id=id)
        self._draw = draw
        self.items: Sequence[T] = ()
        self.cursor = 0

    @property
    def selected(self) -> T | None:
        return self.items[self.cursor] if self.items else None

    def show(self, items: Sequence[T], cursor: int) -> None:
        moved = cursor != self.cursor
        self.items, self.cursor = items, cursor
        self.virtual_size = Size(0, len(items))
        if moved:
            self.call_after_refresh(self.on_resize)
        self.refresh()

    def on_resize(self) -> None:
        self.scroll_to_region(Region(0, self.cursor, 1, 1), animate=False, immediate=True)

    def action_move(self, rows: int) -> None:
        self.show(self.items, max(min(self.cursor + rows, len(self.items) - 1), 0))
        self.post_message(self.Moved())

    def on_click(self, event: events.Click) -> None:
        if place := event.get_content_offset(self):
            self.action_move(self.scroll_offset.y + place.y - self.cursor)

    def render_line(self, y: int) -> Strip:
        index, width = self.scroll_offset.y + y, self.scrollable_content_region.width
        style = self.rich_style
        if index >= len(self.items):
            return Strip.blank(width, style)
        text = self._draw(self.items[index], width)
        if index == self.cursor:
            style += Style(bgcolor=self.get_component_rich_style("rows--cursor").bgcolor, bold=True)
            text = Text("▌") + text[1:]  # It has to show without colours too.
        return Strip(text.render(self.app.console)).apply_style(style).adjust_cell_length(width, style)
