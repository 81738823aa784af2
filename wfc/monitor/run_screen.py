"""One run: its tree, the selected node's transcript, and the controls."""

import contextlib
import time
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.screen import Screen
from textual.widgets import Footer, Static

from wfc.monitor.composer import Composer
from wfc.monitor.confirming import confirm
from wfc.monitor.dialogs import Ask, Pager
from wfc.monitor.files import offer_going_back, show_diff
from wfc.monitor.node_tree import NodeTree
from wfc.monitor.notices import Notices
from wfc.monitor.transcript import LINES_FETCHED, Transcript
from wfc.presentation import highlights, run_text, tree, wording
from wfc.presentation.going_back import GoingBack, Way, ways_for
from wfc.presentation.offers import Acceptance, Offer, accept, offers_for
from wfc.presentation.transcript import as_text
from wfc_compiler.errors import Refusal
from wfc_compiler.text import inert, one_line
from wfc_runtime.core.node_ref import NodeRef
from wfc_runtime.core.state import Line
from wfc_runtime.service.node_view import NodeView
from wfc_runtime.service.runs import Runs
from wfc_runtime.service.view import RunView
from wfc_runtime.store.listing import Listing

POLL_SECONDS = 0.1
SHARING_A_KEY = (("allow", "approve"), ("deny", "reject"))


