"""What is laid over the monitor: a question before a control, and a whole log."""

import textwrap
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Footer, Input, Log, Static

from wfc_compiler.text import inert


class Confirm(ModalScreen[int | None]):
    """Gives 1 for yes, or with `counted` the number typed; None for no."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("y", "dismiss(1)"), Binding("n,escape", "dismiss(None)")]

    def __init__(self, question: str, detail: str, *, counted: bool = False) -> None:
        super().__init__()
        self._question, self._detail, self._counted = question, detail, counted

    def compose(self) -> ComposeResult:
        with Vertical():
            yield Static(Text(inert(self._question), "bold"))
            with VerticalScroll(can_focus=not self._counted):
                yield Static(Text(inert(self._detail)))
            if self._counted:
                yield Input("1", restrict=r"([1-9][0-9]{0,2})?", compact=True)
            yield Static("[b]enter[/] extend   [b]esc[/] back" if self._counted else "[b]y[/] yes   [b]n[/] no")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if event.value:
            self.dismiss(int(event.value))


class WholeLog(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q,l", "dismiss", "Back")]

    def __init__(self, text: str) -> None:
        super().__init__()
        self._text = text

    def compose(self) -> ComposeResult:
        yield Log()
        yield Footer(compact=True)

    def on_mount(self) -> None:
        # `Log` draws only what is in sight, however long it is, but does not wrap.
        wrapper = textwrap.TextWrapper(self.app.size.width - 3, subsequent_indent="    ", break_on_hyphens=False)
        lines = (line if len(line) <= wrapper.width else wrapper.fill(line) for line in self._text.splitlines())
        self.query_one(Log).write("\n".join(lines))
