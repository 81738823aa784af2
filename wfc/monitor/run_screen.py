"""One run: its tree, the selected node's transcript, and the controls."""

import time
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, VerticalScroll
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Footer, Static, TextArea

from wfc.monitor.dialogs import Confirm, WholeLog
from wfc.monitor.rows import Rows, columns
from wfc.monitor.transcript import LINES_FETCHED, Transcript
from wfc.presentation import highlights, run_text, wording
from wfc.presentation.offers import Offer, accept, offers_for
from wfc.presentation.transcript import as_text
from wfc_compiler.errors import Refusal
from wfc_compiler.text import inert, one_line
from wfc_runtime.core.state import Line
from wfc_runtime.service.runs import Runs
from wfc_runtime.service.view import NodeView, RunView
from wfc_runtime.store.store import Listing

POLL_SECONDS = 0.1
NOTICE_CHARACTERS = 4000


class RunScreen(Screen[None]):
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (130, "wide")]  # noqa: RUF012
    AUTO_FOCUS = "#tree"
    # `check_action` hides those that do not fit the run as it stands.
    BINDINGS: ClassVar[list[BindingType]] = [
        # With priority it acts before the next key is read, so a fast typist's first letters are not taken as controls.
        Binding("enter", "write", "Message", priority=True),
        Binding("a", "offer('allow')", "Allow"),
        Binding("A", "offer('always')", "Always"),
        Binding("d", "offer('deny')", "Deny"),
        Binding("p", "offer('pause')", "Pause"),
        Binding("r", "offer('resume')", "Resume"),
        Binding("t", "offer('retry')", "Retry"),
        Binding("T", "retry_node", "Retry this node"),
        Binding("e", "offer('extend')", "Extend"),
        Binding("c", "offer('complete')", "Complete loop"),
        Binding("ctrl+x", "offer('cancel')", "Cancel", priority=True),
        Binding("f", "follow", "Follow"),
        Binding("l", "log", "Log"),
        Binding("escape", "back", "Back"),
    ]

    def __init__(self, runs: Runs, run_id: str) -> None:
        super().__init__()
        self._runs = runs
        self._headline: Listing | None = runs.headline(run_id)
        self._view = runs.view(run_id)
        self._offers: list[Offer] = []
        self._following = True  # The cursor goes where the run is, until a person moves it.
        self._second = self._about_width = 0
        # The first row, None, stands for the run as a whole.
        self._tree: Rows[NodeView | None] = Rows(self._draw_row, "tree")
        self._transcript = Transcript()
        self._box = TextArea(compact=True, highlight_cursor_line=False)

    def compose(self) -> ComposeResult:
        yield Static(id="heading")
        with Container(id="panes"):
            yield self._tree
            yield self._transcript
        with VerticalScroll(id="notices"):
            yield Static(id="notice")
        yield self._box
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self._show()
        self.set_interval(POLL_SECONDS, self._poll)

    def on_rows_moved(self) -> None:
        self._following = False
        self._show_selection()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        match action:
            case "offer":
                return any(offer.kind == parameters[0] for offer in self._offers)
            case "retry_node":
                return self._for_selection("retry") is not None
            case "write":
                return self._box.has_focus or self._message_offer() is not None
            case "follow":
                return not self._following
        return True

    def action_offer(self, kind: str) -> None:
        fitting = [offer for offer in self._offers if offer.kind == kind]
        offer = fitting[0] if kind == "retry" else self._for_selection(kind) or fitting[0]
        node = one_line(offer.node or "", 40)
        if kind == "cancel":
            dialog = Confirm("Cancel this run?", "Its processes end now. Files that it changed stay changed.")
        elif kind == "extend":
            dialog = Confirm(f"Extend {node}", "By how many iterations?", counted=True)
        elif kind in ("allow", "always") and offer.pause:
            # Shown whole, and never granted by a stray key.
            dialog = Confirm(f"{node} asks for this. {offer.label}?", str(offer.pause.access))
        else:
            self._accept(offer)
            return

        def on_answer(count: int | None) -> None:
            if count:
                self._accept(offer, count=count)

        self.app.push_screen(dialog, on_answer)

    def action_retry_node(self) -> None:
        if offer := self._for_selection("retry"):
            self._accept(offer)

    def action_write(self) -> None:
        if self.focused is not self._box:
            self.set_focus(self._box)
        elif offer := self._message_offer():
            self._accept(offer, text=self._box.text)
        else:
            self.notify("This node takes no message now.", severity="error")

    def action_follow(self) -> None:
        self._following = True
        self._show()

    def action_log(self) -> None:
        node = self._tree.selected
        self.app.push_screen(WholeLog(as_text(self._log_of(node))))

    def action_back(self) -> None:
        if self._box.has_focus:
            self._tree.focus()
        else:
            self.dismiss()

    @work
    async def _accept(self, offer: Offer, *, text: str = "", count: int = 1) -> None:
        try:
            done = await accept(self._runs, self._view.id, offer.key, text=text, count=count)
        except Refusal as refusal:
            self.notify(inert(str(refusal)), severity="error", markup=False)
            return
        self.notify(done, timeout=3)
        if text:
            self._box.clear()
            self.set_focus(self._tree)
        self.action_follow()

    def _poll(self) -> None:
        try:
            if (headline := self._runs.headline(self._view.id)) != self._headline:
                self._headline, self._view = headline, self._runs.view(headline.id)
                self._show()
        except Refusal as refusal:
            self._headline, self._offers = None, []
            self._show_notice(Text(inert(str(refusal)), "red"))
        if self._view.status == "running" and self._second != (second := int(time.time())):
            self._second = second
            self._tree.refresh()

    def _show(self) -> None:
        view, chosen = self._view, self._tree.selected
        self._offers = offers_for(view)
        # A message that is being written must not change its addressee.
        if self._following and not (self.focused is self._box or self._box.text):
            chosen = None if view.status == "completed" else highlights.centre(view)
        self._about_width = max((len(wording.about(node)) + 1 for node in view.nodes), default=1)
        rows = [None, *view.nodes]
        ids = [node and node.id for node in rows]
        self._tree.show(rows, ids.index(chosen.id) if chosen and chosen.id in ids else 0)
        self._tree.styles.height = len(rows)
        heading = run_text.heading(view)
        self.query_one("#heading", Static).update(heading + Text("  pausing", "yellow") if view.pausing else heading)
        self._show_notice(_notice(view))
        self._show_selection()

    def _show_notice(self, notice: Text) -> None:
        self.query_one("#notice", Static).update(notice)
        self.query_one("#notices").display = bool(notice)
        self.refresh_bindings()

    def _show_selection(self) -> None:
        if node := self._tree.selected:
            self._transcript.border_title = Text(wording.place(node.id, node.iterations))
            lines = self._log_of(node, last=LINES_FETCHED)
            earlier = lines and self._log_of(node, end=lines[0].number, last=1)
            self._transcript.show_lines(lines, has_earlier=bool(earlier))
        else:
            self._transcript.border_title = "Summary"
            self._transcript.show_summary(_summary(self._view))
        offer = self._message_offer()
        self._box.display = bool(offer or self._box.text)
        if offer:
            verb = "Answer" if offer.kind == "reply" else "Steer"
            queued = f" ({len(node.queued)} queued)" if node and node.queued else ""
            self._box.placeholder = Content(
                f"{verb} {one_line(offer.node or '', 40)}{queued}: press enter, type, and enter again"
            )
        elif self._box.has_focus and not self._box.text:
            self._tree.focus()
        self.refresh_bindings()

    def _log_of(self, node: NodeView | None, *, end: int | None = None, last: int | None = None) -> list[Line]:
        try:
            return self._runs.log(self._view.id, node.id if node else None, end=end, last=last)
        except Refusal:  # The run was deleted or revised just now, which the next poll shows.
            return []

    def _for_selection(self, *kinds: str) -> Offer | None:
        node = self._tree.selected
        return next((o for o in self._offers if o.kind in kinds and node and o.node == node.id), None)

    def _message_offer(self) -> Offer | None:
        return self._for_selection("reply", "steer")

    def _draw_row(self, node: NodeView | None, width: int) -> Text:
        if node is None:
            return columns(width, ("≡ Summary", 0, ""))
        colour = wording.COLOURS[node.status]
        return columns(
            width,
            (f"{'  ' * node.depth}{wording.MARKS[node.status]} {one_line(node.id, 60)}", 0, colour),
            (node.status, 9, colour),
            (wording.about(node), min(self._about_width, width * 42 // 100), "dim"),
            (f"{wording.elapsed(node, self._view, time.time()):>7}", 8, "dim"),
        )


def _notice(view: RunView) -> Text:
    def said(title: str, node: str | None, words: str, colour: str) -> Text:
        where = "" if node is None else f" · {one_line(node, 60)}"
        return Text.assemble((f"{title}{where}", f"bold {colour}"), "\n", inert(words[:NOTICE_CHARACTERS]).strip("\n"))

    pauses = (said(wording.PAUSE_TITLES[p.reason], p.node, p.message, "yellow") for p in view.pauses)
    failures = (said(node.status.capitalize(), node.id, node.error or "", "red") for node in highlights.failures(view))
    notes = (said("Waiting", None, note, "yellow") for note in view.notes)
    return Text("\n").join([*notes, *pauses, *failures])


def _summary(view: RunView) -> Text:
    inputs = [Text.assemble((f"{one_line(name, 40)}  ", "dim"), one_line(value)) for name, value in view.inputs.items()]
    return Text("\n").join([Text(wording.totals(view)), *inputs, *run_text.closing(view)])
