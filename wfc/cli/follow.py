"""Drives a run in the foreground, for every command that can set one moving."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from typing import NoReturn

import typer

from wfc.cli import report
from wfc.cli.output import print_note, print_result
from wfc.presentation import run_text, wording
from wfc_compiler.text import one_line
from wfc_runtime.engine.journal import StoreError
from wfc_runtime.engine.subscriptions import Update
from wfc_runtime.service.runs import Runs
from wfc_runtime.system.signals import first_of, stop_requested

Begin = Callable[[Runs], Awaitable[str]]


def drive(db: str | None, begin: Begin, *, detach: bool, as_json: bool) -> NoReturn:
    """Call `begin`, which sets a run moving and returns its id; follow the run; report; and exit as it ended."""
    raise typer.Exit(asyncio.run(_drive(db, begin, detach, as_json)))


async def _drive(db: str | None, begin: Begin, detach: bool, as_json: bool) -> int:
    async with Runs(db) as runs:
        follow: Callable[[str], Awaitable[None]] = runs.rest
        if sys.stderr.isatty() and not detach:
            from wfc.cli.terminal import Terminal

            follow = Terminal(runs).follow
        elif not detach:
            runs.subscribe(_print_progress)
        stop = stop_requested()
        kept: dict[str, bool] = {}  # Whether the run stayed with this process at its last commit here.
        runs.subscribe(lambda update: kept.update({update.run.id: not update.handed_over}))
        run_id = await begin(runs)
        if detach or not kept.get(run_id):
            return _report_handed_over(runs, run_id, detach, as_json)
        try:
            await first_of(follow(run_id), stop.wait())
            await runs.interrupt()
        except StoreError as error:
            print_note(f"error: {error}\nThe run stands as last committed. To go on: wfc resume {run_id}{runs.flags}")
            return report.EXIT_CODES["paused"]
        view = report.print_run(runs, run_id, as_json)
        if as_json and (hints := "\n".join(line.plain for line in run_text.way_on(view))):
            print_note(hints)
        return report.EXIT_CODES[view.status]


def _report_handed_over(runs: Runs, run_id: str, detach: bool, as_json: bool) -> int:
    if as_json:
        report.print_run(runs, run_id, as_json)
    elif detach:
        print_result(run_id)
    driver = runs.view(run_id).notes or [
        "The run goes on in the background." if detach else "Another process drives the run."
    ]
    print_note("\n".join([*driver, f"To follow it: wfc wait {run_id}{runs.flags}"]))
    return 0


def _print_progress(update: Update) -> None:
    progress = [
        f"{wording.stamp(line)} {one_line(line.text, 500)}" for line in update.events if line.kind in ("status", "note")
    ]
    if update.events and update.events[0].number == 0:
        progress.insert(0, f"Started run {update.run.id}")
    if progress:
        print_note("\n".join(progress))
