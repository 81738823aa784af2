"""`wfc list`."""

import time
from typing import Annotated

import typer
from msgspec.structs import replace
from rich.text import Text

from wfc.cli.options import MAX_LIMIT, Database, Json
from wfc.cli.output import print_json, print_note
from wfc.presentation import listing, wording
from wfc_compiler.text import one_line
from wfc_runtime.store.listing import Listing

RUNS_SHOWN = 30


def list_runs(
    recipe: Annotated[str | None, typer.Option(metavar="NAME", help="Only this recipe's runs.")] = None,
    search: Annotated[
        str, typer.Option(metavar="WORDS", help="Only runs with these in their inputs, label, id or folder.")
    ] = "",
    limit: Annotated[
        int | None,
        typer.Option(
            min=0, max=MAX_LIMIT, metavar="N", help=f"How many ({RUNS_SHOWN}, or all with --json); 0 for all."
        ),
    ] = None,
    db: Database = None,
    as_json: Json = False,
) -> None:
    """List runs: first those that wait for you, with why, and then the newest. --json is newest first throughout.

    \b
    Example:
      wfc list --recipe goal --search checkout
    """
    from wfc.cli import report
    from wfc_runtime.service.reader import RunReader

    most = (None if as_json else RUNS_SHOWN) if limit is None else limit or None
    with RunReader(db) as runs:
        newest = runs.listing(most and most + 1, recipe=recipe, search=search)
        if as_json:
            print_json({"runs": [replace(run, seconds=listing.seconds(run)) for run in newest[:most]]})
            return
        unfinished = runs.listing(recipe=recipe, search=search, unfinished=True)
    found = {run.id: run for run in (*newest, *unfinished)}
    listings = listing.by_urgency(found.values())
    if not listings:
        print_note("No run matches." if recipe or search else "No runs yet. `wfc recipes` lists what you can run.")
        return
    report.print_text(Text("\n").join(_row(run) for run in listings[:most]))
    if most and len(listings) > most:
        print_note("There are older runs; --limit 0 lists them all.")


def _row(run: Listing) -> Text:
    colour = wording.COLOURS[listing.tone(run)]
    figures = f"{wording.duration(listing.seconds(run)):>7}  {wording.dollars(run.cost) if run.cost else '':>7}"
    return Text.assemble(
        f"{run.id}  ",
        (f"{listing.standing(run):9}", colour),
        (f"  {time.strftime('%Y-%m-%d %H:%M', time.localtime(run.created))}  {figures}  ", "dim"),
        one_line(run.label, 60),
        ("  (with caveats)" if run.outcome != run.status else "", colour),
        (f"  {one_line(run.workspace)}", "dim"),
        (f"\n  {listing.reason(run)}" if run.pauses else "", colour),
    )
