"""The commands that control a run, whether or not a process is driving it."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from wfc.cli import run_options as flags
from wfc.cli.options import Database, Json, RunId, Trust
from wfc.cli.output import print_note
from wfc_compiler.errors import Refusal
from wfc_compiler.syntax.source import read_source
from wfc_runtime.core.events import Approve, Cancel, PauseRun, Permit, Reply, Resume, Retry
from wfc_runtime.core.state import FINAL, Side
from wfc_runtime.engine.requests import Revise
from wfc_runtime.service.requester import requester

Comment = Annotated[str, typer.Option(metavar="TEXT", help="Say why. The run keeps it.")]


def resume(
    ctx: typer.Context,
    run: RunId,
    node: flags.Node = None,
    extend: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Give a capped loop N more iterations.")
    ] = None,
    complete_loop: Annotated[bool, typer.Option("--complete-loop", help="Go on past a paused loop.")] = False,
    keep: Annotated[Side | None, typer.Option(help="After a conflict: whose version to keep of those files.")] = None,
    detach: flags.Detach = False,
    new_env: flags.NewEnv = False,
    allow: flags.Allow = None,
    allow_all: flags.AllowAll = False,
    turn_timeout: flags.TurnTimeout = None,
    max_parallel: flags.MaxParallel = None,
    max_turns: flags.MaxTurns = None,
    max_time: flags.MaxTime = None,
    max_tokens: flags.MaxTokens = None,
    max_cost: flags.MaxCost = None,
    db: Database = None,
    as_json: Json = False,
) -> None:
    """Go on with a paused or interrupted run. Limits and rules given here last for the rest of it.

    \b
    Example:
      wfc resume 3f2a --extend 2
    """
    _drive(
        run,
        Resume(node, extend, complete_loop, flags.limit_changes(ctx), keep=keep),
        db,
        detach,
        new_env,
        as_json,
        allow,
        allow_all,
    )


def reply(
    run: RunId,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="What to tell the step.")],
    node: flags.Node = None,
    detach: flags.Detach = False,
    new_env: flags.NewEnv = False,
    db: Database = None,
    as_json: Json = False,
) -> None:
    """Answer a step that is waiting, or give a running one guidance for its next turn.

    \b
    Example:
      wfc reply 3f2a "Use the staging database"
    """
    _drive(run, Reply(text, node), db, detach, new_env, as_json)


def allow(
    run: RunId,
    node: flags.Node = None,
    once: Annotated[bool, typer.Option("--once", help="Allow this one call, and no repeat of it.")] = False,
    prefix: Annotated[
        bool, typer.Option("--prefix", help="Allow all that the offered prefix matches, for the rest of the run.")
    ] = False,
    always: Annotated[bool, typer.Option("--always", help="Allow it for the rest of the run.")] = False,
    save: Annotated[bool, typer.Option("--save", help="Allow it in later runs in this workspace too.")] = False,
    allow: flags.Allow = None,
    allow_all: flags.AllowAll = False,
    detach: flags.Detach = False,
    new_env: flags.NewEnv = False,
    db: Database = None,
    as_json: Json = False,
) -> None:
    """Grant the access that a paused step has asked for.

    With no flag that covers the same command, edit or arguments, for this step.

    \b
    Example:
      wfc allow 3f2a --prefix
    """
    if once and (prefix or always or save):
        raise Refusal("--once covers a single call; leave out --prefix, --always and --save", code="usage")
    permit = Permit("allow", node, always or save, scope="once" if once else "prefix" if prefix else "same")
    _drive(run, permit, db, detach, new_env, as_json, allow, allow_all, save)


def deny(
    run: RunId,
    node: flags.Node = None,
    detach: flags.Detach = False,
    new_env: flags.NewEnv = False,
    db: Database = None,
    as_json: Json = False,
) -> None:
    """Turn down the access that a paused step has asked for. Its agent is told, and goes on.

    \b
    Example:
      wfc deny 3f2a
    """
    _drive(run, Permit("deny", node), db, detach, new_env, as_json)


def approve(
    run: RunId,
    node: flags.Node = None,
    choice: Annotated[str | None, typer.Option(metavar="C", help="One of the approval's `choices`.")] = None,
    comment: Comment = "",
    detach: flags.Detach = False,
    new_env: flags.NewEnv = False,
    db: Database = None,
    as_json: Json = False,
) -> None:
    """Let a run go on past the approval that it waits at.

    \b
    Example:
      wfc approve 3f2a --choice staging --comment "Looks right"
    """
    _drive(run, Approve(True, node, choice, comment), db, detach, new_env, as_json)


def reject(
    run: RunId,
    node: flags.Node = None,
    comment: Comment = "",
    detach: flags.Detach = False,
    new_env: flags.NewEnv = False,
    db: Database = None,
    as_json: Json = False,
) -> None:
    """Turn down the approval that a run waits at. It fails, as a step would; `wfc retry` asks again.

    \b
    Example:
      wfc reject 3f2a --comment "The migration is missing"
    """
    _drive(run, Approve(False, node, comment=comment), db, detach, new_env, as_json)


def retry(
    run: RunId,
    node: Annotated[str | None, typer.Argument(metavar="NODE", help="Only this node.")] = None,
    detach: flags.Detach = False,
    new_env: flags.NewEnv = False,
    allow: flags.Allow = None,
    allow_all: flags.AllowAll = False,
    db: Database = None,
    as_json: Json = False,
) -> None:
    """Try the unsuccessful work of a failed or aborted run again. Completed work stays, and so do files.

    \b
    Example:
      wfc retry 3f2a security-review
    """
    from wfc_runtime.service.rerun.relaunch import changed_since_launch
    from wfc_runtime.service.runs import Runs

    with Runs(db) as runs:
        record = runs.load(run)
        if record.run.state.status in ("failed", "aborted") and (changed := asyncio.run(changed_since_launch(record))):
            print_note(
                f"note: {' and '.join(changed)} changed since the launch, and a retry goes on with the old. "
                f"To use the new: wfc rerun {record.id}{runs.flags}"
            )
    _drive(run, Retry(node), db, detach, new_env, as_json, allow, allow_all)


def pause(run: RunId, db: Database = None, as_json: Json = False) -> None:
    """Let running turns finish, and start no further node.

    \b
    Example:
      wfc pause 3f2a && wfc wait 3f2a
    """
    asyncio.run(_tell(run, PauseRun(), db, as_json, "No further node will start. To go on: wfc resume {}"))


def cancel(
    run: RunId,
    now: Annotated[bool, typer.Option("--now", help="Skip every `finally`, and stop one that is running.")] = False,
    db: Database = None,
    as_json: Json = False,
) -> None:
    """Stop the work of a run, and then run any `finally` that it is inside. Files stay changed.

    For a run that has ended, it stops what the steps left running, such as a server.

    \b
    Example:
      wfc cancel 3f2a
    """
    control = Cancel(by=requester("with `wfc cancel`"), now=now)
    asyncio.run(_tell(run, control, db, as_json, "The run is aborted. To try again: wfc retry {}"))


def revise(
    run: RunId,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="JSON or YAML that holds the new `steps`.")],
    trust: Trust = False,
    db: Database = None,
    as_json: Json = False,
) -> None:
    """Replace the top-level nodes that have not started. A paused run stays paused.

    \b
    Example:
      wfc revise 3f2a remaining.yaml
    """
    source = read_source(file)
    control = Revise(source.name, source.text, trusted=trust)
    asyncio.run(_tell(run, control, db, as_json, "The plan is revised. To see it: wfc status {}"))


def _drive(
    run: str,
    control: Resume | Reply | Permit | Approve | Retry,
    db: str | None,
    detach: bool,
    new_env: bool,
    as_json: bool,
    allow: list[str] | None = None,
    allow_all: bool = False,
    save: bool = False,
) -> None:
    from wfc.cli import follow

    follow.drive(
        db,
        lambda runs: runs.send(
            run, control, detach=detach, allow=allow or (), allow_all=allow_all, save=save, new_env=new_env
        ),
        detach=detach,
        as_json=as_json,
    )


async def _tell(run: str, control: PauseRun | Cancel | Revise, db: str | None, as_json: bool, done: str) -> None:
    from wfc.cli import report
    from wfc_runtime.service.runs import Runs

    async with Runs(db) as runs:
        before = runs.headline(run)
        run_id = await runs.send(run, control)
        if isinstance(control, Cancel):
            after = await runs.wait(run_id)  # Until its processes are gone.
            if after.status not in FINAL:
                done = "The run's `finally` has paused. See why with `wfc status {0}`, or skip it: wfc cancel {0} --now"
        for line in runs.log(run_id, start=before.lines):
            if line.node is None and line.kind == "note":  # Such as the compiler's warnings on a revision.
                print_note(line.text)
        if as_json:
            report.print_run(runs, run_id, as_json)
        if before.status in FINAL:
            done = "The run had ended already. What its steps left running has been stopped."
        print_note(done.format(run_id + runs.flags))
