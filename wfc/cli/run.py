"""`wfc run`."""

from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import replace

from wfc.cli import options as common
from wfc.cli import run_options as flags
from wfc.cli.inputs import InputFiles
from wfc.cli.output import at_terminal, print_note, print_result
from wfc_compiler.errors import Refusal
from wfc_runtime.workspace.project import Project


def run(
    ctx: typer.Context,
    words: Annotated[list[str], typer.Argument(metavar="PLAN|RECIPE", help="A plan, or a recipe's file or name.")],
    inputs: flags.Inputs = None,
    input_files: InputFiles = None,
    backend: flags.Backend = None,
    model: flags.Model = None,
    effort: flags.Effort = None,
    label: flags.Label = None,
    detach: flags.Detach = False,
    worktree: flags.Worktree = False,
    remote: Annotated[
        bool, typer.Option("--remote", help="Queue it for a `wfc worker --repo`, and send your files along.")
    ] = False,
    allow: flags.Allow = None,
    allow_all: flags.AllowAll = False,
    on_ask: flags.OnAsk = "pause",
    accept_stale_files: flags.AcceptStaleFiles = False,
    turn_timeout: flags.TurnTimeout = None,
    max_parallel: flags.MaxParallel = None,
    max_turns: flags.MaxTurns = None,
    max_time: flags.MaxTime = None,
    max_tokens: flags.MaxTokens = None,
    max_cost: flags.MaxCost = None,
    scenario: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Make a dry run, with this scenario for agents and watches.")
    ] = None,
    workspace: common.Workspace = Path(),
    add_dirs: common.AddDirs = None,
    trust: common.Trust = False,
    db: common.Database = None,
    as_json: common.Json = False,
) -> None:
    """Create a run and drive it until it ends or pauses.

    Exits 0 if it completed, 1 if it failed, 2 if it was refused, 3 if it paused and 4 if it was aborted.

    \b
    Example:
      wfc run generated/review.plan.json --task "Add a --quiet flag"
    """
    from wfc.cli import follow, launch_form
    from wfc_runtime.agents.agent_set import Choices
    from wfc_runtime.service.launch import Options, find_target

    if "-h" in (words[0], words[-1]) and len(words) <= 2:
        print_result(ctx.get_help())
        raise typer.Exit
    names, given = flags.split_words(words, inputs or [], input_files or [])
    if len(names) != 1:
        found = f", not {', '.join(map(repr, names))}; put quotes round a value that has spaces" if names else ""
        raise Refusal(f"name one plan or recipe to run{found}", code="usage")
    project = Project(workspace, add_dirs)
    target = find_target(project, names[0])
    for note in target.notes:
        print_note(f"warning: {note}")
    choices = Choices(backend, model, effort, tuple(allow or ()), allow_all, on_ask)
    options = Options(given, choices, flags.limit_changes(ctx), label, accept_stale_files, worktree, trust)
    if scenario is not None:
        from wfc.cli.dry_run import dry_run

        if detach or worktree or remote:
            raise Refusal(
                "a dry run is over at once, in a scratch folder; leave out --detach, --worktree and --remote",
                code="usage",
            )
        dry_run(target, project, options, scenario, db=db, as_json=as_json)
    if at_terminal():
        options = replace(options, inputs=launch_form.ask_inputs(target.plan.recipe, given))
    if remote:
        from wfc_runtime.service.remote.launch import prepare_remote_run

        record = launch_form.asking_for_trust(project, lambda: prepare_remote_run(target, project, options))
        follow.drive(db, lambda runs: runs.start(record), detach=True, as_json=as_json)
    record = launch_form.prepare_with_questions(target, project, options)
    if worktree:
        print_note(f"Working in {record.run.settings.roots[0]}, on the branch wfc/{record.id}")
    follow.drive(db, lambda runs: runs.start(record, detach=detach), detach=detach, as_json=as_json)
