"""The pane that shows one node's log as it grows, or a run's summary."""

from collections.abc import Iterator, Sequence

from rich.padding import Padding
from rich.text import Text
from textual.widgets import RichLog

from wfc.presentation import wording
from wfc.presentation.patches import coloured
from wfc.presentation.transcript import STREAMED
from wfc_compiler.text import inert
from wfc_runtime.core.state import Line

LINES_FETCHED = 60
CHARACTERS_A_LINE = 4000
CHARACTERS_AT_ONCE = 20_000  # Wrapping takes time, and there is a key for the whole log.
STYLES = {
    "prompt": "blue",
    "reply": "blue",
    "thought": "dim italic",
    "tool": "cyan",
    "stderr": "dim",
    "note": "yellow",
    "result": "cyan",
    "edit": "cyan",
    "debug": "dim",
}
QUIET = ("thought", "stderr", "debug")


class Transcript(RichLog):
    def __init__(self) -> None:
        super().__init__(wrap=True, min_width=10, max_lines=5000, auto_scroll=False)
        self._lines: Sequence[Line] = ()
        self._has_earlier = False
        self._summary: Text | None = None
        self._last: Line | None = None  # The last that is on the screen.
        self._width = 0

    def show_summary(self, summary: Text) -> None:
        if summary != self._summary:
            self._summary, self._lines = summary, ()
            self._redraw()

    def show_lines(self, lines: Sequence[Line], *, has_earlier: bool) -> None:
        """The end of one node's log. Only what is new gets drawn."""
        continues = self._summary is None and self._last in lines
        self._summary, self._lines, self._has_earlier = None, lines, has_earlier
        if continues:
            self._append()
        else:
            self._redraw()

    def on_resize(self, event: object) -> None:
        self.call_after_refresh(self._fit)

    def _fit(self) -> None:
        if self._width != (width := self.scrollable_content_region.width):
            self._width = width
            self._redraw()
        else:
            self.call_after_refresh(self._scroll_to_newest)

    def _scroll_to_newest(self) -> None:
        """Runs after a refresh, by when a summary may have replaced the log. That is read from its top."""
        if self._summary is None:
            self.scroll_end(animate=False, immediate=True)

    def _redraw(self) -> None:
        if self._width:
            self.clear().scroll_home(animate=False, immediate=True)
            self._last = None
            if self._summary is not None:
                self.write(self._summary, self._width)
            elif not self._lines:
                self.write(Text("Nothing yet.", "dim"), self._width)
            self._append()

    def _append(self) -> None:
        fresh = [line for line in self._lines if self._last is None or line.number > self._last.number]
        at_end = self._last is None or self.is_vertical_scroll_end
        kept, room = [], CHARACTERS_AT_ONCE
        while fresh and room > 0:
            kept.append(line := fresh.pop())
            room -= min(len(line.text), CHARACTERS_A_LINE)
        if fresh or (self._last is None and kept and self._has_earlier):
            self.write(Text("… earlier lines are in the whole log (l)", "dim"), self._width)
        for line in reversed(kept):
            for part in self._parts(line):
                self.write(part, self._width)
            self._last = line
        if kept and at_end:
            self.call_after_refresh(self._scroll_to_newest)

    def _parts(self, line: Line) -> Iterator[Text | Padding]:
        last = self._last
        text = inert(wording.excerpt(line.text, CHARACTERS_A_LINE)).strip("\n")
        style = STYLES.get(line.kind, "")
        if line.kind == "status":
            yield Text(f"· {text}".replace("\n", "\n  "), "dim")
            return
        if not (last and last.kind == line.kind and line.kind in (*STREAMED, "tool")):
            yield Text(line.kind, f"bold {style}")
        body = coloured(text) if line.kind == "edit" else Text(text, style if line.kind in QUIET else "")
        yield Padding(body, (0, 0, 0, 2))  # Indented, so that what an agent says cannot pass for a heading.
