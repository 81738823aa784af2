"""`wfc logs`."""

import sys
import time
from typing import Annotated

import typer

from wfc.cli.options import MAX_LIMIT, Database, Json, Part, RunId
from wfc.cli.output import print_json, print_note, write
from wfc.presentation import transcript, wording
from wfc_compiler.errors import Refusal
from wfc_compiler.text import inert
from wfc_runtime.core.state import Line

FOLLOW_SECONDS = 0.2


def logs(
    run: RunId,
    node: Part = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing until the run rests.")] = False,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Add the agent adapters' own messages.")] = False,
    limit: Annotated[
        int, typer.Option(min=0, max=MAX_LIMIT, metavar="N", help="Only the last N entries; 0 for all.")
    ] = 1000,
    db: Database = None,
    as_json: Json = False,
) -> None:
    """Print a run's prompts, messages, tool calls and their results, edits, outputs and notes.

    \b
    Examples:
      wfc logs 3f2a implement -f
      wfc logs 3f2a review#2.1
    """
    from wfc.presentation import tree
    from wfc_runtime.service.reader import RunReader

    if follow and as_json:
        raise Refusal("--json prints one document, so it cannot follow; leave out one of the two", code="usage")
    with RunReader(db) as runs:
        before = runs.headline(run)
        lines = runs.log(run, node, verbose=verbose, last=limit + 1 if limit else None)
        if limit and len(lines) > limit:
            del lines[0]
            print_note("Earlier entries are left out; --limit 0 prints them all.")
        if node is not None and not lines and not follow:
            tree.select(runs.overview(run), node)  # Refuses an iteration or attempt that there has not been.
        if as_json:
            print_json({"log": lines})
            return
        is_read = _print_lines(lines)
        seen = lines[-1].number + 1 if lines else 0
        while follow and is_read and before.status == "running":
            time.sleep(FOLLOW_SECONDS)
            now = runs.headline(run)
            if now.lines != before.lines and (lines := runs.log(run, node, verbose=verbose, start=seen)):
                is_read = _print_lines(lines)
                seen = lines[-1].number + 1
            before = now


def _print_lines(lines: list[Line]) -> bool:
    """Whether anything still reads them."""
    return write(sys.stdout, "".join(f"{inert(_entry(line))}\n" for line in transcript.passages(lines)))


def _entry(line: Line) -> str:
    head = wording.stamp(line)
    text = line.text.strip("\n")
    if line.kind != "status":
        head += f" {line.kind}:"
    # Indented, so that what an agent says cannot pass for a line of the log.
    return f"{head}\n    " + text.replace("\n", "\n    ") if "\n" in text else f"{head} {text}"
