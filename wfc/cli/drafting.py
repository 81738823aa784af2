"""Has an agent draft a recipe, and sends the compiler's diagnostics back to it until the draft is clean."""

import asyncio
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from wfc_compiler import ir
from wfc_compiler.analysis.pipeline import analyse
from wfc_compiler.diagnostics.report import render_text
from wfc_compiler.errors import Refusal
from wfc_compiler.machine.plan import make_plan
from wfc_compiler.schema.shapes import Dialect
from wfc_compiler.syntax.source import Source
from wfc_runtime.core.events import Permit, Reply
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.state import FINAL
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.service.launch import Target
from wfc_runtime.service.runs import Runs
from wfc_runtime.system.signals import first_of, stop_requested
from wfc_runtime.workspace.project import Project

CREATOR = "wf-workflow-creator"
MAX_TURNS = 5
FIX_REQUEST = (
    "The compiler reports what follows. Fix all of it, and send the whole recipe again. "
    "Nobody is here to answer questions, so choose for yourself."
)
KIRO_ONLY = "\n\nKiro itself must be able to run it, so use nothing from the section on what `.wfc` adds."
# At the margin, so that a fence inside one of the recipe's prompts does not end it.
_FENCED = re.compile(r"^(`{3,})[^`\n]*\n(.*?)^\1[ \t\r]*$", re.MULTILINE | re.DOTALL)


class Draft(Struct, frozen=True):
    text: str
    recipe: ir.Recipe


def drafting_target(project: Project, dialect: Dialect) -> Target:
    """A recipe of one step, whose input is `description`."""
    roster = f"\n\nThe agents that its steps can name:\n{_roster(project)}"
    prompt = "Write a recipe for this job:\n\n", ir.Input("description"), KIRO_ONLY * (dialect == "kiro") + roster
    # Only an error ends this step, so after each turn it waits for a reply in the same agent session.
    step = ir.Step("draft", CREATOR, prompt, completion=ir.Condition(signal="error"))
    return Target(LoadedPlan(make_plan(ir.Recipe("new", (step,), inputs={"description": "prompt"}))))


async def draft_recipe(record: StoredRun, project: Project, file_name: str, report: Callable[[str], None]) -> Draft:
    """Drive a run of `drafting_target` to the first clean draft or, failing that, the last one with no errors."""
    # The run means nothing without this process, so it stays out of the user's database.
    with tempfile.TemporaryDirectory() as scratch:
        async with Runs(str(Path(scratch, "runs.db"))) as runs:
            interrupted = stop_requested()  # Before the agent starts.
            run = await runs.start(record)
            try:
                return await _converse(runs, run, project, file_name, report, interrupted)
            finally:
                if runs.headline(run).status not in FINAL:
                    await runs.cancel(run, "with `wfc new`")


async def _converse(
    runs: Runs, run: str, project: Project, file_name: str, report: Callable[[str], None], interrupted: asyncio.Event
) -> Draft:
    # Diagnostics go back to the model, and would show it the text of any file that it named.
    context = replace(project.context, refuse_read=lambda path: "a draft must be a single file")
    best, last_invalid = None, ""
    cause = f"it gave no valid draft in {MAX_TURNS} turns"
    report("Drafting…")
    for turn in range(1, MAX_TURNS + 1):
        await first_of(runs.rest(run), interrupted.wait())
        if interrupted.is_set():
            raise Refusal("interrupted; nothing was saved", code="interrupted")
        view = runs.view(run)
        step, pause = view.nodes[0], next(iter(view.pauses), None)
        if pause and pause.reason == "permission":
            report(f"Denied, since drafting only reads the workspace: {pause.message}")
            answer: Permit | Reply = Permit("deny")
        elif pause and pause.reason == "need_input":
            text = _recipe_text(step.output or "")
            analysis = analyse(Source.of(file_name, text), context)
            problems = [each for each in analysis.diagnostics if each.severity != "note"]
            if analysis.recipe:
                best = Draft(text, analysis.recipe)
            else:
                last_invalid = f"\nIts last draft:\n\n{text}\n{render_text(analysis.errors)}"
            if not problems:
                break
            report(f"The draft is not clean yet: {', '.join(dict.fromkeys(each.code for each in problems))}")
            answer = Reply(f"{FIX_REQUEST}\n\n{render_text(problems)}")
        else:
            said = (line.text for line in runs.log(run) if line.kind == "note")
            cause = pause.message if pause else step.error or "\n".join(said) or "it signalled an error"
            break
        if turn < MAX_TURNS:
            await runs.send(run, answer)
    if best is None:
        raise Refusal(
            f"{CREATOR} could not draft the recipe, so nothing was saved: {cause}{last_invalid}", code="invalid_recipe"
        )
    return best


def _recipe_text(message: str) -> str:
    return max((block for _, block in _FENCED.findall(message)), key=len, default=message.strip() + "\n")


def _roster(project: Project) -> str:
    program = "a program, not a model; it gets the prompt on standard input, and signals success by exiting 0"
    return "\n".join(
        f"- {name}: {entry.file.description if entry.file else program}"
        for name, entry in project.catalog.entries.items()
        if name != CREATOR and not entry.problem
    )
