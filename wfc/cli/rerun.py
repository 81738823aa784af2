"""`wfc rerun`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from msgspec.structs import replace

from wfc.cli import options as common
from wfc.cli import run_options as flags
from wfc.cli.changes import DryRun, From
from wfc.cli.inputs import InputFiles
from wfc.cli.output import at_terminal, print_json, print_note, print_result
from wfc_compiler.errors import Refusal


def rerun(
    ctx: typer.Context,
    words: Annotated[list[str], typer.Argument(metavar="RUN [RECIPE]", help="The old run, and any other recipe.")],
    start: From = None,
    dry_run: DryRun = False,
    inputs: flags.Inputs = None,
    input_files: InputFiles = None,
    backend: flags.Backend = None,
    model: flags.Model = None,
    effort: flags.Effort = None,
    label: flags.Label = None,
    detach: flags.Detach = False,
    worktree: flags.Worktree = False,
    allow: flags.Allow = None,
    allow_all: flags.AllowAll = False,
    on_ask: Annotated[Literal["pause", "deny"] | None, flags.ON_ASK] = None,
    accept_stale_files: flags.AcceptStaleFiles = False,
    turn_timeout: flags.TurnTimeout = None,
    max_parallel: flags.MaxParallel = None,
    max_turns: flags.MaxTurns = None,
    max_time: flags.MaxTime = None,
    max_tokens: flags.MaxTokens = None,
    max_cost: flags.MaxCost = None,
    workspace: Annotated[
        Path | None,
        typer.Option(metavar="DIR", exists=True, file_okay=False, resolve_path=True, help="If the project has moved."),
    ] = None,
    add_dirs: common.AddDirs = None,
    trust: common.Trust = False,
    db: common.Database = None,
    as_json: common.Json = False,
) -> None:
    """Start a new run that reuses an old one's work, up to the first step that would now differ.

    It reads the recipe, the agents and wfc.toml as they are now, and takes the old inputs and flags unless given
    others. The files go back to how they were before that step. It exits as `wfc run` does.

    \b
    Example:
      wfc rerun 3f2a --dry-run
    """
    import asyncio

    from wfc.cli import follow, launch_form
    from wfc.presentation.rerun import rerun_lines
    from wfc_runtime.agents.agent_set import Choices
    from wfc_runtime.service.going_back import require_at_rest
    from wfc_runtime.service.launch import Options
    from wfc_runtime.service.rerun.relaunch import RerunRequest, relaunch_of
    from wfc_runtime.service.rerun.service import plan_rerun
    from wfc_runtime.service.runs import Runs

    if "-h" in (words[0], words[-1]) and len(words) <= 2:
        print_result(ctx.get_help())
        raise typer.Exit
    names, given = flags.split_words(words, inputs or [], input_files or [])
    if len(names) not in (1, 2):
        raise Refusal("name one run, and at most one recipe; put quotes round a value that has spaces", code="usage")
    choices = Choices(backend, model, effort, tuple(allow or ()), allow_all)
    options = Options(given, choices, flags.limit_changes(ctx), label, accept_stale_files, worktree, trust)
    request = RerunRequest(names[1] if len(names) == 2 else None, start, options, workspace, add_dirs or (), on_ask)
    with Runs(db) as runs:
        old = require_at_rest(runs, names[0])
    target, project, options = relaunch_of(old, request)
    for note in target.notes:
        print_note(f"warning: {note}")
    if at_terminal():
        options = replace(options, inputs=launch_form.ask_inputs(target.plan.recipe, dict(options.inputs)))
    fresh = launch_form.prepare_with_questions(target, project, options)
    if dry_run:
        with Runs(db) as runs:
            preview = asyncio.run(plan_rerun(runs, old, fresh, request)).preview
        if as_json:
            print_json(preview)
        else:
            print_result("\n".join(rerun_lines(preview)))
        return

    async def begin(runs: Runs) -> str:
        planned = await plan_rerun(runs, old, fresh, request)
        if not planned.preview.files.conflicts:
            print_note("\n".join(rerun_lines(planned.preview)))
        return await planned.start(detach=detach)

    follow.drive(db, begin, detach=detach, as_json=as_json)
