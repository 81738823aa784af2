"""What is laid over the monitor: a question before a control, and a long text."""

import textwrap
from collections.abc import Mapping
from typing import ClassVar, Generic, TypeVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Footer, Input, Static

from wfc.monitor.rows import Rows
from wfc_compiler.text import inert

T = TypeVar("T")


class Choose(ModalScreen[T | None], Generic[T]):
    """Shows `detail` whole. `choices` has a label and a value for each key; `n` and Escape give None."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("n,escape", "dismiss(None)")]

    def __init__(self, question: str, detail: Text, choices: Mapping[str, tuple[str, T]]) -> None:
        super().__init__(classes="dialog")
        self._question, self._detail, self._choices = question, detail, choices

    def compose(self) -> ComposeResult:
        labels = {key: label for key, (label, _) in self._choices.items()} | {"n": "Go back"}
        with Vertical():
            yield Static(Text(inert(self._question), "bold"))
            yield VerticalScroll(Static(self._detail))
            yield Static(Text("\n").join(Text.assemble((key, "bold"), f"  {inert(labels[key])}") for key in labels))

    def on_key(self, event: events.Key) -> None:
        if choice := self._choices.get(event.character or ""):
            event.stop()
            self.dismiss(choice[1])


class Ask(ModalScreen[str | None]):
    """Gives the line that was typed, or None for Escape."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss(None)")]

    def __init__(self, question: str, value: str = "", pattern: str | None = None) -> None:
        super().__init__(classes="dialog")
        self._question, self._input = question, Input(value, restrict=pattern, compact=True)

    def compose(self) -> ComposeResult:
        with Vertical():
            yield Static(Text(inert(self._question), "bold"))
            yield self._input
            yield Static("[b]enter[/] go on   [b]esc[/] go back")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value)


class Pager(ModalScreen[None]):
    """A text of any length, as lines with a style each."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "dismiss", "Back")]

    def __init__(self, lines: list[tuple[str, str]], *, at_end: bool = False) -> None:
        super().__init__()
        self._lines, self._at_end = lines, at_end
        self._rows: Rows[tuple[str, str]] = Rows(lambda line, _: Text(f" {line[0]}", line[1]), "lines")

    def compose(self) -> ComposeResult:
        yield self._rows
        yield Footer(compact=True)

    def on_mount(self) -> None:
        wrapper = textwrap.TextWrapper(self.app.size.width - 3, subsequent_indent="    ", break_on_hyphens=False)
        rows: list[tuple[str, str]] = []
        for text, style in self._lines:
            line = inert(text).expandtabs(4)
            rows += [(part, style) for part in ([line] if len(line) <= wrapper.width else wrapper.wrap(line))]
        self._rows.show(rows, max(len(rows) - 1, 0) if self._at_end else 0)
