"""The monitor, and its first screen: the runs."""

import time
from typing import ClassVar

from rich.color import parse_rgb_hex
from rich.terminal_theme import TerminalTheme
from rich.text import Text
from textual import events, work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widgets import Footer, Static

from wfc.monitor.dialogs import Ask
from wfc.monitor.rows import Rows, columns
from wfc.monitor.run_screen import RunScreen
from wfc.presentation import listing, wording
from wfc_compiler.errors import Refusal
from wfc_compiler.text import inert, one_line
from wfc_runtime.service.runs import Runs
from wfc_runtime.store.listing import Listing

POLL_SECONDS = 0.25
# Black, red, green, yellow, blue, magenta, cyan and white. In Textual's own, red and magenta are one colour.
COLOURS = ["1a1a1a", "ff8085", "54cc86", "f0b649", "9a9dff", "d3a0f0", "63c0ff", "e7e9ee"]
NO_MATCH = "No run matches. Press / to search for something else."
NO_RUNS = "No runs yet.\n\nStart one with `wfc run`, and it appears here.\n`wfc recipes` lists what you can run."


class ListScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "open", "Open"), Binding("slash", "search", "Search")]

    def __init__(self, runs: Runs) -> None:
        super().__init__()
        self._runs = runs
        self._search = ""
        self._rows: Rows[Listing] = Rows(_draw_row, "runs")

    def compose(self) -> ComposeResult:
        yield Static(id="heading")
        yield Static(id="empty", markup=False)
        yield self._rows
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.set_interval(POLL_SECONDS, self._poll)

    def on_screen_resume(self) -> None:
        self._poll()

    def on_click(self, event: events.Click) -> None:
        if event.chain == 2:
            self.action_open()

    def action_open(self) -> None:
        if run := self._rows.selected:
            try:
                self.app.push_screen(RunScreen(self._runs, run.id))
            except Refusal as refusal:
                self.notify(inert(str(refusal)), severity="error", markup=False)

    @work
    async def action_search(self) -> None:
        words = await self.app.push_screen_wait(Ask("Words in a run's recipe, inputs, label or folder", self._search))
        if words is not None:
            self._search = words

    def _poll(self) -> None:
        if not self.is_active:
            return
        try:
            listings, instead = (
                listing.by_urgency(self._runs.listing(search=self._search)),
                NO_MATCH if self._search else NO_RUNS,
            )
        except Refusal as refusal:
            listings, instead = [], inert(str(refusal))
        empty = self.query_one("#empty", Static)
        empty.display = not listings
        empty.update(instead)
        chosen, ids = self._rows.selected, [run.id for run in listings]
        self._rows.show(listings, ids.index(chosen.id) if chosen and chosen.id in ids else 0)
        heading = Text.assemble(("wfc", "bold"), f"  {wording.counted(len(listings), 'run')}")
        if count := sum(bool(run.pauses) for run in listings):
            heading.append(f"  {count:,} waiting for you", "yellow")
        for status in ("running", "failed"):
            if count := sum(run.status == status for run in listings):
                heading.append(f"  {count:,} {status}", wording.COLOURS[status])
        self.query_one("#heading", Static).update(heading)


class Monitor(App[None]):
    CSS_PATH = "monitor.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q", "quit", "Quit"), Binding("ctrl+c", "quit", show=False)]

    def __init__(self, runs: Runs, run_id: str | None = None) -> None:
        super().__init__()
        self._runs, self._run_id = runs, run_id
        palette = [parse_rgb_hex(colour) for colour in COLOURS]
        self.ansi_theme_dark = TerminalTheme(palette[0], palette[-1], [*palette])

    def get_default_screen(self) -> ListScreen:
        return ListScreen(self._runs)

    def on_mount(self) -> None:
        if self._run_id:
            self.push_screen(RunScreen(self._runs, self._run_id))


def _draw_row(run: Listing, width: int) -> Text:
    tone, is_wide = listing.tone(run), width >= 100
    name = f"{one_line(run.label, 30)} · {listing.reason(run)}" if run.pauses else one_line(run.label)
    figures = [
        (f"{wording.duration(listing.seconds(run)):>7}", 7, "dim"),
        (f"{wording.dollars(run.cost) if run.cost else '':>7}", 7, "dim"),
        (time.strftime("%b %d %H:%M", time.localtime(run.created)), 12, "dim"),
        *([(run.id, 13, "dim"), (one_line(wording.from_home(run.workspace)), width // 6, "dim")] if is_wide else []),
    ]
    status = (f"{wording.MARKS[tone]} {listing.standing(run)}", 11, wording.COLOURS[tone])
    # On a narrow screen, the reason takes the room of the figures.
    return columns(width, status, (name, 0, ""), *(figures if is_wide or not run.pauses else ()))
