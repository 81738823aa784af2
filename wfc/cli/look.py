"""The commands that read runs back."""

import asyncio
import sys
import time
from typing import Annotated

import typer
from rich.text import Text

from wfc.cli import report
from wfc.cli.options import Database, Json, RunId
from wfc.cli.output import print_json, print_note, write
from wfc.presentation import transcript, wording
from wfc_compiler.errors import Refusal
from wfc_compiler.text import inert, one_line
from wfc_runtime.core.state import Line
from wfc_runtime.service.runs import Runs

RUNS_SHOWN = 30
MAX_LIMIT = 1_000_000
FOLLOW_SECONDS = 0.2
NODE_HELP = "Only this node and what is in it. ID#2.1 is one iteration, and ID#2.1@3 one attempt."


def list_runs(
    limit: Annotated[
        int | None,
        typer.Option(
            min=0, max=MAX_LIMIT, metavar="N", help=f"How many ({RUNS_SHOWN}, or all with --json); 0 for all."
        ),
    ] = None,
    db: Database = None,
    as_json: Json = False,
) -> None:
    """List runs, newest first.

    \b
    Example:
      wfc list --limit 5
    """
    most = (None if as_json else RUNS_SHOWN) if limit is None else limit or None
    with Runs(db) as runs:
        listings = runs.listing(most and most + 1)
    if as_json:
        return print_json({"runs": listings[:most]})
    if not listings:
        return print_note("No runs yet. `wfc recipes` lists what you can run.")
    rows = (
        Text.assemble(
            f"{run.id}  ",
            (f"{run.status:9}", wording.COLOURS[run.status]),
            (f"  {time.strftime('%Y-%m-%d %H:%M', time.localtime(run.created))}  ", "dim"),
            one_line(run.label, 60),
            (f"  {one_line(run.workspace)}", "dim"),
        )
        for run in listings[:most]
    )
    report.print_text(Text("\n").join(rows))
    if most and len(listings) > most:
        print_note("There are older runs; --limit 0 lists them all.")
    return None


def status(
    run: RunId,
    node: Annotated[str | None, typer.Argument(metavar="NODE", help=NODE_HELP)] = None,
    db: Database = None,
    as_json: Json = False,
) -> None:
    """Show a run's tree and summary, and what it waits for. --json has every iteration, attempt and output.

    \b
    Examples:
      wfc status 3f2a
      wfc status 3f2a review#2.1
    """
    with Runs(db) as runs:
        if node is None:
            report.print_run(runs, run, as_json)
        else:
            report.print_node(runs, run, node, as_json)


def wait(run: RunId, db: Database = None, as_json: Json = False) -> None:
    """Block until a run pauses or ends, then report and exit as `wfc run` would.

    \b
    Example:
      wfc wait "$(wfc run ralph --checklist TODO.md --detach)"
    """
    with Runs(db) as runs:
        listing = asyncio.run(runs.wait(run))
        report.print_run(runs, run, as_json)
    raise typer.Exit(report.EXIT_CODES[listing.status])


def logs(
    run: RunId,
    node: Annotated[str | None, typer.Argument(metavar="NODE", help="Only this node's lines.")] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing until the run rests.")] = False,
    limit: Annotated[
        int, typer.Option(min=0, max=MAX_LIMIT, metavar="N", help="Only the last N entries; 0 for all.")
    ] = 1000,
    db: Database = None,
    as_json: Json = False,
) -> None:
    """Print a run's prompts, messages, tool calls, outputs and notes.

    \b
    Example:
      wfc logs 3f2a implement -f
    """
    if follow and as_json:
        raise Refusal("--json prints one document, so it cannot follow; leave out one of the two", code="usage")
    with Runs(db) as runs:
        before = runs.headline(run)
        lines = runs.log(run, node, last=limit or None)
        if limit and lines and lines[0].number and runs.log(run, node, end=lines[0].number, last=1):
            print_note("Earlier entries are left out; --limit 0 prints them all.")
        if as_json:
            return print_json({"log": lines})
        is_read = _print_lines(lines)
        seen = lines[-1].number + 1 if lines else 0
        while follow and is_read and before.status == "running":
            time.sleep(FOLLOW_SECONDS)
            if (now := runs.headline(run)).lines != before.lines and (lines := runs.log(run, node, start=seen)):
                is_read = _print_lines(lines)
                seen = lines[-1].number + 1
            before = now
    return None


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
