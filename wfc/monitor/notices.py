"""The pane that says why a run waits or has failed."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.widgets import Static

from wfc.presentation import highlights, wording
from wfc_compiler.text import inert
from wfc_compiler.values.types import as_text
from wfc_runtime.core.node_ref import NodeRef
from wfc_runtime.service.node_view import NodeView
from wfc_runtime.service.view import RunView

CHARACTERS_SHOWN = 4000


class Notices(VerticalScroll):
    def __init__(self) -> None:
        super().__init__()
        self._static = Static()
        self._shown = Text()

    def compose(self) -> ComposeResult:
        yield self._static

    def show_run(self, view: RunView, selected: NodeView | None) -> None:
        """The selected node's comes last, where a pane that is too small for them all stands."""
        notices: list[tuple[NodeRef | None, str, str, str]] = [(None, "Waiting", note, "yellow") for note in view.notes]
        if view.summary.cancelled:
            notices.append((None, wording.cancellation(view.summary.cancelled), "", "magenta"))
        notices += [(pause.ref, wording.PAUSE_TITLES[pause.reason], pause.message, "yellow") for pause in view.pauses]
        notices += [(node.ref, node.status.capitalize(), node.error or "", "red") for node in highlights.failures(view)]
        if selected:
            if selected.result is not None:
                notices.append((selected.ref, "Result", as_text(selected.result), "green"))
            notices.sort(key=lambda notice: notice[0] == selected.ref)
        self.show(Text("\n").join(_notice(*notice) for notice in notices))

    def show(self, text: Text) -> None:
        self.display = bool(text)
        if text != self._shown:
            self._shown = text
            self._static.update(text)
            self.anchor()  # A long message ends with its question.


def _notice(ref: NodeRef | None, title: str, words: str, colour: str) -> Text:
    where = "" if ref is None else f" · {wording.place(ref.id, ref.iterations)}"
    body = inert(wording.excerpt(words, CHARACTERS_SHOWN)).strip("\n")
    return Text.assemble((f"{title}{where}", f"bold {colour}"), f"\n{body}" if body else "")
