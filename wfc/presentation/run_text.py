"""A run as styled text, for the command and the monitor: its tree, its summary, and the way on."""

import time
from collections.abc import Iterator, Sequence

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from wfc.presentation import highlights, wording
from wfc.presentation.wording import COLOURS, MARKS
from wfc_compiler.text import inert, one_line
from wfc_runtime.service.view import NodeView, RunView

FILES_SHOWN = 20
OUTPUT_LINES_SHOWN = 40


def heading(view: RunView) -> Text:
    outcome = view.summary.outcome
    title = (one_line(view.label, 80), "bold")
    return Text.assemble(title, f"  {view.id}  ", (outcome, COLOURS[outcome]), (f"  {wording.totals(view)}", "dim"))


def tree(view: RunView, nodes: Sequence[NodeView]) -> Iterator[Text]:
    now = time.time()
    names = ["  " * node.depth + f"{MARKS[node.status]} {one_line(node.id, 48)}" for node in nodes]
    abouts = [wording.about(node) for node in nodes]
    name_width, about_width = (max(map(cell_len, column), default=0) for column in (names, abouts))
    for node, name, about in zip(nodes, names, abouts, strict=True):
        details = f"{set_cell_size(about, about_width)}  {wording.elapsed(node, view, now)}"
        if node.usage:
            details += f"  {wording.spent(node.usage)}"
        line = Text.assemble(
            (f"  {set_cell_size(name, name_width)}  {node.status:9}  ", COLOURS[node.status]), (details, "dim")
        )
        line.rstrip()
        yield line


def way_on(view: RunView) -> Iterator[Text]:
    """Why the run stopped, and the commands that go on from there."""
    for node in view.nodes:
        if node.error:
            yield Text.assemble(
                "\n", (f"{wording.place(node.id, node.iterations)} {node.status}: ", "red"), block(node.error)
            )
    yield from (Text(f"\n{block(note)}", "yellow") for note in view.notes)
    for pause in view.pauses:
        who = "paused" if pause.node is None else f"{one_line(pause.node, 60)} is paused"
        yield Text.assemble("\n", (f"{who} ({pause.reason}): ", "yellow"), block(pause.message))
        yield from (Text(f"  {inert(command)}", "bold") for command in pause.commands)
    yield from (Text.assemble("\nTo try again:\n", (f"  {inert(command)}", "bold")) for command in view.next)


def closing(view: RunView) -> Iterator[Text]:
    summary = view.summary
    if last := highlights.result(view):
        lines = inert(str(last.output)[: 500 * OUTPUT_LINES_SHOWN]).strip("\n").split("\n")
        if len(lines) > OUTPUT_LINES_SHOWN or len(str(last.output)) > 500 * OUTPUT_LINES_SHOWN:
            lines[OUTPUT_LINES_SHOWN:] = [f"… `wfc logs {view.id}` has the rest"]
        yield from _section(f"Output of {one_line(last.id, 60)}", lines)
    missing = dict.fromkeys(summary.missing_artifacts, " (missing)")
    yield from _section(
        "Artifacts", [f"{name}: {path}{missing.get(name, '')}" for name, path in view.artifacts.items()]
    )
    verdicts = (
        f"{node}: {seen.value or 'nothing'} in {seen.path} ({'a' if seen.matched else 'no'} match)"
        for node, seen in summary.verdicts.items()
    )
    yield from _section("Verdicts", list(verdicts))
    files = list(summary.changed_files or ())
    if len(files) > FILES_SHOWN:
        files[FILES_SHOWN:] = ["… --json lists more"]
    yield from _section(f"Files written in {view.workspace}", files)
    yield from _section("Caveats", summary.caveats, "yellow")
    yield from way_on(view)


def _section(title: str, lines: Sequence[str], style: str = "bold") -> Iterator[Text]:
    if lines:
        yield Text(f"\n{inert(title)}", style)
        yield from (Text(f"  {block(line)}") for line in lines)


def block(text: str) -> str:
    """Marked down the side, so that an agent's words cannot pass for wfc's."""
    return inert(text).strip("\n").replace("\n", "\n  │ ")
