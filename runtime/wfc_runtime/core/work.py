"""Makes the requests that a node sends out: its next turn, poll or look at a file."""

import contextlib

from wfc_compiler import ir
from wfc_runtime.core.events import CheckFile
from wfc_runtime.core.ledger import Ledger
from wfc_runtime.core.state import Entry
from wfc_runtime.core.values import Unresolved, render, render_path
from wfc_runtime.messages import Poll, Turn


def next_turn(ledger: Ledger, step: ir.Step, entry: Entry) -> Turn:
    """The same text again if its turn was cut short; otherwise the prompt, and after that each reply."""
    if entry.text is None:
        if entry.turn == 0:
            entry.text = render(ledger, entry, step.prompt, "prompt")
            if step.artifacts:
                entry.artifacts = {name: render_path(ledger, entry, path) for name, path in step.artifacts.items()}
        else:
            entry.text, entry.replies = "".join(entry.replies[:1]), entry.replies[1:]
        entry.text_line = ledger.log(entry, "reply" if entry.turn else "prompt", entry.text)
        entry.turn += 1
        entry.signal, entry.message, entry.overridden, entry.sent = None, "", False, False
        ledger.state.turns += 1
    model, effort = model_and_effort(ledger, step)
    return Turn(
        node=step.id,
        iterations=entry.iterations,
        serial=_begin(ledger, entry),
        answers=ledger.state.answers + entry.answers,
        vetted=step.id not in ledger.state.unvetted,
        agent=step.agent,
        text=entry.text,
        model=model,
        effort=effort,
        session=entry.session,
        again=entry.sent,
        answered=entry.answered,
        deliverables=_deliverables(ledger, step, entry),
        top_level=ledger.program.places[step.id].parent is None,
    )


def next_poll(ledger: Ledger, watch: ir.Watch, entry: Entry) -> Poll:
    if entry.config is None:
        entry.config = watch.data | {key: render(ledger, entry, text, "text") for key, text in watch.templates.items()}
    return Poll(
        node=watch.id,
        iterations=entry.iterations,
        serial=_begin(ledger, entry),
        answers=ledger.state.answers + entry.answers,
        vetted=watch.id not in ledger.state.unvetted,
        handler=watch.handler,
        config=entry.config,
        cursor=ledger.recall(watch.id).cursor,
    )


def next_check(ledger: Ledger, check: ir.FileCheck, entry: Entry) -> CheckFile:
    return CheckFile(
        path=render(ledger, entry, check.path, "path"),
        keys=check.keys,
        any_of=check.any_of,
        node=entry.node,
        iterations=entry.iterations,
        serial=_begin(ledger, entry),
    )


def model_and_effort(ledger: Ledger, step: ir.Step) -> tuple[str | None, str | None]:
    """None leaves the choice to the agent's own file."""
    recipe, settings = ledger.program.recipe, ledger.settings
    return step.model or recipe.model or settings.model, step.effort or recipe.effort or settings.effort


def _begin(ledger: Ledger, entry: Entry) -> int:
    ledger.state.serial += 1
    entry.serial = ledger.state.serial
    return entry.serial


def _deliverables(ledger: Ledger, step: ir.Step, entry: Entry) -> tuple[str, ...]:
    paths = list(entry.artifacts.values()) if entry.artifacts else []
    for node in (*ledger.program.places[step.id].loops, step.id):
        condition = ir.condition_of(ledger.program.nodes[node])
        if condition and condition.file:
            with contextlib.suppress(Unresolved):  # The path comes from a step that has yet to run.
                paths.append(render_path(ledger, entry, condition.file.path))
    return tuple(paths)
