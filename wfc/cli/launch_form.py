"""What `wfc run` asks at a terminal before a run starts."""

import asyncio
import contextlib
import signal
import sys
from collections.abc import Callable, Coroutine, Iterator, Mapping
from typing import Any

import typer

from wfc.cli.output import at_terminal, print_note
from wfc_compiler import ir
from wfc_compiler.analysis.inputs import known_inputs
from wfc_compiler.errors import Refusal
from wfc_compiler.text import inert, one_line
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.service.launch import Options, Target, prepare_run
from wfc_runtime.workspace.project import Project
from wfc_runtime.workspace.trust import Untrusted, set_trusted


@contextlib.contextmanager
def _asking() -> Iterator[None]:
    """Ctrl-C or Ctrl-D at a question is a refusal. Inside `asyncio.run`, the first Ctrl-C would go unnoticed."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with contextlib.redirect_stdout(sys.stderr):  # Typer ends a prompt on standard output, where the result goes.
            yield
    except typer.Abort:
        print_note("")
        raise Refusal("interrupted; no run was started", code="interrupted") from None
    finally:
        signal.signal(signal.SIGINT, before)


@_asking()
def ask_inputs(recipe: ir.Recipe, given: Mapping[str, Any]) -> dict[str, Any]:
    """`given`, and an answer for each other input that has no default."""
    known = known_inputs(recipe, given)  # A wrong one is refused before any question.
    return {**given, **{name: _ask_input(recipe, name) for name in recipe.inputs if name not in known}}


def _ask_input(recipe: ir.Recipe, name: str) -> str:
    if description := recipe.input_types[name].description:
        print_note(one_line(description, 600))
    while True:
        answer = str(typer.prompt(one_line(f"{name} ({recipe.input_hints[name]})"), err=True))
        try:
            known_inputs(recipe, {name: answer})
        except Refusal as refusal:
            print_note(str(refusal))
        else:
            return answer


def prepare_with_questions(target: Target, project: Project, options: Options) -> StoredRun:
    """Without a terminal, what would have been a question is a refusal or a note."""
    choose = _choose_backend if at_terminal() else None
    return asking_for_trust(
        project, lambda: prepare_run(target, project, options, choose_backend=choose, rules_for_shell=_rules_for_shell)
    )


def asking_for_trust(project: Project, prepare: Callable[[], Coroutine[Any, Any, StoredRun]]) -> StoredRun:
    try:
        return asyncio.run(prepare())
    except Untrusted:
        if not at_terminal():
            raise
        question = f"Recipes and settings in {project.workspace} can start programs. Do you trust this folder?"
        with _asking():
            agreed = typer.confirm(inert(question), err=True)
        if not agreed:
            raise
    set_trusted(project.workspace, True)
    return asyncio.run(prepare())


def _rules_for_shell(warning: str) -> list[str]:
    """Nobody should find out in the morning that a run stopped at its first command."""
    print_note(warning)
    if not at_terminal():
        print_note("To run unattended without a sandbox, give rules such as --allow 'shell:npm test*', or --allow-all.")
        return []
    question = "Commands to allow, such as: npm test*, make lint (* for any, Enter to be asked)"
    with _asking():
        answer = typer.prompt(question, default="", show_default=False, err=True)
    return [f"shell:{pattern.strip()}" for pattern in answer.split(",") if pattern.strip()]


@_asking()
def _choose_backend(names: list[str]) -> str:
    numbered = {str(number): name for number, name in enumerate(names, 1)}
    answers = numbered | {name.casefold(): name for name in names}
    question = f"Which coding agent ({', '.join(f'{number}: {name}' for number, name in numbered.items())})"
    while (answer := typer.prompt(one_line(question), err=True).strip().casefold()) not in answers:
        print_note(f"Type a name, or a number from 1 to {len(names)}.")
    return answers[answer]
