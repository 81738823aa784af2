"""Prints a run, and says which exit code it has."""

import sys

from msgspec.structs import asdict, replace
from rich.console import Console
from rich.text import Text

from wfc.cli.output import print_json_by_item, print_result
from wfc.presentation import highlights, run_text, tree, wording
from wfc_runtime.service.reader import RunReader
from wfc_runtime.service.view import RunView

EXIT_CODES = {"completed": 0, "running": 0, "failed": 1, "paused": 3, "aborted": 4}


def print_run(runs: RunReader, run_id: str, as_json: bool) -> RunView:
    view = runs.view(run_id, history=True, old_outputs=as_json, files=True)
    if as_json:
        _print_view(view)
    else:
        print_text(
            Text("\n").join(
                [run_text.heading(view), *run_text.tree(highlights.overview(view)), *run_text.closing(view)]
            )
        )
    return view


def print_node(runs: RunReader, run_id: str, name: str, as_json: bool) -> None:
    """One node, with all that is in it."""
    view = runs.view(run_id, history=True, old_outputs=as_json, files=as_json)
    ref, node = tree.select(view, name)
    nodes = tree.inside(view, node, ref)
    if as_json:
        wanted = {(each.id, each.iterations) for each in nodes}
        earlier = [each for each in view.earlier_attempts if (each.id, each.iterations) in wanted and each is not node]
        _print_view(replace(view, nodes=nodes, earlier_attempts=earlier))
    else:
        node.output = runs.output(view.id, node.ref)
        rows = run_text.tree(tree.shown(nodes, ref))
        title = Text(f"\n{wording.place(node.id, max(node.iterations, ref.iterations, key=len))}", "bold")
        print_text(Text("\n").join([run_text.heading(view), title, *rows, *run_text.details(view, node, ref)]))


def _print_view(view: RunView) -> None:
    print_json_by_item(asdict(view))


def print_text(text: Text) -> None:
    if sys.stdout.isatty():
        Console(soft_wrap=True).print(text)
    else:
        print_result(text.plain)
