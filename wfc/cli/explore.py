"""`wfc explore`."""

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer

from wfc.cli.options import AddDirs, Json, Workspace
from wfc.cli.output import print_json, print_note, print_result
from wfc.presentation.wording import counted
from wfc_compiler import ir
from wfc_compiler.errors import Refusal
from wfc_compiler.machine.plan import make_plan
from wfc_compiler.text import one_line
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.testing.explore.explorer import Explorer
from wfc_runtime.testing.explore.findings import Finding, Topic, listed
from wfc_runtime.testing.scenarios.writing import dump_scenario, reference_to, scenario_data
from wfc_runtime.workspace.discovery import Found, find_recipe, shown
from wfc_runtime.workspace.project import Project

HEADINGS: dict[Topic, str] = {
    "unapproved": "What can run with no approval before it",
    "skipped": "What a failure skips",
    "unmet": "What can run after a loop that never met its condition",
    "unresolved": "References that can be left without a value",
    "forever": "Where it can wait for ever",
    "ending": "How it can end",
    "wait": "Where it can wait for a person",
}
GROUPS = {
    "commands": "the commands {}",
    "steps": "the steps {}",
    "failures": "the run fails when any of these fails: {}",
    "questions": "any of these steps can ask a question: {}",
}


def explore(
    recipe: Annotated[str, typer.Argument(metavar="RECIPE", help="A file or a name.")],
    witness: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Print a shortest scenario for the finding with this number.")
    ] = None,
    write_scenarios: Annotated[
        Path | None, typer.Option(metavar="DIR", file_okay=False, help="Write a small suite with full coverage.")
    ] = None,
    as_json: Json = False,
    workspace: Workspace = Path(),
    add_dirs: AddDirs = None,
) -> None:
    """List what can run unapproved, what a failure skips, and every way a recipe can end or wait. Nothing is run.

    \b
    Example:
      wfc explore feature-pipeline --write-scenarios scenarios
    """
    found = find_recipe(Project(workspace, add_dirs), recipe, fall_back=False)
    plan = LoadedPlan(make_plan(found.analysis.require()))
    explorer = Explorer(plan)
    findings, reference = explorer.findings, reference_to(found, Path())
    if witness and witness > len(findings):
        raise Refusal(f"there is no finding {witness}; the last is {len(findings)}", code="not_found")
    written = _write_suite(explorer, found, write_scenarios) if write_scenarios else []
    if witness:
        data = scenario_data(reference, explorer.witness(findings[witness - 1]))
        return print_json(data) if as_json else print_result(dump_scenario(data).rstrip("\n"))
    if as_json:
        described = [_describe(explorer, number, finding, reference) for number, finding in enumerate(findings, 1)]
        return print_json({"recipe": plan.recipe.name, "findings": described, "written": written})
    print_result("\n".join([one_line(plan.recipe.name), *_sections(findings, plan.recipe)]))
    if write_scenarios:
        return print_note(f"\nWrote {counted(len(written), 'scenario')} to {shown(write_scenarios)}.")
    return print_note("\nAdd --witness N to see a finding as a scenario.")


def _sections(findings: Sequence[Finding], recipe: ir.Recipe) -> Iterator[str]:
    numbered = list(enumerate(findings, 1))
    rows = {topic: list(_rows([pair for pair in numbered if pair[1].topic == topic])) for topic in HEADINGS}
    width = 2 + max((len(label) for each in rows.values() for label, _ in each), default=0)
    for topic, heading in HEADINGS.items():
        if recipe.dialect != "kiro" or topic not in ("unapproved", "skipped"):
            yield from ("", heading, *(f"{label:>{width}}  {text}" for label, text in rows[topic] or [("", "none")]))


def _rows(numbered: Sequence[tuple[int, Finding]]) -> Iterator[tuple[str, str]]:
    """Each finding's number and message, but one row for each group."""
    for group, pairs in itertools.groupby(numbered, key=lambda pair: pair[1].group):
        members = dict(pairs)
        if group and len(members) > 1:
            nodes = [finding.outcome.node for finding in members.values() if finding.outcome]
            yield f"{min(members)}-{max(members)}", GROUPS[group].format(listed(nodes))
        else:
            yield from ((str(number), finding.message) for number, finding in members.items())


def _describe(explorer: Explorer, number: int, finding: Finding, reference: str) -> dict[str, object]:
    outcome = finding.outcome
    return {
        "number": number,
        "topic": finding.topic,
        "group": finding.group,
        "message": finding.message,
        "status": finding.status,
        "node": outcome and outcome.node,
        "outcome": outcome and outcome.kind,
        "reference": (outcome and outcome.detail) or None,
        "steps": finding.steps,
        "length": finding.way.length,
        "witness": scenario_data(reference, explorer.witness(finding)),
    }


def _write_suite(explorer: Explorer, found: Found, folder: Path) -> list[str]:
    files: dict[Path, str] = {}
    for outcome, scenario in explorer.suite():
        words = (
            f"{outcome.node[:40]} {outcome.kind} {outcome.detail[:20] if outcome.kind == 'case' else ''}"
            if outcome
            else "completes"
        )
        stem = f"{found.name}-{re.sub(r'[^a-z0-9]+', '-', words.lower()).strip('-')}"
        names = (folder / f"{stem}{f'-{n}' if n > 1 else ''}.scenario.yaml" for n in range(1, len(files) + 2))
        files[next(name for name in names if name not in files)] = dump_scenario(
            scenario_data(reference_to(found, folder), scenario)
        )
    try:
        for path, text in files.items():
            if os.path.lexists(path) and path.read_text(encoding="utf-8", errors="replace") != text:
                raise Refusal(
                    f"{shown(path)} is there already, and differs; remove it, or name another folder",
                    code="already_exists",
                )
        folder.mkdir(parents=True, exist_ok=True)
        for path, text in files.items():
            path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise Refusal(f"cannot write {error.filename}: {error.strerror}", code="file_error") from None
    return [shown(path) for path in files]
