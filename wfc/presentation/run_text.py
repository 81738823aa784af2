"""A run as styled text, for the command and the monitor: its tree, its summary, and the way on."""

import shlex
from collections.abc import Iterator, Sequence

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from wfc.presentation import highlights, node_wording, wording
from wfc.presentation.tree import attempts
from wfc.presentation.wording import COLOURS, MARKS
from wfc_compiler.text import inert, one_line
from wfc_runtime.core.node_ref import NodeRef
from wfc_runtime.messages import Access, Answer
from wfc_runtime.service.node_view import IterationView, NodeView
from wfc_runtime.service.view import RunView

FILES_SHOWN = 20
ITERATIONS_SHOWN = 50
OUTPUT_LINES_SHOWN = 40


def heading(view: RunView) -> Text:
    outcome = "pausing" if view.pausing else view.summary.outcome
    status = (outcome, COLOURS[view.summary.outcome])
    facts = wording.totals(view) + (f", a rerun of {view.rerun_of}" if view.rerun_of else "")
    return Text.assemble((one_line(view.label, 80), "bold"), f"  {view.id}  ", status, (f"  {facts}", "dim"))


def tree(nodes: Sequence[NodeView]) -> Iterator[Text]:
    top = min((node.depth for node in nodes), default=0)
    return _table(
        [("  " * (node.depth - top), one_line(node.id, 48), node_wording.in_a_row(node), node) for node in nodes]
    )


def iterations(loop: NodeView, wanted: Sequence[IterationView]) -> Iterator[Text]:
    shown = highlights.notable(wanted, ITERATIONS_SHOWN)
    names = (wording.place(loop.id, (*loop.iterations, each.number)) for each in shown)
    rows = _table([("", name, one_line(each.item or "", 40), each) for name, each in zip(names, shown, strict=True)])
    for row, each in zip(rows, shown, strict=True):
        yield row + Text(f"  {one_line(each.error)}", "red") if each.error else row
    if more := len(wanted) - len(shown):
        yield Text(f"  … and {more:,} more; --json has them all", "dim")


def details(view: RunView, node: NodeView, ref: NodeRef) -> Iterator[Text]:
    """What there is to say of one node beyond its row."""
    if asked := [each for each in node.by_iteration if ref.covers((*node.iterations, each.number))]:
        yield from (Text("\nItems" if node.type == "forEach" else "\nIterations", "bold"), *iterations(node, asked))
    if len(tries := attempts(view, node)) > 1:
        yield Text("\nAttempts", "bold")
        place = wording.place(node.id, node.iterations)
        yield from _table([("", f"{place}@{each.attempt}", one_line(each.error or "", 60), each) for each in tries])
    for title, text in (("Only when", node.when), ("Command", node.command), ("Asked", node.message)):
        yield from _section(title, [text] if text else [])
    yield from _section("Comment", [node.comment] if node.comment else [])
    yield from _section("Result", wording.excerpt(node_wording.result(node), 20_000).splitlines())
    yield from _section("Error", [node.error] if node.error else [], "red")
    yield from _output(view, node, "Output")


def _table(rows: Sequence[tuple[str, str, str, NodeView | IterationView]]) -> Iterator[Text]:
    """Each row has an indent, a name, a few words, and what has the status and the figures."""
    names = [f"{indent}{MARKS[node_wording.outcome(part)]} {name}" for indent, name, _, part in rows]
    name_width = max(map(cell_len, names), default=0)
    words_width = max((cell_len(words) for _, _, words, _ in rows), default=0)
    for name, (_, _, words, part) in zip(names, rows, strict=True):
        figures = f"{set_cell_size(words, words_width)}  {wording.elapsed(part):>7}  {wording.spent(part.usage)}"
        colour = COLOURS[node_wording.outcome(part)]
        line = Text.assemble((f"  {set_cell_size(name, name_width)}  {part.status:9}  ", colour), (figures, "dim"))
        line.rstrip()
        yield line