class RunScreen(Screen[None]):
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (130, "wide")]  # noqa: RUF012
    AUTO_FOCUS = "#tree"
    # `check_action` hides those that do not fit the run as it stands.
    BINDINGS: ClassVar[list[BindingType]] = [
        # With priority it acts before the next key is read, so a fast typist's first letters are not taken as controls.
        Binding("enter", "write", "Message", priority=True),
        Binding("a", "offer('allow')", "Allow"),
        Binding("A", "offer('always')", "Allow for this run", show=False),
        Binding("d", "offer('deny')", "Deny"),
        Binding("a", "offer('approve')", "Approve"),
        Binding("d", "offer('reject')", "Reject"),
        Binding("m", "offer('keep_workspace')", "Merge"),
        Binding("p", "offer('pause')", "Pause"),
        Binding("r", "offer('resume')", "Resume"),
        Binding("t", "offer('retry')", "Retry"),
        Binding("T", "retry_node", "Retry this node", show=False),
        Binding("e", "offer('extend')", "Extend"),
        Binding("c", "offer('complete')", "Complete loop"),
        Binding("ctrl+x", "offer('cancel')", "Cancel", priority=True),
        Binding("f", "follow", "Follow"),
        Binding("[", "neighbour(False)", "Earlier iteration or attempt", show=False),
        Binding("]", "neighbour(True)", "Later iteration or attempt", show=False),
        Binding("l", "log", "The whole log", show=False),
        Binding("D", "diff", "Diff"),
        Binding("u", "go_back('undo')", "Undo", show=False),
        Binding("R", "go_back('rerun')", "Rerun"),
        Binding("b", "go_back('apply')", "Apply"),
        Binding("U", "go_back('redo')", "Redo", show=False),
        Binding("v", "toggle_verbose", "Adapter's log", show=False),
        Binding("g", "go_to", "Go to a node", show=False),
        Binding("question_mark", "list_keys", "Keys"),
        Binding("escape", "back", "Back"),
    ]

    def __init__(self, runs: Runs, run_id: str) -> None:
        super().__init__()
        self._runs = runs
        self._headline: Listing | None = runs.headline(run_id)
        self._view = runs.overview(run_id)
        self._offers: list[Offer] = []
        self._following = True  # The cursor goes where the run is, until a person moves it.
        self._verbose = False
        self._second = 0
        self._tree = NodeTree()
        self._transcript = Transcript()
        self._notices = Notices()
        self._composer = Composer()

    def compose(self) -> ComposeResult:
        yield Static(id="heading")
        with Container(id="panes"):
            yield self._tree
            yield self._transcript
        yield self._notices
        yield self._composer
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self._show()
        self.set_interval(POLL_SECONDS, self._poll)

    def on_rows_moved(self) -> None:
        self._following = False
        self._show_selection()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        match action, parameters:
            case "offer", (str(kind),):
                return self._offer_of(kind) is not None
            case "retry_node", _:
                return self._for_selection("retry") is not None
            case "write", _:
                return self._composer.offer is not None
            case "go_back", (way,):
                return way in ways_for(self._view)
            case "follow", _:
                return not self._following
            case "neighbour", (bool(later),):
                return self._neighbour(later) is not None
        return True

    def action_offer(self, kind: str) -> None:
        if offer := self._offer_of(kind):
            self._confirm(offer)

    def action_retry_node(self) -> None:
        if offer := self._for_selection("retry"):
            self._confirm(offer)

    def action_write(self) -> None:
        if self.focused is not self._composer:
            self.set_focus(self._composer)
        elif offer := self._composer.offer:
            self._accept(Acceptance(offer.key, text=self._composer.text))

    def action_follow(self) -> None:
        self._following = True
        self._show()

    def action_neighbour(self, later: bool) -> None:
        if node := self._neighbour(later):
            self._select(node.ref)

    @work
    async def action_go_to(self) -> None:
        if text := await self.app.push_screen_wait(Ask("Which node? Such as review, review#2.1 or review#2.1@2")):
            try:
                self._select(tree.select(self._view, text)[0])
            except Refusal as refusal:
                self._refuse(str(refusal))

    def action_list_keys(self) -> None:
        """The footer has no room for them all."""
        bindings = (each.binding for each in self.active_bindings.values() if each.node is self)
        self.app.push_screen(
            Pager([(f"{self.app.get_key_display(each):4} {each.description}", "") for each in bindings])
        )

    def action_log(self) -> None:
        lines = as_text(self._log()).splitlines()
        self.app.push_screen(Pager([(line, "" if line.startswith(" ") else "bold") for line in lines], at_end=True))

    @work(exclusive=True, group="files")
    async def action_diff(self) -> None:
        ref = self._tree.focused_ref
        # A node that waits has changed nothing itself, so its pause says whose changes matter.
        about = (pause.diff.node for pause in self._view.pauses if pause.diff and pause.ref == ref)
        try:
            await show_diff(self.app, self._runs, self._view.id, next(about, str(ref) if ref else None))
        except Refusal as refusal:
            self._refuse(str(refusal))

    @work
    async def action_go_back(self, way: Way) -> None:
        ref = self._tree.focused_ref
        node = str(NodeRef(ref.id, ref.iterations)) if ref and way != "apply" else ""
        try:
            done = await offer_going_back(self.app, self._runs, self._view.id, GoingBack(way, node))
        except Refusal as refusal:
            self._refuse(str(refusal))
            return
        if done:
            message, run_id = done
            self.notify(message, timeout=3)
            if run_id != self._view.id:
                self.app.switch_screen(RunScreen(self._runs, run_id))

    def action_toggle_verbose(self) -> None:
        self._verbose = not self._verbose
        self._transcript.show_lines([], has_earlier=False)
        self._show_selection()

    def action_back(self) -> None:
        if self.focused is not self._composer and not (self._composer.is_stale and self._composer.text):
            self.dismiss()
            return
        if self._composer.is_stale:
            self._composer.clear()
        self.set_focus(self._tree)
        self._show()

    @work
    async def _confirm(self, offer: Offer) -> None:
        if given := await confirm(self.app, self._runs, self._view.id, offer, self._offers):
            self._accept(given)

    @work
    async def _accept(self, given: Acceptance) -> None:
        try:
            done = await accept(self._runs, self._view.id, given, "in the monitor")
        except Refusal as refusal:
            self._refuse(str(refusal))
            return
        self.notify(done, timeout=3, markup=False)
        if self._composer.offer and self._composer.offer.key == given.offer:
            self._composer.clear()
            self.set_focus(self._tree)
        self._poll()
        self.action_follow()

    def _refuse(self, message: str) -> None:
        self.notify(inert(message), severity="error", markup=False)

    def _poll(self) -> None:
        try:
            headline = self._runs.headline(self._view.id)
            second = int(time.time()) if headline.status == "running" else 0  # It shows times.
            if (headline, second) != (self._headline, self._second):
                self._headline, self._second = headline, second
                self._view = self._runs.overview(headline.id)
                self._show()
        except Refusal as refusal:
            self._headline, self._offers = None, []
            self._notices.show(Text(inert(str(refusal)), "red"))
            self.refresh_bindings()

    def _select(self, ref: NodeRef) -> None:
        self._following = False
        self._tree.show_run(self._view, ref)
        self._show_selection()

    def _show(self) -> None:
        view, chosen = self._view, self._tree.focused_ref
        self._offers = offers_for(view)
        if self._following and not self._composer.is_in_use:
            centre = highlights.centre(view)
            chosen = centre.ref if centre and view.status != "completed" else None
        self._tree.show_run(view, chosen)
        self.query_one("#heading", Static).update(run_text.heading(view))
        self._show_selection()

    def _show_selection(self) -> None:
        node = self._tree.selected
        if node and not node.is_leaf:
            self._transcript.border_title = Text(one_line(str(node.ref)))
            details = run_text.details(self._view, node, node.ref)
            self._transcript.show_summary(Text("\n").join([*run_text.tree([node]), *details]))
        elif node:
            self._transcript.border_title = Text(one_line(str(node.ref)))
            lines = self._transcript_of(node)
            self._transcript.show_lines(lines[-LINES_FETCHED:], has_earlier=len(lines) > LINES_FETCHED)
        else:
            self._transcript.border_title = "Summary"
            self._transcript.show_summary(_summary(self._view))
        if self._headline:
            self._notices.show_run(self._view, node)
        self._composer.address(self._for_selection("reply", "steer"), self._offers, len(node.queued) if node else 0)
        self.refresh_bindings()

    def _transcript_of(self, node: NodeView) -> list[Line]:
        # The run may have been deleted or revised just now, which the next poll shows.
        with contextlib.suppress(Refusal):
            return self._runs.transcript(self._view.id, node.ref, verbose=self._verbose, last=LINES_FETCHED + 1)
        return []

    def _log(self) -> list[Line]:
        ref = self._tree.focused_ref
        with contextlib.suppress(Refusal):
            return self._runs.log(self._view.id, str(ref) if ref else None, verbose=self._verbose)
        return []

    def _neighbour(self, later: bool) -> NodeView | None:
        node = self._tree.selected
        return tree.neighbour(self._view, node, later=later) if node else None

    def _offer_of(self, kind: str) -> Offer | None:
        """The selected node's comes first, except that a plain retry is the whole run's."""
        kinds = next((shared for shared in SHARING_A_KEY if kind in shared), (kind,))
        own = None if kind == "retry" else self._for_selection(*kinds)
        offer = own or next((each for each in self._offers if each.kind in kinds), None)
        return offer if offer and offer.kind == kind else None

    def _for_selection(self, *kinds: str) -> Offer | None:
        node = self._tree.selected
        return next((o for o in self._offers if o.kind in kinds and node and o.ref == node.ref), None)


def _summary(view: RunView) -> Text:
    given = wording.inputs(view).items()
    inputs = [Text.assemble((f"{one_line(name, 40)}  ", "dim"), one_line(value)) for name, value in given]
    return Text("\n").join([Text(wording.totals(view)), *inputs, *run_text.closing(view)])
