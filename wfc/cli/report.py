"""Prints a run, and says which exit code it has."""

import sys

from rich.console import Console
from rich.text import Text

from wfc.cli.output import print_json, print_result
from wfc.presentation.run_text import closing, heading, tree
from wfc_runtime.service.runs import Runs
from wfc_runtime.service.view import RunView

EXIT_CODES = {"completed": 0, "running": 0, "failed": 1, "paused": 3, "aborted": 4}


def print_run(runs: Runs, run_id: str, as_json: bool) -> RunView:
    view = runs.view(run_id, history=as_json, files=True)
    if as_json:
        print_json(view)
    else:
        print_text(Text("\n").join([heading(view), *tree(view, view.nodes), *closing(view)]))
    return view


def print_text(text: Text) -> None:
    if sys.stdout.isatty():
        Console(soft_wrap=True).print(text)
    else:
        print_result(text.plain)