def way_on(view: RunView) -> Iterator[Text]:
    """Why the run stopped, and the commands that go on from there."""
    if view.summary.cancelled:
        yield Text(f"\n{wording.cancellation(view.summary.cancelled)}", "magenta")
    for node in highlights.overview(view):
        if node.error:
            title = f"{wording.place(node.id, node.iterations)} {node.status}: "
            yield Text.assemble("\n", (title, "red"), block(node.error))
    yield from (Text(f"\n{block(note)}", "yellow") for note in view.notes)
    for pause in view.pauses:
        who = "paused" if pause.node is None else f"{wording.place(pause.node, pause.iterations)} is paused"
        yield Text.assemble("\n", (f"{who} ({pause.reason}): ", "yellow"), block(pause.message))
        if pause.access:
            yield from _request(pause.access)
        if pause.diff:
            yield Text(inert(f"  To see the changes: {pause.diff.command}"), "dim")
        yield from (Text(f"  {inert(command)}", "bold") for command in pause.commands)
    if view.next:
        yield Text("\nTo try again:")
        yield from (Text(f"  {inert(command)}", "bold") for command in view.next)


def _request(access: Access) -> Iterator[Text]:
    """What a person must see before they allow it, and what their answer would cover."""
    if detail := access.diff or access.arguments:
        yield Text(f"  │ {block(detail)}")
    yield Text(inert(f"  `allow` covers {Answer(access, True).coverage()}."), "dim")
    if access.prefixes:
        yield Text(inert(f"  `--prefix` covers {Answer(access, True, 'prefix').coverage()}."), "dim")


def closing(view: RunView) -> Iterator[Text]:
    summary = view.summary
    for loop in highlights.item_lists(view):
        yield Text(f"\nItems of {wording.place(loop.id, loop.iterations)}", "bold")
        yield from iterations(loop, loop.by_iteration)
    if last := highlights.result(view):
        yield from _output(view, last, f"Output of {wording.place(last.id, last.iterations)}")
    missing = dict.fromkeys(summary.missing_artifacts, " (missing)")
    yield from _section(
        "Artifacts", [f"{name}: {path}{missing.get(name, '')}" for name, path in view.artifacts.items()]
    )
    yield from _section("Done by", [f"{name}: {', '.join(steps)}" for name, steps in wording.done_by(summary).items()])
    yield from _section("Verdicts", [f"{node}: {seen}" for node, seen in summary.verdicts.items()])
    files = [f"{summary.changes.get(path, ''):<8}  {path}".lstrip() for path in summary.changed_files or ()]
    if len(files) > FILES_SHOWN:
        files[FILES_SHOWN:] = [f"… and more: wfc diff {view.id} --stat"]
    yield from _section(f"Files changed in {view.workspace}", [*files, *summary.file_notes])
    if view.apply and files and view.status != "running":
        yield Text(inert(f"  To bring them into your own folder: {view.apply}"), "dim")
    yield from _section("Blocked by the sandbox", [*map(wording.blocked, summary.blocked)])
    yield from _section("Caveats", summary.caveats, "yellow")
    yield from _section("Revisions", summary.revisions, "yellow")
    yield from way_on(view)


def _output(view: RunView, node: NodeView, title: str) -> Iterator[Text]:
    output, size = node.output or "", 500 * OUTPUT_LINES_SHOWN
    lines = inert(output[:size]).strip("\n").split("\n") if output else []
    if len(lines) > OUTPUT_LINES_SHOWN or len(output) > size:
        lines[OUTPUT_LINES_SHOWN:] = [f"… `wfc logs {view.id} {shlex.quote(str(node.ref))}` has the rest"]
    return _section(title, lines)


def _section(title: str, lines: Sequence[str], style: str = "bold") -> Iterator[Text]:
    if lines:
        yield Text(f"\n{inert(title)}", style)
        yield from (Text(f"  {block(line)}") for line in lines)


def block(text: str) -> str:
    """Marked down the side, so that an agent's words cannot pass for wfc's."""
    return inert(text).strip("\n").replace("\n", "\n  │ ")
