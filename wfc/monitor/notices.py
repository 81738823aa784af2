"""The pane that says why a run waits or has failed."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.widgets import Static

from wfc.presentation import highlights, wording
from wfc_compiler.text import inert, one_line
from wfc_runtime.service.view import RunView

CHARACTERS_SHOWN = 4000


class Notices(VerticalScroll):
    def __init__(self) -> None:
        super().__init__()
        self._static = Static()
        self._shown = Text()

    def compose(self) -> ComposeResult:
        yield self._static

    def show_run(self, view: RunView, selected: str | None) -> None:
        """The selected node's comes last, where a pane that is too small for them all stands."""
        notices: list[tuple[str | None, Text]] = [(None, _notice("Waiting", None, n, "yellow")) for n in view.notes]
        for pause in view.pauses:
            notices.append(
                (pause.node, _notice(wording.PAUSE_TITLES[pause.reason], pause.node, pause.message, "yellow"))
            )
        for node in highlights.failures(view):
            notices.append((node.id, _notice(node.status.capitalize(), node.id, node.error or "", "red")))
        notices.sort(key=lambda each: each[0] == selected)
        self.show(Text("\n").join(text for _, text in notices))

    def show(self, text: Text) -> None:
        self.display = bool(text)
        if text != self._shown:
            self._shown = text
            self._static.update(text)
            self.anchor()  # A long message ends with its question.


def _notice(title: str, node: str | None, words: str, colour: str) -> Text:
    where = "" if node is None else f" · {one_line(node, 60)}"
    body = inert(wording.excerpt(words, CHARACTERS_SHOWN)).strip("\n")
    return Text.assemble((f"{title}{where}", f"bold {colour}"), "\n", body)
