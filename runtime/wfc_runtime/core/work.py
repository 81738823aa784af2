"""Makes the requests that a node sends out: its next turn, poll or look at a file."""

import contextlib

from wfc_compiler import ir
from wfc_runtime.core.events import CheckFile
from wfc_runtime.core.run_data import RunData
from wfc_runtime.core.state import Execution
from wfc_runtime.core.values import Unresolved, render, render_path
from wfc_runtime.messages import Poll, Turn


def next_turn(run_data: RunData, step: ir.Step, entry: Execution) -> Turn:
    """The same text again if its turn was cut short; otherwise the prompt, and after that each reply."""
    if entry.text is None:
        if entry.turn == 0:
            entry.text = render(run_data, entry, step.prompt, "prompt")
            if step.artifacts:
                entry.artifacts = {name: render_path(run_data, entry, path) for name, path in step.artifacts.items()}
        else:
            entry.text, entry.replies = "".join(entry.replies[:1]), entry.replies[1:]
        entry.text_line = run_data.log(entry, "reply" if entry.turn else "prompt", entry.text)
        entry.turn += 1
        entry.signal, entry.message, entry.overridden, entry.sent = None, "", False, False
        run_data.state.turns += 1
    model, effort = model_and_effort(run_data, step)
    return Turn(
        node=step.id,
        iterations=entry.iterations,
        serial=_begin(run_data, entry),
        answers=run_data.state.answers + entry.answers,
        vetted=step.id not in run_data.state.unvetted,
        agent=step.agent,
        text=entry.text,
        model=model,
        effort=effort,
        session=entry.session,
        again=entry.sent,
        answered=entry.answered,
        deliverables=_deliverables(run_data, step, entry),
        top_level=run_data.program.places[step.id].parent is None,
    )


def next_poll(run_data: RunData, watch: ir.Watch, entry: Execution) -> Poll:
    if entry.config is None:
        entry.config = watch.data | {
            key: render(run_data, entry, text, "text") for key, text in watch.templates.items()
        }
    return Poll(
        node=watch.id,
        iterations=entry.iterations,
        serial=_begin(run_data, entry),
        answers=run_data.state.answers + entry.answers,
        vetted=watch.id not in run_data.state.unvetted,
        handler=watch.handler,
        config=entry.config,
        cursor=run_data.recall(watch.id).cursor,
    )


def next_check(run_data: RunData, check: ir.FileCheck, entry: Execution) -> CheckFile:
    return CheckFile(
        path=render(run_data, entry, check.path, "path"),
        keys=check.keys,
        any_of=check.any_of,
        node=entry.node,
        iterations=entry.iterations,
        serial=_begin(run_data, entry),
    )


def model_and_effort(run_data: RunData, step: ir.Step) -> tuple[str | None, str | None]:
    """None leaves the choice to the agent's own file."""
    recipe, settings = run_data.program.recipe, run_data.settings
    return step.model or recipe.model or settings.model, step.effort or recipe.effort or settings.effort


def _begin(run_data: RunData, entry: Execution) -> int:
    run_data.state.serial += 1
    entry.serial = run_data.state.serial
    return entry.serial


def _deliverables(run_data: RunData, step: ir.Step, entry: Execution) -> tuple[str, ...]:
    paths = list(entry.artifacts.values()) if entry.artifacts else []
    for node in (*run_data.program.places[step.id].loops, step.id):
        condition = ir.condition_of(run_data.program.nodes[node])
        if condition and condition.file:
            with contextlib.suppress(Unresolved):  # The path comes from a step that has yet to run.
                paths.append(render_path(run_data, entry, condition.file.path))
    return tuple(paths)
